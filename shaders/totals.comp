#version 450
// Sums, means and products of lines.

#include "lines.glsl"

CONSTANT(OWN_CONSTANT, FOLD);

TEAM_FOLD(team_product, float, a *b, subgroupMul)
TEAM_FOLD(team_whole_product, uint, a *b, subgroupMul)

float of_floats(int start) {
    vec2 total = vec2(FOLD == FOLD_PRODUCT ? 1.0 : 0.0, 0.0);
    EACH_TERM (i) {
        const float term = LOAD(x, start + offset_in_line(i));
        if (FOLD == FOLD_PRODUCT)
            total.x *= term;
        else
            accumulate(total, term);
    }
    if (FOLD == FOLD_PRODUCT)
        return team_product(total.x);
    const float sum = team_sum(total.x);
    return FOLD == FOLD_MEAN ? FLOAT(quotient_of(BITS(sum), BITS(float(given.terms)))) : sum;
}

// Long division of a sum whose four bytes were added up apart, of which the highest has the sign.
uint truncated_mean(ivec4 digits) {
    UNROLLED (j, 3)
        digits[j + 1] += digits[j] >> 8;
    const uint count = uint(given.terms);
    uint rest = uint(digits.w + 128 * given.terms), mean = rest / count - 128u;
    UNROLLED (j, 3) {
        rest = rest % count << 8 | uint(digits[2 - j] & 255);
        mean = mean << 8 | rest / count;
    }
    return mean + uint(digits.w < 0 && rest % count != 0u);
}

uint of_integers(int start) {
    uint product = 1u;
    ivec4 digits = ivec4(0);
    EACH_TERM (i) {
        const uint term = x_get(start + offset_in_line(i));
        product *= term;
        digits += FOLD == FOLD_MEAN ? ivec4(bytes_in(term).xyz, int(term) >> 24) : ivec4(term);
    }
    if (FOLD == FOLD_PRODUCT)
        return team_whole_product(product);
    digits = team_counts(digits);
    return FOLD == FOLD_MEAN ? truncated_mean(digits) : uint(digits.x);
}

void run() {
    const ivec4 at = offsets_of(team());
    uint total;
    if (IS_FLOAT(x))
        total = narrowed(y_kind, BITS(of_floats(at.y)));
    else
        total = of_integers(at.y);
    if (leads())
        y_put(at.x, total);
}
