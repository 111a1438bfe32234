// Weights that are code * scale + offset. Each column is packed in chunks of 32 codes, which take CODE_BITS words and
// are stored plus ZERO. Three bits are a chunk of the lower two, and then a word of the highest.

INPUT(2, codes)
INPUT(5, scales)
INPUT(6, offsets)
CONSTANT(OWN_CONSTANT, CODE_BITS);
CONSTANT(OWN_CONSTANT + 1, ZERO);

struct chunk {
    uvec4 words[2];
};

int chunks_per_column() {
    return CEIL_DIV(given.depth, 32);
}

chunk chunk_at(int column, int index) {
    const int at = (column * chunks_per_column() + index) * CODE_BITS;
    return chunk(uvec4[](codes_get4(at, 1, CODE_BITS), codes_get4(at + 4, 1, CODE_BITS - 4)));
}

ivec4 codes_in(chunk own, int quad) {
    const int width = CODE_BITS == 3 ? 2 : CODE_BITS, start = 4 * quad * width, word = start / 32;
    uvec4 places = uvec4(0, 1, 2, 3); // not const: older validators cannot specialise vectors
    uvec4 stored = uvec4(own.words[word / 4][word % 4]) >> (places * width + start % 32) & (1u << width) - 1u;
    if (CODE_BITS == 3)
        stored |= (uvec4(own.words[0].z) >> (places + 4 * quad) & 1u) << 2;
    return ivec4(stored) - ZERO;
}

// The scale and the offset at a place in the depth.
vec2 factors_at(int column, int k) {
    const ivec2 place = ivec2(column, uint(min(k, given.depth - 1)) / uint(given.block));
    const ivec4 at = place.xyxy * given.factor_steps;
    vec2 factors = vec2(LOAD(scales, at.x + at.y), 0.0);
    if (PRESENT(offsets))
        factors.y = LOAD(offsets, at.z + at.w);
    return factors;
}
