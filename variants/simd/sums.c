/* Sums are finished a column of vectors at a time, so that each channel's constants stay in registers. */
#include "variants/simd/sums.h"

#include "variants/simd/extras.h"
#include "variants/simd/fixed_point.h"

/* One vector of each row. */
typedef struct column {
    const wn_rescale *rescale;
    void *const *scaling; /* the rescaling's inputs */
    const char *from, *bias;
    char *to;
    int64_t pitch, stride; /* in bytes */
    int64_t rows, channel;
    int64_t count;           /* of the lanes that are stored */
    int64_t size;            /* of a result */
    int32_t low, high, zero; /* the bounds are those before the zero point is added */
} column;

/* Lanes of `size` bytes. Those past the count are 0. */
WN_INLINE vi32 load_lanes(const void *from, int64_t count, int64_t size) {
    return (vi32)vf32_load_some(from, count * size / 4);
}

WN_INLINE void store_lanes(void *to, vi32 value, int64_t count, int64_t size) {
    char lanes[sizeof value] = {0};
    void *whole = count == LANES ? to : lanes;
    if (size == 1)
        vi32_store_8(whole, value);
    else if (size == 2)
        vi32_store_16(whole, value);
    else
        vi32_store(whole, value);
    for (int64_t i = 0; count < LANES && i < count * size; i++)
        ((char *)to)[i] = lanes[i];
}

/* The index of a lane's multiplier or shift. Lanes that are not stored repeat the last that is. */
static int64_t index_of(const column *c, int input, int64_t lane) {
    return (c->channel + wn_min(lane, c->count - 1)) * c->rescale->inputs[input].stride;
}

static int32_t integer_multiplier(const column *c, int64_t lane) {
    const int64_t at = index_of(c, WN_MULTIPLIER, lane);
    const void *data = c->scaling[WN_MULTIPLIER];
    return c->rescale->inputs[WN_MULTIPLIER].dtype == WN_I16 ? ((const int16_t *)data)[at]
                                                             : ((const int32_t *)data)[at];
}

static double float_multiplier(const column *c, int64_t lane) {
    const int64_t at = index_of(c, WN_MULTIPLIER, lane);
    const void *data = c->scaling[WN_MULTIPLIER];
    return c->rescale->inputs[WN_MULTIPLIER].dtype == WN_F32 ? ((const float *)data)[at] : ((const double *)data)[at];
}

static int32_t shift_of(const column *c, int64_t lane) {
    return ((const int8_t *)c->scaling[WN_SHIFT])[index_of(c, WN_SHIFT, lane)];
}

/* Sums of i32, in lanes of 32 bits */

typedef enum method { UNSCALED, FIXED_POINT, FLOAT } method;

WN_INLINE vi32 bias_of(const column *c) {
    return c->bias ? load_lanes(c->bias, c->count, 4) : vi32_splat(0);
}

/* As i32, or as f32. */
WN_INLINE vi32 multipliers_of(const column *c) {
    const wn_dtype dtype = c->rescale->inputs[WN_MULTIPLIER].dtype;
    const int32_t *words = c->scaling[WN_MULTIPLIER];
    if (dtype == WN_I32 || dtype == WN_F32)
        return c->rescale->inputs[WN_MULTIPLIER].stride ? load_lanes(words + c->channel, c->count, 4)
                                                        : vi32_splat(*words);
    int32_t integers[LANES];
    float floats[LANES];
    for (int64_t i = 0; i < LANES; i++) {
        if (dtype == WN_I16)
            integers[i] = integer_multiplier(c, i);
        else
            floats[i] = (float)float_multiplier(c, i);
    }
    return dtype == WN_I16 ? vi32_load(integers) : vi32_load(floats);
}

WN_INLINE vi32 shifts_of(const column *c) {
    if (!c->rescale->inputs[WN_SHIFT].stride)
        return vi32_splat(shift_of(c, 0));
    if (c->count == LANES)
        return vi32_load_u8((const uint8_t *)c->scaling[WN_SHIFT] + c->channel);
    int32_t shifts[LANES];
    for (int64_t i = 0; i < LANES; i++)
        shifts[i] = shift_of(c, i);
    return vi32_load(shifts);
}

