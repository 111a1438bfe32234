#version 450
// grid_sample, and with images roi_pool. ops/sampling.h says which pixels they read.

#define ARGUMENTS sampling_arguments
#include "launch.glsl"
#include "window.glsl"
#include "maximum.glsl"

OUTPUT(0, y)
INPUT(1, x)
INPUT(2, places) // the grid, or the boxes
INPUT(3, images)
CONSTANT(OWN_CONSTANT, NEAREST);
CONSTANT(OWN_CONSTANT + 1, BORDER);
CONSTANT(OWN_CONSTANT + 2, ALIGNS_CORNERS);

vec4 pixel_at(int image, cell own, ivec2 source) {
    return LOAD4(x, offsets_at(image, source, own.channel).x, given.window.along.x, own.count);
}

// A pixel, and how far past it the point lies. Beyond 4, every coordinate is outside the image.
vec2 locate(float coordinate, int size) {
    coordinate = is_nan(BITS(coordinate)) ? -1.0 : clamp(coordinate, -4.0, 4.0);
    const float scale = 0.5 * float(size - ALIGNS_CORNERS), offset = ALIGNS_CORNERS != 0 ? 0.0 : -0.5;
    precise float rough = (coordinate + 1.0) * scale + offset;
    if (NEAREST != 0)
        return vec2(roundEven(rough), 0.0);
    const vec2 product = two_product(coordinate, scale), sum = two_sum(product.x, scale + offset);
    precise float whole = floor(sum.x), rest = (sum.x - whole) + (sum.y + product.y);
    return rest < 0.0 ? vec2(whole - 1.0, rest + 1.0) : vec2(whole, rest);
}

vec4 sample_grid(cell own) {
    const int point = (own.image * given.window.out_height + own.position.x) * given.window.out_width + own.position.y;
    const ivec2 size = ivec2(given.window.height, given.window.width);
    vec2 located[2];
    UNROLLED (axis, 2)
        located[axis] = locate(LOAD(places, 2 * point + 1 - axis), size[axis]);
    const vec2 rests = vec2(located[0].y, located[1].y);
    vec4 sums = vec4(0.0);
    UNROLLED (i, NEAREST != 0 ? 1 : 4) {
        const ivec2 corner = ivec2(i / 2, i % 2);
        ivec2 source = ivec2(located[0].x, located[1].x) + corner;
        source = BORDER != 0 ? clamp(source, ivec2(0), size - 1) : source;
        const vec2 weights = mix(1.0 - rests, rests, bvec2(corner));
        if (is_inside(source)) {
            const vec4 pixel = pixel_at(own.image, own, source);
            sums = NEAREST != 0 ? pixel : sums + weights.x * weights.y * pixel;
        }
    }
    return sums;
}

// Halves round away from 0.
float box_edge(int at) {
    precise float position = LOAD(places, at) * given.scale;
    position = is_nan(BITS(position)) ? 0.0 : clamp(position, -1099511627776.0, 1099511627776.0);
    precise float whole = trunc(position), rest = position - whole;
    return whole + (abs(rest) >= 0.5 ? sign(rest) : 0.0);
}

ivec2 cell_range(int at, int index, int cells, int size) {
    const float low = box_edge(at);
    const vec2 span = two_sum(box_edge(at + 2), -low);
    precise float extent = max(span.x + (span.y + 1.0), 1.0);
    precise vec2 ends = vec2(index, index + 1) * FLOAT(quotient_of(BITS(extent), BITS(float(cells))));
    return ivec2(clamp(low + vec2(floor(ends.x), ceil(ends.y)), 0.0, float(size)));
}

vec4 pool_region(cell own) {
    const int image = images_index(own.image);
    if (uint(image) >= uint(given.images)) {
        fail();
        return vec4(0.0);
    }
    const ivec2 down = cell_range(4 * own.image + 1, own.position.x, given.window.out_height, given.window.height);
    const ivec2 across = cell_range(4 * own.image, own.position.y, given.window.out_width, given.window.width);
    maximum best = start_maximum(0u);
    for (int i = down.x; i < down.y; i++)
        for (int j = across.x; j < across.y; j++)
            take(best, pixel_at(image, own, ivec2(i, j)), false);
    return FLOAT(best.bits);
}

void run() {
    if (item() >= given.window.items)
        return;
    const cell own = cell_of(item(), 1);
    STORE4(y, offsets_at(own.image, own.position, own.channel).z, given.window.along.z, own.count,
           PRESENT(images) ? pool_region(own) : sample_grid(own));
}
