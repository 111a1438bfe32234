/* The state of opening one ONNX model. */
#ifndef WN_FORMATS_ONNX_PARSER_H
#define WN_FORMATS_ONNX_PARSER_H

#include "formats/onnx/onnx.h"

typedef struct wn_onnx_parser {
    wn_model *model;
    wn_onnx *onnx;
    const char *path;
    wn_error *error;
    wn_map values; /* by name */
    wn_map files;  /* of external data, by location */
    size_t tensor_count;
} wn_onnx_parser;

/* For "%.*s": no name is printed longer than this. */
#define WN_ONNX_NAME(bytes) (int)wn_min((int64_t)(bytes).size, 200), (bytes).data

/* Reads a tensor of the model, and maps its external data if it has any. */
wn_status wn_onnx_parse_tensor(wn_onnx_parser *parser, wn_wire message, const wn_onnx_tensor **tensor);

/* Finds the value with this name, or adds it. An empty name gives NULL. */
wn_status wn_onnx_value_named(wn_onnx_parser *parser, wn_bytes name, wn_onnx_value **value);

/* The same for a value that gets its one definition here. */
wn_status wn_onnx_define(wn_onnx_parser *parser, wn_bytes name, wn_onnx_value **value);

bool wn_onnx_is_own_domain(wn_bytes domain);

/* Fails with a list of all the graph's ops that have no importer. */
wn_status wn_onnx_check_ops(wn_onnx_parser *parser, wn_wire graph);

/* Reads the graph's nodes and sorts them. Its initializers and inputs must be defined by now. */
wn_status wn_onnx_parse_nodes(wn_onnx_parser *parser, wn_wire graph);

#endif