/* Adding 1.5 * 2^23 rounds a small float to a whole number, which is then in its low bits. */
WN_INLINE vi32 round_product(vi32 x, vf32 multiplier) {
    const vf32 product = __builtin_convertvector(x, vf32) * multiplier, shifter = vf32_splat(0x1.8p23F);
    const vf32 number = (vf32)((vi32)product & ~vf32_is_nan(product));
    return (vi32)(vf32_clamp(number, -0x1p20F, 0x1p20F) + shifter) - (vi32)shifter;
}

WN_INLINE void finish_rows(method m, bool usual, const column *given, wn_fixed_point fixed, vf32 multiplier) {
    const column c = *given;
    const vi32 bias = bias_of(&c), low = vi32_splat(c.low), high = vi32_splat(c.high);
    for (int64_t row = 0; row < c.rows; row++) {
        const vi32 x = vi32_add(vi32_load(c.from + row * c.pitch), bias);
        const vi32 y = m == FIXED_POINT ? vi32_fixed_point_multiply(x, &fixed)
                       : m == FLOAT     ? round_product(x, multiplier)
                                        : x;
        store_lanes(c.to + row * c.stride, vi32_clamp(y, low, high) + c.zero, usual ? LANES : c.count,
                    usual ? 1 : c.size);
    }
}

WN_INLINE void finish_by(method m, const column *c, wn_fixed_point fixed, vf32 multiplier) {
    if (m != UNSCALED && c->count == LANES && c->size == 1)
        finish_rows(m, true, c, fixed, multiplier);
    else
        finish_rows(m, false, c, fixed, multiplier);
}

static bool finish_in_fixed_point(const column *c) {
    const bool twice = c->rescale->rounding == WN_ROUNDING_DOUBLE;
    /* A short multiplier moves to the top, which leaves more room for the sums. */
    const int lift = !twice && c->rescale->inputs[WN_MULTIPLIER].dtype == WN_I16 ? 16 : 0;
    const vi32 multiplier = (vi32)((vu32)multipliers_of(c) << lift), shift = shifts_of(c) + lift, bias = bias_of(c);
    if (vf32_any((vf32)((multiplier < 0) | (shift < 1) | (shift > 63))))
        return false;
    wn_fixed_point fixed = wn_fixed_point_of(multiplier, shift, twice);
    if (vf32_any((vf32)fixed.left)) {
        vi32 exceeds = {0};
        for (int64_t row = 0; row < c->rows; row++)
            exceeds |= vi32_exceeds_fixed_point(vi32_add(vi32_load(c->from + row * c->pitch), bias), &fixed);
        if (vf32_any(vf32_keep_first((vf32)exceeds, c->count, 0)))
            return false;
        finish_by(FIXED_POINT, c, fixed, vf32_splat(0));
        return true;
    }
    fixed.left = vi32_splat(0); /* as a constant, which costs nothing */
    finish_by(FIXED_POINT, c, fixed, vf32_splat(0));
    return true;
}

/* False where the arithmetic needs more bits. */
static bool finish_narrow(const column *c) {
    const wn_fixed_point none = {0};
    if (!c->rescale || !c->scaling[WN_MULTIPLIER]) {
        finish_by(UNSCALED, c, none, vf32_splat(0));
        return true;
    }
    if (c->rescale->rounding <= WN_ROUNDING_DOUBLE)
        return finish_in_fixed_point(c);
    if (c->rescale->rounding != WN_ROUNDING_F32_EVEN || c->size == 4)
        return false;
    finish_by(FLOAT, c, none, (vf32)multipliers_of(c));
    return true;
}

/* Any integer sums, in lanes of 64 bits */

typedef int32_t half_i32 __attribute__((vector_size(sizeof(vf32) / 2)));
typedef float half_f32 __attribute__((vector_size(sizeof(vf32) / 2)));

/* These convert whole numbers below 2^51 exactly, and round others to even. */
#define SHIFTER (0x1.8p52 + (vf64){0})

WN_INLINE vi64 to_integers(vf64 x) {
    return (vi64)((vu64)(x + SHIFTER) - (vu64)SHIFTER);
}

WN_INLINE vf64 to_floats(vi64 x) {
    return (vf64)(x + (vi64)SHIFTER) - SHIFTER;
}

