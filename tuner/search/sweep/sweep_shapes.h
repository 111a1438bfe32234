/* Problems like those of real networks, drawn at random for the sweep. */
#ifndef WN_TUNER_SEARCH_SWEEP_SWEEP_SHAPES_H
#define WN_TUNER_SEARCH_SWEEP_SWEEP_SHAPES_H

#include "ops/op.h"

/* One problem that is being made up. */
typedef struct wn_draw {
    const wn_op *op;
    wn_dtype dtype;
    bool streamed;
    double operations; /* about how many a product should have; other ops take a share of that */
    wn_random random;
    wn_text text; /* holds the op's name, and is given the rest */
} wn_draw;

/* A kind of layer on which networks spend their time. */
typedef struct wn_layer {
    const char *op;
    wn_dtype_set dtypes;
    double weight, streamed_weight; /* its part of the sweep in f32, with cached and with streamed constants */
    void (*draw)(wn_draw *draw);
} wn_layer;

extern const wn_layer wn_layers[];
extern const size_t wn_layer_count;

/* For any op: one of its own test problems, grown towards the size that is asked for. Replaces the text. False if the
 * op makes no problem of that dtype. */
bool wn_draw_grown(wn_draw *draw);

#endif
