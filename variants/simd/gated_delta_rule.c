/* The gated delta rule, token by token. The columns of a head's state never meet, so a unit is a strip of them, which
 * stays in the first cache, in f32, from the first token to the last. No sum runs across lanes. */
#include "ops/linear_attention.h"
#include "variants/simd/functions.h"
#include "variants/simd/staging.h"

#define VECTORS 4
#define WIDTH (VECTORS * LANES)

/* One row of a strip; lanes past the last column hold zeros. */
typedef struct strip_row {
    vf32 of[VECTORS];
} strip_row;

typedef struct strip {
    const wn_problem *problem;
    void *const *buffers;
    int64_t entry, head, first, count, size;
    strip_row *state;
    float *kept, *faded, *k, *q; /* a float per row of the state, in whole vectors */
} strip;

/* These move the strip's part of `count` rows that lie `stride` apart. Decoding spends much of its time here. */

static bool is_whole(const strip *s, wn_row row) {
    return row.data && row.dtype == WN_F32 && row.step == 1 && s->count == WIDTH;
}

static void load_rows(const strip *s, wn_row from, int64_t stride, int64_t count, strip_row *to) {
    from = wn_row_moved(from, s->first * from.step);
    for (int64_t i = 0; i < count; i++) {
        if (is_whole(s, from)) {
            WN_FOR_UNROLLED (v, VECTORS)
                to[i].of[v] = vf32_load((const float *)from.data + i * stride + v * LANES);
        } else {
            to[i] = (strip_row){0};
            wn_stage_row(wn_row_moved(from, i * stride), (float *)&to[i], s->count);
        }
    }
}

static void store_rows(const strip *s, const strip_row *from, wn_row to, int64_t stride, int64_t count) {
    to = wn_row_moved(to, s->first * to.step);
    for (int64_t i = 0; i < count; i++) {
        if (is_whole(s, to)) {
            WN_FOR_UNROLLED (v, VECTORS)
                vf32_store((float *)to.data + i * stride + v * LANES, from[i].of[v]);
        } else {
            wn_unstage_row((const float *)&from[i], wn_row_moved(to, i * stride), s->count);
        }
    }
}

WN_INLINE strip_row project(const strip *s, const float *onto) {
    strip_row sum = {0};
    for (int64_t i = 0; i < s->size; i++)
        WN_FOR_UNROLLED (v, VECTORS)
            sum.of[v] = vf32_fma(vf32_splat(onto[i]), s->state[i].of[v], sum.of[v]);
    return sum;
}

/* Fades the state, adds k times the change, and projects the result on q, in one pass. */
WN_INLINE strip_row update(const strip *s, const float *k, strip_row change, const float *q) {
    strip_row sum = {0}, *state = s->state;
    const float *kept = s->kept;
    for (int64_t i = 0, size = s->size; i < size; i++) {
        const vf32 fade = vf32_splat(kept[i]), key = vf32_splat(k[i]), query = vf32_splat(q[i]);
        WN_FOR_UNROLLED (v, VECTORS) {
            state[i].of[v] = vf32_fma(key, change.of[v], state[i].of[v] * fade);
            sum.of[v] = vf32_fma(query, state[i].of[v], sum.of[v]);
        }
    }
    return sum;
}

/* Sets the share of each row that is kept, and k times that. */
static void apply_decay(const strip *s, int64_t token, const float *k) {
    const wn_row decay = wn_buffer_row(s->problem, s->buffers, WN_DELTA_DECAY, s->entry, token, s->head);
    const bool per_row = decay.data && wn_dim(&s->problem->inputs[WN_DELTA_DECAY], 3) > 1;
    wn_stage_row(decay, s->kept, per_row ? s->size : 1);
    vf32 kept = vf32_exp(vf32_splat(s->kept[0]));
    for (int64_t i = 0; i < s->size; i += LANES) {
        if (per_row)
            kept = vf32_exp(vf32_load_some(s->kept + i, s->size - i));
        vf32_store(s->kept + i, kept);
        vf32_store(s->faded + i, kept * vf32_load_some(k + i, s->size - i));
    }
}

