/* Ops that a model names and the application implements. List them in wn_context_options. Link libwinnow-graph. */
#ifndef WINNOW_CUSTOM_H
#define WINNOW_CUSTOM_H

#include <winnow/model.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One run of one node. It, and all that it gives, lasts until the op's function returns. */
typedef struct wn_custom_call wn_custom_call;

/* The shapes are those that were bound. An index past the last gives NULL. */
size_t wn_custom_input_count(const wn_custom_call *call);
size_t wn_custom_output_count(const wn_custom_call *call);
const wn_tensor_info *wn_custom_input(const wn_custom_call *call, size_t index);
const wn_tensor_info *wn_custom_output(const wn_custom_call *call, size_t index);

/* The bytes that the model gives the node, at any alignment, and how many there are. */
const void *wn_custom_attributes(const wn_custom_call *call, size_t *bytes);

struct wn_custom_op {
    size_t size;
    const char *domain; /* a node is matched by both of these, which are copied */
    const char *name;
    /* Fills every output. Buffers are dense, row-major and aligned to their dtypes. Counts, dtypes and shapes are
     * whatever the model says, so check them. To fail the run, return another status than WN_OK, and write the reason
     * into error->message; error is never NULL. It is called on the thread that runs the program, each time that the
     * node is reached, so programs on several threads may call it at once. */
    wn_status (*run)(void *user, const wn_custom_call *call, const void *const *inputs, void *const *outputs,
                     wn_error *error);
    void *user;
};

#ifdef __cplusplus
}
#endif

#endif
