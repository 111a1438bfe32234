/* The references of causal_conv1d, qkv_prep and gated_delta_rule. */
#include "ops/linear_attention.h"

#include <math.h>

#include "variants/portable/portable.h"

/* causal_conv1d. A unit is one channel. Its state moves last, and from the oldest row on, so it may be in place. */

static wn_status run_conv(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *p = work->params;
    void *const *buffers = work->buffers;
    const int64_t tokens = wn_dim(p->outputs, 1), channels = wn_dim(p->outputs, 2);
    const int64_t taps = wn_dim(&p->inputs[WN_CAUSAL_WEIGHTS], 0), dilation = p->attributes[WN_CAUSAL_DILATION].ints[0];
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t entry = unit / channels, channel = unit % channels;
        for (int64_t token = 0; token < tokens; token++) {
            double sum = wn_row_get_or(wn_buffer_row(p, buffers, WN_CAUSAL_BIAS, 0, 0, 0), channel, 0);
            for (int64_t tap = 0; tap < taps; tap++)
                sum += wn_row_get(wn_buffer_row(p, buffers, WN_CAUSAL_WEIGHTS, tap, 0, 0), channel) *
                       wn_row_get_or(wn_causal_row(p, buffers, entry, token + tap * dilation), channel, 0);
            wn_row_put(wn_buffer_row(p, buffers, WN_CAUSAL_RESULT, entry, token, 0), channel,
                       p->attributes[WN_CAUSAL_ACT].ints[0] ? sum / (1 + exp(-sum)) : sum);
        }
        for (int64_t time = 0; time < wn_dim(&p->outputs[1], 1); time++)
            wn_row_put(wn_buffer_row(p, buffers, WN_CAUSAL_NEXT_STATE, entry, time, 0), channel,
                       wn_row_get_or(wn_causal_row(p, buffers, entry, tokens + time), channel, 0));
    }
    return WN_OK;
}

static wn_status prepare_conv(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_add_reference(problem, plan, run_conv, wn_dim(problem->outputs, 0) * wn_dim(problem->outputs, 2), 30,
                            NULL);
}

REFERENCE_VARIANT(causal_conv1d, prepare_conv);

/* qkv_prep. A unit is one token. */

static double inverse_length(wn_row head, int64_t size, double epsilon) {
    double squares = 0;
    for (int64_t i = 0; i < size; i++)
        squares += wn_row_get(head, i) * wn_row_get(head, i);
    return 1 / sqrt(squares + epsilon);
}

static wn_status run_prep(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *p = work->params;
    const int64_t tokens = wn_dim(p->inputs, 1);
    for (int64_t unit = begin; unit < end; unit++) {
        wn_row from = wn_nth_row(p->inputs, work->buffers[0], unit);
        for (int part = 0; part < 3; part++) {
            const int64_t size = wn_dim(&p->outputs[part], 3);
            for (int64_t head = 0; head < wn_dim(&p->outputs[part], 2); head++) {
                const wn_row to = wn_buffer_row(p, work->buffers, 1 + part, unit / tokens, unit % tokens, head);
                double factor = part == 0 ? 1 / sqrt((double)size) : 1;
                if (part < 2 && p->attributes[WN_PREP_L2NORM].ints[0])
                    factor *= inverse_length(from, size, p->attributes[WN_PREP_EPSILON].floats[0]);
                for (int64_t i = 0; i < size; i++)
                    wn_row_put(to, i, wn_row_get(from, i) * factor);
                from = wn_row_moved(from, size * from.step);
            }
        }
    }
    return WN_OK;
}

static wn_status prepare_prep(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    return wn_add_reference(problem, plan, run_prep, wn_row_count(problem->inputs), 30, NULL);
}

REFERENCE_VARIANT(qkv_prep, prepare_prep);

/* gated_delta_rule. The columns of a head's state never meet, so a unit is one of them. */

typedef struct column {
    const wn_problem *problem;
    void *const *buffers;
    int64_t entry, head, index, size;
    double *state;
} column;

static double project(const column *c, wn_row onto) {
    double sum = 0;
    for (int64_t i = 0; i < c->size; i++)
        sum += wn_row_get(onto, i) * c->state[i];
    return sum;
}

static void take_token(const column *c, int64_t token) {
    const wn_problem *p = c->problem;
    const int64_t readers = wn_dim(p->outputs, 2) / wn_dim(&p->inputs[WN_DELTA_V], 2), first = c->head * readers;
    const wn_row k = wn_delta_row(p, c->buffers, WN_DELTA_K, c->entry, token, first);
    const wn_row decay = wn_buffer_row(p, c->buffers, WN_DELTA_DECAY, c->entry, token, c->head);
    const wn_row beta = wn_buffer_row(p, c->buffers, WN_DELTA_BETA, c->entry, token, 0);
    double kept = 1;
    for (int64_t i = 0; i < c->size && decay.data; i++) {
        if (i < wn_dim(&p->inputs[WN_DELTA_DECAY], 3))
            kept = exp(wn_row_get(decay, i));
        c->state[i] *= kept;
    }
    double update = wn_row_get(wn_delta_row(p, c->buffers, WN_DELTA_V, c->entry, token, first), c->index);
    if (beta.data)
        update = wn_row_get(beta, c->head) * (update - project(c, k));
    for (int64_t i = 0; i < c->size; i++)
        c->state[i] += wn_row_get(k, i) * update;
    for (int64_t head = first; head < first + readers; head++)
        wn_row_put(wn_buffer_row(p, c->buffers, WN_DELTA_RESULT, c->entry, token, head), c->index,
                   p->attributes[WN_DELTA_SCALE].floats[0] *
                       project(c, wn_delta_row(p, c->buffers, WN_DELTA_Q, c->entry, token, head)));
    for (int64_t i = 0; i < c->size && p->output_count == 3; i++) {
        const wn_row first_row = wn_buffer_row(p, c->buffers, WN_DELTA_STATES, c->entry, token, c->head);
        wn_row_put(wn_row_moved(first_row, i * p->outputs[2].strides[3]), c->index, c->state[i]);
    }
}

static wn_status run_delta(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *p = work->params;
    const int64_t *dims = p->outputs[1].shape.dims;
    for (int64_t unit = begin; unit < end; unit++) {
        const column c = {p,       work->buffers, unit / dims[3] / dims[1], unit / dims[3] % dims[1], unit % dims[3],
                          dims[2], work->scratch};
        for (int64_t i = 0; i < c.size; i++)
            c.state[i] = wn_row_get_or(wn_buffer_row(p, c.buffers, WN_DELTA_STATE, c.entry, c.head, i), c.index, 0);
        for (int64_t token = 0; token < wn_dim(p->outputs, 1); token++)
            take_token(&c, token);
        for (int64_t i = 0; i < c.size; i++)
            wn_row_put(wn_buffer_row(p, c.buffers, WN_DELTA_NEXT_STATE, c.entry, c.head, i), c.index, c.state[i]);
    }
    return WN_OK;
}

static wn_status prepare_delta(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const int64_t *dims = problem->outputs[1].shape.dims;
    return wn_add_reference_with(problem, plan, run_delta, dims[0] * dims[1] * dims[3], 20, NULL,
                                 (size_t)dims[2] * sizeof(double));
}

REFERENCE_VARIANT(gated_delta_rule, prepare_delta);
