// For arguments that have a window. Positions are (down, across).

CONSTANT(WINDOW_CONSTANT, TAPS_DOWN);
CONSTANT(WINDOW_CONSTANT + 1, TAPS_ACROSS);
CONSTANT(WINDOW_CONSTANT + 2, STRIDE_DOWN);
CONSTANT(WINDOW_CONSTANT + 3, STRIDE_ACROSS);
CONSTANT(WINDOW_CONSTANT + 4, DILATION_DOWN);
CONSTANT(WINDOW_CONSTANT + 5, DILATION_ACROSS);
CONSTANT(WINDOW_CONSTANT + 6, TRANSPOSED);
const int TAPS = TAPS_DOWN * TAPS_ACROSS;

ivec2 tap_at(int tap) {
    return ivec2(uint(tap) / uint(TAPS_ACROSS), uint(tap) % uint(TAPS_ACROSS));
}

bool is_inside(ivec2 position) {
    return all(lessThan(uvec2(position), uvec2(given.window.height, given.window.width)));
}

// The input position that a tap pairs with an output position. It is not inside if there is none.
ivec2 source_of(ivec2 position, ivec2 tap) {
    const ivec2 stride = ivec2(STRIDE_DOWN, STRIDE_ACROSS);
    const ivec2 reach = tap * ivec2(DILATION_DOWN, DILATION_ACROSS) - ivec2(given.window.top, given.window.left);
    if (TRANSPOSED == 0)
        return position * stride + reach;
    const ivec2 start = position - reach, source = ivec2(uvec2(max(start, 0)) / uvec2(stride));
    return source * stride == start ? source : ivec2(-1);
}

ivec4 offsets_at(int image, ivec2 position, int channel) {
    return image * given.window.image + position.x * given.window.down + position.y * given.window.across +
           channel * given.window.along;
}

// The work of a thread that has `pixels` neighbouring outputs and four channels. Neighbouring threads take neighbouring
// channels.
struct cell {
    int image, channel, count;
    ivec2 position;
};

cell cell_of(int index, int pixels) {
    cell own;
    own.channel = 4 * peel(index, CEIL_DIV(given.window.channels, 4));
    own.count = given.window.channels - own.channel;
    own.position.y = pixels * peel(index, CEIL_DIV(given.window.out_width, pixels));
    own.position.x = peel(index, given.window.out_height);
    own.image = index;
    return own;
}
