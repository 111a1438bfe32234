/* Random numbers, with a counter in each lane. */
#include "ops/threefry.h"
#include "variants/simd/functions.h"
#include "variants/simd/widened.h"

/* A multiple of every vector's length, so that no vector's counters straddle a carry. */
#define UNIT 256

WN_DEFINE_THREEFRY(threefry, vu32)

typedef struct drawing {
    int64_t count;
    bool normal;
} drawing;

WN_INLINE vf32 fraction(vu32 bits) {
    return __builtin_convertvector((vi32)(bits >> 8), vf32) * 0x1p-24F;
}

/* For turns from 0 to 1, which fold exactly into the quarter turn on either side of a zero. */
WN_INLINE vf32 cosine_of_turns(vf32 turns) {
    const vf32 x = (vf32_abs(turns - 0.5F) - 0.25F) * (float)(2 * WN_PI);
    vf32 sine = vf32_splat(1);
    WN_FOR_UNROLLED (i, 6) {
        const float n = (float)(12 - 2 * i);
        sine = vf32_fma(sine * (-1 / (n * (n + 1))), x * x, vf32_splat(1));
    }
    return sine * x;
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const drawing *d = work->params;
    const vf32 scale = vf32_splat(*(const float *)work->buffers[WN_RANDOM_SCALE]);
    const vf32 offset = vf32_splat(*(const float *)work->buffers[WN_RANDOM_OFFSET]);
    const uint64_t key = *(const uint64_t *)work->buffers[WN_RANDOM_KEY];
    vu32 lanes = {0};
    for (uint32_t lane = 0; lane < LANES; lane++)
        lanes[lane] = lane;
    for (int64_t i = begin * UNIT; i < wn_min(end * UNIT, d->count); i += LANES) {
        vu32 bits[] = {lanes + (uint32_t)i, (vu32){0} + (uint32_t)(i >> 32)};
        threefry(key, bits);
        vf32 value = fraction(bits[0]);
        if (d->normal)
            value = vf32_sqrt(-2 * vf32_log(1 - value)) * cosine_of_turns(fraction(bits[1]));
        vf32_store_some((float *)work->buffers[WN_RANDOM_OUTPUT] + i, vf32_fma(value, scale, offset), d->count - i);
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    if (!wn_is_dense(&problem->outputs[0]))
        return wn_need_dense(plan, WN_OUTPUT_BIT(0));
    const drawing d = {wn_elements(&problem->outputs[0]), problem->attributes[WN_RANDOM_NORMAL].ints[0]};
    return wn_add_step(
        plan, &(wn_step){.run = run,
                         .units = wn_ceil_div(d.count, UNIT),
                         WN_PARAMS(d),
                         .buffers = {wn_input(plan, 0), wn_input(plan, 1), wn_input(plan, 2), wn_output(plan, 0)},
                         .cycles = (d.normal ? 75 : 45) * wn_vector_count(d.count)});
}

SIMD_VARIANT(random, "random", .prepare = prepare);
WIDENED_VARIANT(random);
