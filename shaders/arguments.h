/* What the host tells the shaders. This is both C and GLSL, so a struct has its scalars last, and one that
 * is a part of others fills whole vectors. */
#ifndef WN_SHADERS_ARGUMENTS_H
#define WN_SHADERS_ARGUMENTS_H

#ifdef VULKAN
#define PART(name) name
#else
#include <stdint.h>
#define PART(name) struct name
typedef int32_t ivec4[4];
typedef float vec4[4];
#endif

/* The kind of a slot: its element's bytes, 0 where it is absent, and these flags. */
#define KIND_BYTES 15
#define KIND_FLOAT 16
#define KIND_QUADS 32 /* four neighbours are one aligned vector */

/* The constants of each shader start with these, as far as it has them. */
#define RANK_CONSTANT 0
#define LANES_CONSTANT 1 /* and whether teams are interleaved */
#define ACTIVATION_CONSTANT 3
#define WINDOW_CONSTANT 4 /* taps, strides and dilations, down and across; and whether it is transposed */
#define OWN_CONSTANT 11

/* Dimensions from the innermost on, with a step in each for up to four operands. */
struct walk_part {
    ivec4 sizes[2];
    ivec4 steps[8];
};

struct ending_part {
    int bias_step;
    float first, second; /* the activation's arguments */
    int spare;
};

/* The steps are those of the source, the weights, the result and the residual. The weights' `image` goes from one
 * output channel to the next. */
struct window_part {
    ivec4 image, down, across, along;
    int height, width, out_height, out_width;
    int top, left, channels, items;
};

struct elementwise_arguments {
    PART(walk_part) walk;
    ivec4 along; /* the steps between neighbours in a row */
    int items, columns;
    float first, second, third;
};

struct lookup_arguments {
    PART(walk_part) walk; /* of the list, the table and the indices */
    ivec4 along, sizes, strides;
    int items, columns, index_step, serial;
};

struct sequence_arguments {
    int items, depth, inner;
};

/* Element i of a line lies at i % inner * along.x + i / inner * outer_step. */
struct line_arguments {
    PART(walk_part) walk;
    ivec4 along;
    int lines, terms, inner, outer_step, count;
    float epsilon, divisor, gain;
};

/* A matrix is an image that is one pixel high, under a window of one tap. */
struct product_arguments {
    PART(walk_part) walk; /* over the batch, or the groups */
    PART(window_part) window;
    PART(ending_part) ending;
    int rows, columns, bias_batch_step;
};

struct image_arguments {
    PART(window_part) window;
    PART(ending_part) ending;
    ivec4 counted;  /* the top, left, height and width of what a mean divides by */
    int multiplier; /* output channels for each of the source's */
};

struct winograd_arguments {
    PART(window_part) window;
    PART(ending_part) ending;
    vec4 points, all_pairs, other_pairs[3];
    int tiles_down, tiles_across, point_step;
};

/* Output i lies at whole + i * whole_step + (rest + i * rest_step) / denominator. */
struct resize_axis_part {
    int whole, whole_step, rest, rest_step;
    int denominator, least_for_high, spare, more_spare;
};

struct resize_arguments {
    PART(window_part) window;
    PART(resize_axis_part) down, across;
};

struct sampling_arguments {
    PART(window_part) window;
    int images;
    float scale;
};

struct quantised_arguments {
    ivec4 factor_steps; /* of the scales from column to column and from block to block; then of the offsets */
    PART(ending_part) ending;
    int rows, columns, depth, block, row_step;
};

struct attention_arguments {
    ivec4 steps[5]; /* of q, k, v, the mask and the result, in their four dimensions */
    int heads, heads_per_key, queries, keys, depth, value_depth;
    int before, after, position, length_step;
    float scale, softcap;
};

struct causal_arguments {
    int items, tokens, channels, history, taps, dilation;
};

struct delta_arguments {
    int items, tokens, heads, query_heads, key_heads, result_heads, depth, value_depth, decays;
    float scale;
};

/* Formulas, in the order of their shaders */

#define EXACT_ABS 0
#define EXACT_NEG 1
#define EXACT_SIGN 2
#define EXACT_SQUARE 3
#define EXACT_RELU 4
#define EXACT_CLAMP 5
#define EXACT_FLOOR 6
#define EXACT_CEIL 7
#define EXACT_TRUNC 8
#define EXACT_ROUND 9
#define EXACT_SQRT 10
#define EXACT_RSQRT 11
#define EXACT_RECIPROCAL 12
#define EXACT_LEAKY_RELU 13
#define EXACT_ADD 14
#define EXACT_SUB 15
#define EXACT_MUL 16
#define EXACT_MUL_ADD 17
#define EXACT_SQUARED_DIFFERENCE 18
#define EXACT_MAXIMUM 19
#define EXACT_MINIMUM 20
#define EXACT_PRELU 21
#define EXACT_DIV 22
#define EXACT_MOD 23
#define EXACT_EQUAL 24
#define EXACT_NOT_EQUAL 25
#define EXACT_LESS 26
#define EXACT_LESS_EQUAL 27
#define EXACT_GREATER 28
#define EXACT_GREATER_EQUAL 29

#define FUNCTION_EXP 0
#define FUNCTION_EXPM1 1
#define FUNCTION_LOG 2
#define FUNCTION_LOG1P 3
#define FUNCTION_SIN 4
#define FUNCTION_COS 5
#define FUNCTION_TAN 6
#define FUNCTION_ASIN 7
#define FUNCTION_ACOS 8
#define FUNCTION_ATAN 9
#define FUNCTION_SINH 10
#define FUNCTION_COSH 11
#define FUNCTION_TANH 12
#define FUNCTION_ASINH 13
#define FUNCTION_ACOSH 14
#define FUNCTION_ATANH 15
#define FUNCTION_ERF 16
#define FUNCTION_SIGMOID 17
#define FUNCTION_SILU 18
#define FUNCTION_GELU 19
#define FUNCTION_HARD_SWISH 20
#define FUNCTION_HARD_SIGMOID 21
#define FUNCTION_SOFTPLUS 22
#define FUNCTION_MISH 23
#define FUNCTION_ELU 24
#define FUNCTION_POW 25
#define FUNCTION_ATAN2 26

#define MOVE_COPY 0
#define MOVE_SELECT 1
#define MOVE_CAST 2

#define FOLD_SUM 0
#define FOLD_MEAN 1
#define FOLD_PRODUCT 2

#endif
