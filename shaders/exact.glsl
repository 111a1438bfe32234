// IEEE arithmetic on the bits of f32. GPUs flush denormals, divide and take roots to within a few ULP, and may assume
// that there is no NaN. So their own arithmetic is used only where it is exact, and integers do the rest.

const uint SMALLEST_NORMAL = 0x00800000u;

uint size_of(uint x) {
    return x & ~SIGN;
}

bool is_nan(uint x) {
    return size_of(x) > INF;
}

// Finite, and not 0.
bool is_ordinary(uint x) {
    return size_of(x) - 1u < INF - 1u;
}

// Rises with the number. Both zeros have one.
int order_of(uint x) {
    return x >= SIGN ? -int(size_of(x)) : int(x);
}

uint at_order(int order) {
    return order < 0 ? uint(-order) | SIGN : uint(order);
}

bool is_less(uint a, uint b) {
    return !is_nan(a) && !is_nan(b) && order_of(a) < order_of(b);
}

bool is_equal(uint a, uint b) {
    return !is_nan(a) && order_of(a) == order_of(b);
}

// NaN wins.
uint larger(uint a, uint b) {
    return is_less(b, a) || is_nan(a) ? a : b;
}

uint smaller(uint a, uint b) {
    return is_less(a, b) || is_nan(a) ? a : b;
}

// A denormal becomes the nearest number that is not flushed.
uint unflushed(uint x) {
    return size_of(x) - 1u < SMALLEST_NORMAL ? (x & SIGN) | SMALLEST_NORMAL : x;
}

// The size of an ordinary number is its result, which has 24 bits, times 2^exponent.
uint split(uint x, out int exponent) {
    const int field = int(size_of(x) >> 23);
    const uint digits = field == 0 ? size_of(x) : (x & 0x7fffffu) | SMALLEST_NORMAL;
    const int shift = 23 - findMSB(digits);
    exponent = max(field, 1) - 150 - shift;
    return digits << shift;
}

// Rounds digits * 2^exponent to nearest even. The lowest bit may stand for all that is below it.
uint join(uint sign, uint digits, int exponent) {
    const int dropped = max(findMSB(digits) - 23, -149 - exponent), field = exponent + dropped + 149;
    uint kept = digits << clamp(-dropped, 0, 31);
    if (dropped > 0) {
        const uint rest = dropped > 32 ? 0u : digits << (32 - dropped);
        kept = dropped > 31 ? 0u : digits >> dropped;
        kept += uint(rest > SIGN || (rest == SIGN && (kept & 1u) != 0u));
    }
    return (sign & SIGN) | (digits == 0u ? 0u : field > 253 ? INF : (uint(field) << 23) + kept);
}

// x * 2^power, for a finite x.
uint scaled(uint x, int power) {
    int exponent;
    const uint digits = split(x, exponent);
    return join(x, digits, exponent + power);
}

uint sum_of(uint a, uint b) {
    const bool tiny = max(size_of(a), size_of(b)) < 0x0e000000u;
    if (tiny) {
        a = scaled(a, 64);
        b = scaled(b, 64);
    }
    precise float sum = FLOAT(a) + FLOAT(b);
    return tiny ? scaled(BITS(sum), -64) : BITS(sum);
}

uint product_of(uint a, uint b) {
    precise float product = FLOAT(unflushed(a)) * FLOAT(unflushed(b));
    const uint least = min(min(size_of(a), size_of(b)), size_of(BITS(product)));
    if (least >= 2u * SMALLEST_NORMAL || !is_ordinary(a) || !is_ordinary(b))
        return BITS(product);
    int a_exponent, b_exponent;
    uint high, low;
    umulExtended(split(a, a_exponent) << 8, split(b, b_exponent) << 8, high, low);
    return join(a ^ b, high | uint(low != 0u), a_exponent + b_exponent + 16);
}

// The GPU's quotient is corrected by its remainder, which is small, so it may wrap on the way.
uint quotient_of(uint a, uint b) {
    if (!is_ordinary(a) || !is_ordinary(b)) {
        const bool undefined = is_nan(a) || is_nan(b) || size_of(a) == size_of(b);
        return undefined ? NAN : ((a ^ b) & SIGN) | (size_of(a) > size_of(b) ? INF : 0u);
    }
    int a_exponent, b_exponent;
    const int above = int(split(a, a_exponent)), below = int(split(b, b_exponent));
    int digits = int(float(above) / float(below) * 67108864.0);
    digits += int(floor(float((above << 26) - digits * below) / float(below)));
    const int rest = (above << 26) - digits * below;
    digits += int(rest >= below) - int(rest < 0);
    return join(a ^ b, uint(digits) << 1 | uint(digits * below != above << 26), a_exponent - b_exponent - 27);
}

uint root_of(uint x) {
    if (!is_ordinary(x) || x > SIGN)
        return x > SIGN ? NAN : x;
    int exponent;
    int square = int(split(x, exponent));
    square <<= exponent & 1;
    int digits = int(sqrt(float(square)) * 8192.0);
    digits += int(floor(float((square << 26) - digits * digits) / float(2 * digits)));
    const int rest = (square << 26) - digits * digits;
    digits += int(rest > 2 * digits) - int(rest < 0);
    return join(0u, uint(digits) << 1 | uint(digits * digits != square << 26), (exponent >> 1) - 14);
}

// Has the sign of a, as C's fmod.
uint remainder_of(uint a, uint b) {
    if (size_of(a) >= INF || is_nan(b) || size_of(b) == 0u)
        return NAN;
    if (size_of(a) < size_of(b))
        return a;
    int a_exponent, b_exponent;
    const uint below = split(b, b_exponent);
    uint rest = split(a, a_exponent) % below;
    for (int left = a_exponent - b_exponent; left > 0; left -= 8)
        rest = (rest << min(left, 8)) % below;
    return join(a, rest, b_exponent);
}

// `how` is EXACT_FLOOR or one of the three after it.
uint whole_of(int how, uint x) {
    const float value = FLOAT(unflushed(x));
    const float whole = how == EXACT_FLOOR   ? floor(value)
                        : how == EXACT_CEIL  ? ceil(value)
                        : how == EXACT_TRUNC ? trunc(value)
                                             : roundEven(value);
    return size_of(x) >= 0x4b000000u ? x : BITS(whole) | (x & SIGN);
}

// These give the rounded result, and what rounding took from it.

vec2 two_sum(float a, float b) {
    precise float sum = a + b, part = sum - a, lost = (a - (sum - part)) + (b - part);
    return vec2(sum, lost);
}

vec2 two_product(float a, float b) {
    precise float a_high = FLOAT((BITS(a) + 0x800u) & ~0xfffu), a_low = a - a_high;
    precise float b_high = FLOAT((BITS(b) + 0x800u) & ~0xfffu), b_low = b - b_high;
    precise float product = a * b;
    precise float lost = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low;
    return vec2(product, lost);
}