WN_INLINE vi64 either(vi64 mask, vi64 where_set, vi64 elsewhere) {
    return (where_set & mask) | (elsewhere & ~mask);
}

WN_INLINE vi64 widened(vi32 lanes) {
    half_i32 half;
    memcpy(&half, &lanes, sizeof half);
    return __builtin_convertvector(half, vi64);
}

WN_INLINE vi64 load_wide(wn_dtype held, const void *from) {
    if (held == WN_I32)
        return widened(load_lanes(from, LANES_64, 4));
    return held == WN_F64 ? to_integers((vf64)vi32_load(from)) : (vi64)vi32_load(from);
}

WN_INLINE vi64 multiply_fixed(vi64 x, vi64 multiplier, vi64 shift, bool twice) {
    const vi64 first_half = twice ? (shift > 31) & 1 << 30 : (vi64){0};
    const vi64 rounding = ((1 + (vi64){0}) << shift >> 1) + either(x < 0, -first_half, first_half);
    return (vi64)((vu64)x * (vu64)multiplier + (vu64)rounding) >> shift;
}

WN_INLINE vi64 multiply_float(vi64 x, vf64 multiplier, wn_rounding rounding) {
    vf64 y = to_floats(x);
    if (rounding == WN_ROUNDING_F32_EVEN)
        y = __builtin_convertvector(
            __builtin_convertvector(y, half_f32) * __builtin_convertvector(multiplier, half_f32), vf64);
    else
        y *= multiplier;
    const vf64 limit = 0x1p32 + (vf64){0};
    y = (vf64)either(y < limit, either(y > -limit, (vi64)y, (vi64)-limit), (vi64)limit & (y >= limit));
    const vi64 even = to_integers(y);
    if (rounding == WN_ROUNDING_F32_EVEN)
        return even;
    const vf64 rest = y - to_floats(even);
    return even - ((rest == 0.5) & (y > 0)) + ((rest == -0.5) & (y < 0));
}

static void finish_wide(const wn_ending *e, const column *c) {
    const bool multiplies = c->rescale && c->scaling[WN_MULTIPLIER];
    const wn_rounding rounding = e->rescale.rounding;
    const int spare = 64 - wn_dtype_bits(e->dtype);
    vi64 bias = {0}, multiplier = {0}, shift = {0};
    vf64 factor = {0};
    if (c->bias)
        bias = e->dtype == WN_I32 ? widened(bias_of(c)) : (vi64)load_lanes(c->bias, c->count, 8);
    for (int64_t i = 0; multiplies && i < LANES_64; i++) {
        if (rounding <= WN_ROUNDING_DOUBLE)
            multiplier[i] = integer_multiplier(c, i), shift[i] = shift_of(c, i);
        else
            factor[i] = float_multiplier(c, i);
    }
    const vi64 low = c->low + (vi64){0}, high = c->high + (vi64){0};
    for (int64_t row = 0; row < c->rows; row++) {
        vi64 x = (vi64)(((vu64)load_wide(e->held, c->from + row * c->pitch) + (vu64)bias) << spare) >> spare;
        char *to = c->to + row * c->stride;
        if (!c->rescale) {
            vf32_store_some((float *)to, (vf32)x, 2 * c->count);
            continue;
        }
        if (multiplies)
            x = rounding <= WN_ROUNDING_DOUBLE ? multiply_fixed(x, multiplier, shift, rounding == WN_ROUNDING_DOUBLE)
                                               : multiply_float(x, factor, rounding);
        const half_i32 half = __builtin_convertvector(either(x < low, low, either(x > high, high, x)), half_i32);
        store_lanes(to, load_lanes(&half, LANES_64, 4) + c->zero, c->count, c->size);
    }
}

/* Rectangles */

