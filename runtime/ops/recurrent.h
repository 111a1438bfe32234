/* What lstm, gru and rnn share. The products of the inputs with their weights come in as `gates`, since one matmul over
 * all steps is the fastest way to them. */
#ifndef WN_OPS_RECURRENT_H
#define WN_OPS_RECURRENT_H

#include "ops/variant.h"

/* The inputs. Only lstm has the last; its fifth is the cell, and gru's the bias of the candidate's recurrent part. */
enum { WN_RNN_GATES, WN_RNN_WEIGHTS, WN_RNN_HIDDEN, WN_RNN_LENGTHS, WN_RNN_EXTRA, WN_RNN_PEEPHOLES };

/* The value of each is its count of gates. */
typedef enum wn_cell { WN_CELL_RNN = 1, WN_CELL_GRU = 3, WN_CELL_LSTM = 4 } wn_cell;

typedef struct wn_recurrence {
    wn_cell cell;
    int64_t steps, batch, size;
    bool reverse, relu, hard_gates;
    bool reset_after; /* gru */
    bool coupled;     /* lstm */
    float clip, cell_clip, alpha, beta;
} wn_recurrence;

wn_recurrence wn_recurrence_of(const wn_problem *problem);

/* A row's count of steps, or -1 if it is out of range. */
static inline int64_t wn_recurrence_length(const wn_recurrence *r, const wn_operand *operand, const int32_t *lengths,
                                           int64_t row) {
    const int64_t length = lengths ? lengths[row * operand->strides[0]] : r->steps;
    return length >= 0 && length <= r->steps ? length : -1;
}

#endif
