/* oneDNN's convolutions and products in f32, over its interfaces 2 and 3. Each runs on the calling thread alone. */
#ifndef WN_VARIANTS_ONEDNN_PRIMITIVE_H
#define WN_VARIANTS_ONEDNN_PRIMITIVE_H

#include <oneapi/dnnl/dnnl.h>
#include <stdbool.h>

/* With its dimensions in oneDNN's order. A rank of 0 leaves it out. */
typedef struct wn_dnnl_tensor {
    int rank;
    dnnl_dims_t dims;
    dnnl_format_tag_t format;
} wn_dnnl_tensor;

enum { WN_DNNL_SOURCE, WN_DNNL_WEIGHTS, WN_DNNL_BIAS, WN_DNNL_RESULT, WN_DNNL_SCRATCH, WN_DNNL_BUFFERS };

/* A convolution if its tensors have rank 4, and else a product. oneDNN chooses the format of the weights. */
typedef struct wn_dnnl_work {
    wn_dnnl_tensor tensors[WN_DNNL_RESULT + 1];
    dnnl_dims_t strides, gaps, before, after;
} wn_dnnl_work;

typedef struct wn_dnnl_needs {
    dnnl_format_tag_t weight_format;
    size_t weight_bytes, scratch_bytes;
} wn_dnnl_needs;

/* False if oneDNN does not take the work, or wants its weights in a format that has no name. */
bool wn_dnnl_ask(const wn_dnnl_work *work, wn_dnnl_needs *needs);

/* Takes a wn_dnnl_work. NULL if that fails. */
void *wn_dnnl_create(const void *work);
void wn_dnnl_destroy(void *object);

bool wn_dnnl_run(const void *object, void *const buffers[WN_DNNL_BUFFERS]);

bool wn_dnnl_reorder(const wn_dnnl_tensor *tensor, const void *source, dnnl_format_tag_t format, void *target);

#endif