static void take_token(const strip *s, int64_t token) {
    const wn_problem *p = s->problem;
    const int64_t readers = wn_dim(p->outputs, 2) / wn_dim(&p->inputs[WN_DELTA_V], 2), first = s->head * readers;
    const float *k = wn_staged_row(wn_delta_row(p, s->buffers, WN_DELTA_K, s->entry, token, first), s->k, s->size);
    apply_decay(s, token, k);
    strip_row change;
    load_rows(s, wn_buffer_row(p, s->buffers, WN_DELTA_V, s->entry, token, s->head), 0, 1, &change);
    if (s->buffers[WN_DELTA_BETA]) {
        const float beta = (float)wn_row_get(wn_buffer_row(p, s->buffers, WN_DELTA_BETA, s->entry, token, 0), s->head);
        const strip_row known = project(s, s->faded);
        WN_FOR_UNROLLED (v, VECTORS)
            change.of[v] = (change.of[v] - known.of[v]) * beta;
    }
    for (int64_t head = first; head < first + readers; head++) {
        const float *q = wn_staged_row(wn_delta_row(p, s->buffers, WN_DELTA_Q, s->entry, token, head), s->q, s->size);
        const strip_row sum = head == first ? update(s, k, change, q) : project(s, q);
        strip_row result;
        WN_FOR_UNROLLED (v, VECTORS)
            result.of[v] = sum.of[v] * p->attributes[WN_DELTA_SCALE].floats[0];
        store_rows(s, &result, wn_buffer_row(p, s->buffers, WN_DELTA_RESULT, s->entry, token, head), 0, 1);
    }
    if (p->output_count == 3)
        store_rows(s, s->state, wn_buffer_row(p, s->buffers, WN_DELTA_STATES, s->entry, token, s->head),
                   p->outputs[2].strides[3], s->size);
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *p = work->params;
    const int64_t *dims = p->outputs[1].shape.dims, strips = wn_ceil_div(dims[3], WIDTH);
    const int64_t padded = wn_round_up(dims[2], LANES);
    float *rows = (float *)work->scratch + dims[2] * WIDTH;
    strip s = {p,
               work->buffers,
               .size = dims[2],
               .state = work->scratch,
               .kept = rows,
               .faded = rows + padded,
               .k = rows + 2 * padded,
               .q = rows + 3 * padded};
    for (int64_t unit = begin; unit < end; unit++) {
        s.entry = unit / strips / dims[1];
        s.head = unit / strips % dims[1];
        s.first = unit % strips * WIDTH;
        s.count = wn_min(WIDTH, dims[3] - s.first);
        load_rows(&s, wn_buffer_row(p, s.buffers, WN_DELTA_STATE, s.entry, s.head, 0),
                  p->inputs[WN_DELTA_STATE].strides[2], s.size, s.state);
        for (int64_t token = 0; token < wn_dim(p->outputs, 1); token++)
            take_token(&s, token);
        store_rows(&s, s.state, wn_buffer_row(p, s.buffers, WN_DELTA_NEXT_STATE, s.entry, s.head, 0),
                   p->outputs[1].strides[2], s.size);
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const wn_operand *state = &problem->outputs[1];
    const int64_t *dims = state->shape.dims, units = dims[0] * dims[1] * wn_ceil_div(dims[3], WIDTH);
    const double size = (double)dims[2], tokens = (double)wn_dim(problem->outputs, 1);
    const double moves = 2 + (problem->output_count == 3 ? tokens : 0);
    wn_step step = {.run = run,
                    .units = units,
                    WN_PARAMS(*problem),
                    .thread_scratch = (size_t)(dims[2] * WIDTH + 4 * wn_round_up(dims[2], LANES)) * sizeof(float),
                    .cycles = (double)units * (moves * size * wn_staging_cycles(state, wn_min(WIDTH, dims[3])) +
                                               tokens * (250 + size * (4 + 3 * VECTORS * FMA_CYCLES)))};
    wn_pass_operands(problem, plan, &step);
    return wn_add_step(plan, &step);
}

SIMD_TYPED_VARIANT(gated_delta_rule, "gated_delta_rule", WN_DTYPES_STAGED, .prepare = prepare);
