#version 450
// Tiles in shared memory, which subgroups multiply as cooperative matrices: of f16 into f32, or with INTEGERS of i8
// into i32. The subgroups stand in two columns.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

#include "product.glsl"

const int QUADS = 8;
#include "tiles.glsl"

CONSTANT(OWN_CONSTANT + 3, M);
CONSTANT(OWN_CONSTANT + 4, N);
CONSTANT(OWN_CONSTANT + 5, K);
CONSTANT(OWN_CONSTANT + 6, SUBGROUP);
const int SUBGROUP_COUNT = CEIL_DIV(THREADS, SUBGROUP);
const int DOWN = CEIL_DIV(2 * TILE_ROWS, SUBGROUP_COUNT *M), ACROSS = CEIL_DIV(TILE_COLUMNS, 2 * N);

// Rows are padded by 16 bytes, which keeps them aligned and in different banks.
#ifdef INTEGERS
#define FACTOR int8_t
#define SUM int
#define QUAD uint
#define QUAD_OF(kind, bits) word_of_bytes(bits)
const int PADDING = 4;
#else
#define FACTOR float16_t
#define SUM float
#define QUAD uvec2
#define QUAD_OF(kind, bits) ((kind & KIND_BYTES) == 2 ? words_of_halves(bits) : rounded(bits))
const int PADDING = 2;

// Only 0 becomes 0, since that would turn its product with an infinity into NaN.
uvec2 rounded(uvec4 bits) {
    const uvec4 halves = bits_of(KIND_FLOAT + 2, FLOAT(bits));
    return words_of_halves(halves | (uvec4(equal(halves & 0x7fffu, uvec4(0))) & min(bits & ~SIGN, 1u)));
}
#endif

const int LEFT_STEP = QUADS + PADDING, RIGHT_STEP = TILE_VECTORS + PADDING;
shared QUAD left[TILE_ROWS * LEFT_STEP], right[4 * QUADS * RIGHT_STEP];
shared SUM results[SUBGROUP_COUNT * M * N];

void finish_matrix(int first, int down, int across) {
    for (int i = 4 * int(gl_SubgroupInvocationID); i < M * N; i += 4 * SUBGROUP) {
        const int row = first_row + down + i / N, column = first_column + across + i % N, at = first + i;
#ifdef INTEGERS
        y_put4(row * given.window.across.z + column, 1, row < given.rows ? given.columns - column : 0,
               uvec4(results[at], results[at + 1], results[at + 2], results[at + 3]));
#else
        finish_row(vec4(results[at], results[at + 1], results[at + 2], results[at + 3]), batch, batch_index, row,
                   column);
#endif
    }
}

void run() {
    start_tile();
    const int subgroup = int(gl_SubgroupID), down = subgroup / 2 * DOWN * M, across = subgroup % 2 * ACROSS * N;
    coopmat<SUM, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator> sums[DOWN * ACROSS];
    UNROLLED (i, DOWN * ACROSS)
        sums[i] = coopmat<SUM, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>(0);
    for (int quad = 0; quad < TAPS * quads_per_tap() + QUADS; quad += QUADS) {
        fetch(quad);
        if (quad > 0) {
            UNROLLED (part, 4 * QUADS / K) {
                coopmat<FACTOR, gl_ScopeSubgroup, K, N, gl_MatrixUseB> weights[ACROSS];
                UNROLLED (j, ACROSS)
                    coopMatLoad(weights[j], right, part * K * RIGHT_STEP + (across + j * N) / 4, RIGHT_STEP,
                                gl_CooperativeMatrixLayoutRowMajor);
                UNROLLED (i, DOWN) {
                    coopmat<FACTOR, gl_ScopeSubgroup, M, K, gl_MatrixUseA> factors;
                    coopMatLoad(factors, left, (down + i * M) * LEFT_STEP + part * K / 4, LEFT_STEP,
                                gl_CooperativeMatrixLayoutRowMajor);
                    UNROLLED (j, ACROSS)
                        sums[i * ACROSS + j] = coopMatMulAdd(factors, weights[j], sums[i * ACROSS + j]);
                }
            }
        }
        barrier();
        UNROLLED (i, LEFT_LOADS)
            left[left_place(i).x * LEFT_STEP + left_place(i).y] = QUAD_OF(a_kind, next_left[i]);
        UNROLLED (i, RIGHT_LOADS)
            right[right_place(i).x * RIGHT_STEP + right_place(i).y] = QUAD_OF(b_kind, next_right[i]);
        barrier();
    }
    UNROLLED (i, DOWN * ACROSS) {
        coopMatStore(sums[i], results, subgroup * M * N, N, gl_CooperativeMatrixLayoutRowMajor);
        barrier();
        finish_matrix(subgroup * M * N, down + i / ACROSS * M, across + i % ACROSS * N);
        barrier();
    }
}