static void finish_integers(const wn_ending *e, const wn_work *work, const wn_sums *s) {
    const int64_t held = (int64_t)wn_dtype_size(e->held);
    const int64_t size = e->rescales ? (int64_t)wn_dtype_size(e->rescale.dtype) : held;
    const char *bias = work->buffers[WN_BIAS];
    column c = {.rescale = e->rescales ? &e->rescale : NULL,
                .scaling = &work->buffers[WN_PRODUCT_RESCALE],
                .pitch = s->pitch * held,
                .stride = s->stride * size,
                .rows = s->rows,
                .size = size,
                .low = INT32_MIN,
                .high = INT32_MAX};
    if (e->rescales) {
        const void *zero = c.scaling[WN_OUTPUT_ZERO_POINT];
        c.zero = zero ? (int32_t)wn_load_int(e->rescale.dtype, zero, 0) : 0;
        c.low = (int32_t)(e->rescale.low - c.zero);
        c.high = (int32_t)(e->rescale.high - c.zero);
    }
    for (int64_t i = 0; i < s->columns; i += c.count) {
        c.from = (const char *)s->data + i * held;
        c.to = (char *)work->buffers[WN_SUMS_RESULT] + (s->offset + i) * size;
        c.channel = s->channel + i;
        c.bias = bias ? bias + c.channel * held : NULL;
        c.count = wn_min(LANES, s->columns - i);
        if (e->held == WN_I32 && i % LANES == 0 && finish_narrow(&c))
            continue;
        c.count = wn_min(LANES_64, c.count);
        finish_wide(e, &c);
    }
}

static void finish_f64(const wn_work *work, const wn_sums *s) {
    const double *bias = work->buffers[WN_BIAS], *residual = work->buffers[WN_RESIDUAL];
    double *to = (double *)work->buffers[WN_SUMS_RESULT] + s->offset;
    for (int64_t i = 0; i < s->columns; i += LANES_64) {
        const int64_t count = s->columns - i;
        const vf64 added = bias ? (vf64)load_lanes(bias + s->channel + i, count, 8) : (vf64){0};
        for (int64_t row = 0; row < s->rows; row++) {
            vf64 sum = (vf64)vi32_load((const double *)s->data + row * s->pitch + i) + added;
            if (residual)
                sum += (vf64)load_lanes(residual + s->residual_offset + row * s->residual_stride + i, count, 8);
            vf32_store_some((float *)(to + row * s->stride + i), (vf32)sum, 2 * count);
        }
    }
}

static void finish_f32(const wn_finish *finish, const wn_work *work, const wn_sums *s) {
    const float *bias = work->buffers[WN_BIAS], *residual = work->buffers[WN_RESIDUAL];
    const wn_target target = {(float *)work->buffers[WN_SUMS_RESULT] + s->offset, bias ? bias + s->channel : NULL,
                              residual ? residual + s->residual_offset : NULL, s->stride, s->residual_stride};
    wn_store_sums(&target, finish->low, finish->high, s->data, s->pitch, s->rows, s->columns);
    wn_activate_stored(finish, &target, s->rows, s->columns);
}

void wn_finish_sums(const wn_ending *ending, const wn_work *work, const wn_sums *sums) {
    if (ending->dtype == WN_F32)
        finish_f32(&ending->finish, work, sums);
    else if (ending->dtype == WN_F64)
        finish_f64(work, sums);
    else
        finish_integers(ending, work, sums);
}

/* Planning */

wn_ending wn_rescale_ending(const wn_problem *problem, wn_dtype dtype) {
    const wn_rescale rescale = wn_rescale_of(problem);
    const bool wide = dtype != WN_I32 || rescale.rounding == WN_ROUNDING_F64_AWAY;
    return (wn_ending){dtype, dtype, true, rescale, .cycles = (wide ? 45.0 : 9.0) / LANES};
}

wn_status wn_product_ending(const wn_problem *problem, wn_dtype held, wn_plan_builder *plan, wn_ending *ending) {
    const wn_dtype dtype = wn_sum_dtype(wn_problem_dtype(problem));
    if (wn_product_rescales(problem))
        *ending = wn_rescale_ending(problem, dtype);
    else
        *ending = (wn_ending){dtype, .cycles = (double)wn_dtype_size(held) / LANES};
    if (wn_dtype_is_float(dtype)) {
        WN_TRY(wn_need_extras(plan));
        ending->finish = wn_linked_extras.finish_of(problem);
    }
    ending->held = held;
    ending->cycles += ending->finish.cycles / LANES;
    const bool activates = wn_activation_of(problem).kind != WN_ACT_NONE;
    return dtype == WN_F64 && activates ? wn_decline(plan, "takes no activation in f64") : WN_OK;
}
