/* ONNX's TensorProto and its element types. */
#ifndef WN_FORMATS_ONNX_TENSOR_H
#define WN_FORMATS_ONNX_TENSOR_H

#include "formats/wire.h"
#include "graph/graph.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tensors are read in place, which needs a little-endian target"
#endif

/* Fails, by the type's name, on one that Winnow lacks. */
wn_status wn_onnx_dtype(int64_t type, wn_dtype *dtype, wn_error *error);

typedef struct wn_onnx_tensor {
    wn_dtype dtype;
    wn_shape shape;
    size_t bytes;     /* in the file */
    const void *data; /* dense, at any alignment; NULL if it lies in another file */
    wn_home home;
    size_t number; /* counts the model's tensors */
} wn_onnx_tensor;

enum { WN_ONNX_TENSOR_NAME = 8, WN_ONNX_TENSOR_EXTERNAL = 13 };

/* The data stays in the message, whose home is given, unless it has to be decoded into the pool. */
wn_status wn_onnx_read_tensor(wn_wire message, wn_home home, wn_pool *pool, wn_onnx_tensor *tensor, wn_error *error);

/* In a file a bool is any byte, and elements narrower than a byte are packed. Where that matters, this makes a copy in
 * the pool that is as kernels expect it. */
wn_status wn_onnx_settle(wn_onnx_tensor *tensor, wn_pool *pool, wn_error *error);

#endif
