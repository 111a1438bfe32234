/* The inside of a model, which a format's reader fills in. */
#ifndef WN_GRAPH_MODEL_H
#define WN_GRAPH_MODEL_H

#include <winnow/model.h>

#include "dispatch/store.h"
#include "graph/script.h"

struct wn_model {
    const wn_context *context;
    wn_pool pool;
    wn_store store; /* packed weights, which its programs share */
    /* Under a memory limit, programs bind one at a time, and leave each other room. */
    wn_lock binding;
    size_t program_bytes; /* the most scratch and own constants that one has had */
    struct {
        wn_mapping *items;
        size_t count, capacity;
    } mappings;

    wn_tensor_info *inputs, *outputs;
    size_t input_count, output_count;
    const wn_shape *default_shapes; /* NULL, or one per input */
    wn_script script;
    const char *format; /* such as "onnx" */
    const void *parsed; /* the reader's own, in the pool */
};

/* An empty model; close it with wn_model_close. */
wn_status wn_model_create(const wn_context *context, wn_model **model, wn_error *error);

/* Maps a file for as long as the model is open. */
wn_status wn_model_map(wn_model *model, const char *path, wn_mapping *mapping, wn_error *error);

/* Checks a shape against what the model says of an input. With NULL, gives the shape that the model fixes. */
wn_status wn_bind_input(const wn_tensor_info *input, const wn_shape *given, wn_shape *bound, wn_error *error);

#endif
