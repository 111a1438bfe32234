/* An ONNX model as it is kept between opening and binding: checked, sorted, and with names resolved. */
#ifndef WN_FORMATS_ONNX_ONNX_H
#define WN_FORMATS_ONNX_ONNX_H

#include "formats/onnx/tensor.h"
#include "graph/model.h"

#define WN_ONNX_OLDEST_OPSET 7
#define WN_ONNX_NEWEST_OPSET 29

/* No op has nearly this many, and a bit for each fits a word. */
#define WN_ONNX_MAX_ATTRIBUTES 32

typedef enum wn_onnx_kind {
    WN_ONNX_FLOAT = 1,
    WN_ONNX_INT = 2,
    WN_ONNX_STRING = 3,
    WN_ONNX_TENSOR = 4,
    WN_ONNX_FLOATS = 6,
    WN_ONNX_INTS = 7,
} wn_onnx_kind;

/* A single number is a list of one. */
typedef struct wn_onnx_attribute {
    const char *name;
    uint64_t kind;
    size_t count;
    const int64_t *ints;
    const float *floats;
    const char *text;
    const wn_onnx_tensor *tensor;
} wn_onnx_attribute;

typedef struct wn_onnx_node wn_onnx_node;
typedef struct wn_onnx_row wn_onnx_row;

typedef struct wn_onnx_value {
    const char *name;
    size_t index;
    const wn_onnx_tensor *tensor; /* of an initializer */
    wn_onnx_node *producer;
    bool defined, used;
} wn_onnx_value;

struct wn_onnx_node {
    const wn_onnx_row *row;
    const char *name;
    wn_onnx_value **inputs, **outputs; /* NULL where one is left out */
    wn_onnx_attribute *attributes;
    size_t input_count, output_count, attribute_count;
};

typedef struct wn_onnx {
    int opset;
    wn_onnx_node **nodes; /* each after those that it reads */
    size_t node_count, value_count;
    wn_onnx_value **inputs, **outputs;
} wn_onnx;

/* Fills in an empty model. `path` is that of the mapped file that holds the bytes, or NULL. */
wn_status wn_onnx_open(wn_model *model, wn_bytes bytes, const char *path, wn_error *error);

/* NULL for an op that has no importer. */
const wn_onnx_row *wn_onnx_find_row(wn_bytes op);

wn_import_function wn_onnx_import;

#endif
