/* The references of lstm, gru and rnn. A unit is one row of the batch. */
#include "ops/recurrent.h"
#include "variants/portable/formulas.h"
#include "variants/portable/portable.h"

typedef struct sequence {
    const wn_problem *problem;
    void *const *buffers;
    wn_recurrence r;
    int64_t row, time;
    double *hidden, *next, *cell; /* gru keeps its reset state in `cell` */
} sequence;

/* By its row-major index; 0 for an absent input. */
static double get(const sequence *s, int input, int64_t index) {
    const wn_operand *operand = &s->problem->inputs[input];
    return wn_is_present(operand) ? wn_load_float(operand->dtype, s->buffers[input], wn_offset_of(operand, index)) : 0;
}

static void put(const sequence *s, int output, int64_t index, double value) {
    const wn_operand *operand = &s->problem->outputs[output];
    wn_store_float(operand->dtype, s->buffers[s->problem->input_count + output], wn_offset_of(operand, index), value);
}

static double from_input(const sequence *s, int gate, int64_t unit) {
    return get(s, WN_RNN_GATES, ((s->time * s->r.batch + s->row) * s->r.cell + gate) * s->r.size + unit);
}

static double from_state(const sequence *s, int gate, int64_t unit, const double *state) {
    const wn_operand *weights = &s->problem->inputs[WN_RNN_WEIGHTS];
    const int64_t first = (gate * s->r.size + unit) * weights->strides[0];
    double sum = 0;
    for (int64_t k = 0; k < s->r.size; k++)
        sum += wn_load_float(weights->dtype, s->buffers[WN_RNN_WEIGHTS], first + k * weights->strides[1]) * state[k];
    return sum;
}

static double sum_for(const sequence *s, int gate, int64_t unit) {
    return from_input(s, gate, unit) + from_state(s, gate, unit, s->hidden);
}

static double activated(const wn_recurrence *r, double x) {
    return r->relu ? wn_larger(x, 0) : tanh(x);
}

static double clipped(const wn_recurrence *r, double x) {
    return wn_clamped(x, -r->clip, r->clip);
}

static double gated(const wn_recurrence *r, double x) {
    return r->hard_gates ? wn_clamped(r->alpha * clipped(r, x) + r->beta, 0, 1) : 1 / (1 + exp(-clipped(r, x)));
}

static double lstm_unit(const sequence *s, int64_t unit) {
    const wn_recurrence *r = &s->r;
    const double before = s->cell[unit];
    const double input = gated(r, sum_for(s, 0, unit) + get(s, WN_RNN_PEEPHOLES, unit) * before);
    const double forget =
        r->coupled ? 1 - input : gated(r, sum_for(s, 2, unit) + get(s, WN_RNN_PEEPHOLES, 2 * r->size + unit) * before);
    const double mixed = forget * before + input * activated(r, clipped(r, sum_for(s, 3, unit)));
    const double cell = s->cell[unit] = wn_clamped(mixed, -r->cell_clip, r->cell_clip);
    return gated(r, sum_for(s, 1, unit) + get(s, WN_RNN_PEEPHOLES, r->size + unit) * cell) * activated(r, cell);
}

static double gru_unit(const sequence *s, int64_t unit) {
    const wn_recurrence *r = &s->r;
    const double update = gated(r, sum_for(s, 0, unit)), bias = get(s, WN_RNN_EXTRA, unit);
    const double recalled = r->reset_after ? gated(r, sum_for(s, 1, unit)) * (from_state(s, 2, unit, s->hidden) + bias)
                                           : from_state(s, 2, unit, s->cell) + bias;
    return (1 - update) * activated(r, clipped(r, from_input(s, 2, unit) + recalled)) + update * s->hidden[unit];
}

static void advance(sequence *s) {
    const wn_recurrence *r = &s->r;
    for (int64_t unit = 0; unit < r->size && r->cell == WN_CELL_GRU && !r->reset_after; unit++)
        s->cell[unit] = gated(r, sum_for(s, 1, unit)) * s->hidden[unit];
    for (int64_t unit = 0; unit < r->size; unit++)
        s->next[unit] = r->cell == WN_CELL_LSTM  ? lstm_unit(s, unit)
                        : r->cell == WN_CELL_GRU ? gru_unit(s, unit)
                                                 : activated(r, clipped(r, sum_for(s, 0, unit)));
    double *const spare = s->hidden;
    s->hidden = s->next;
    s->next = spare;
}

static void run_row(sequence *s, int64_t length) {
    const wn_recurrence *r = &s->r;
    for (int64_t unit = 0; unit < r->size; unit++) {
        s->hidden[unit] = get(s, WN_RNN_HIDDEN, s->row * r->size + unit);
        s->cell[unit] = r->cell == WN_CELL_LSTM ? get(s, WN_RNN_EXTRA, s->row * r->size + unit) : 0;
    }
    for (int64_t step = 0; step < r->steps; step++) {
        s->time = r->reverse && step < length ? length - 1 - step : step;
        if (step < length)
            advance(s);
        for (int64_t unit = 0; unit < r->size; unit++)
            put(s, 0, (s->time * r->batch + s->row) * r->size + unit, step < length ? s->hidden[unit] : 0);
    }
    for (int output = 1; output < s->problem->output_count; output++)
        for (int64_t unit = 0; unit < r->size; unit++)
            put(s, output, s->row * r->size + unit, output == 1 ? s->hidden[unit] : s->cell[unit]);
}

static wn_status run_rows(const wn_work *work, int64_t begin, int64_t end) {
    const wn_problem *problem = &((const wn_reference *)work->params)->problem;
    const wn_recurrence r = wn_recurrence_of(problem);
    double *state = work->scratch;
    sequence s = {problem, work->buffers, r, .hidden = state, .next = state + r.size, .cell = state + 2 * r.size};
    for (s.row = begin; s.row < end; s.row++) {
        const int64_t length =
            wn_recurrence_length(&r, &problem->inputs[WN_RNN_LENGTHS], work->buffers[WN_RNN_LENGTHS], s.row);
        if (length < 0)
            return WN_ERROR_DATA;
        run_row(&s, length);
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const wn_recurrence r = wn_recurrence_of(problem);
    return wn_add_reference_with(problem, plan, run_rows, r.batch, 10, NULL, 3 * (size_t)r.size * sizeof(double));
}

REFERENCE_VARIANT(rnn, prepare);
REFERENCE_VARIANT(gru, prepare);
REFERENCE_VARIANT(lstm, prepare);
