/* The state of opening one ONNX model. */
#ifndef WN_FORMATS_ONNX_PARSER_H
#define WN_FORMATS_ONNX_PARSER_H

#include "formats/onnx/onnx.h"

enum { WN_ONNX_GRAPH_NODE = 1, WN_ONNX_FUNCTION_NODE = 7, WN_ONNX_NODE_ATTRIBUTE = 5, WN_ONNX_ATTRIBUTE_GRAPH = 6 };

/* A node while its graph is read. Sorting walks from readers to producers, and keeps its stack in these links. */
typedef struct wn_onnx_visit {
    struct wn_onnx_need *needs; /* the nodes whose results it or its bodies read */
    struct wn_onnx_visit *reader;
    bool started, done;
} wn_onnx_visit;

/* The names of one graph, or of one call of a function. */
typedef struct wn_onnx_scope {
    struct wn_onnx_scope *outer; /* NULL for the model's graph and for a function, which see no other names */
    wn_map values;
    int opset;
    const wn_onnx_node *call;     /* of the function that this is, or lies in */
    const wn_onnx_node *defaults; /* holds that function's own attributes */
    wn_onnx_visit *visit;         /* of the node in hand */
} wn_onnx_scope;

typedef struct wn_onnx_function {
    wn_wire message;
    bool searched; /* for unknown ops */
    bool active;   /* a call of it is being read */
} wn_onnx_function;

typedef struct wn_onnx_parser {
    wn_model *model;
    wn_script *script;
    const char *path;
    size_t file_bytes;
    wn_error *error;
    wn_map files;     /* of external data, by location */
    wn_map functions; /* by a hash of domain, name and overload */
    wn_onnx_scope *scope;
    int depth;   /* of scopes */
    bool blamed; /* the error names a node */
    size_t tensor_count;
} wn_onnx_parser;

/* For "%.*s": no name is printed longer than this. */
#define WN_ONNX_NAME(bytes) (int)wn_min((int64_t)(bytes).size, 200), (bytes).data

static inline wn_bytes wn_onnx_text(wn_wire message, uint64_t number) {
    return wn_wire_find(message, number).body.rest;
}

/* Reads a tensor of the model, and maps its external data if it has any. */
wn_status wn_onnx_parse_tensor(wn_onnx_parser *parser, wn_wire message, const wn_onnx_tensor **tensor);

/* Names. An empty one gives NULL. */

/* Makes a scope the parser's. Leave it, back to the one before, whether or not this fails. */
wn_status wn_onnx_enter(wn_onnx_parser *parser, wn_onnx_scope *scope);
void wn_onnx_leave(wn_onnx_parser *parser, wn_onnx_scope *before);

wn_status wn_onnx_define(wn_onnx_parser *parser, wn_bytes name, wn_onnx_value **value);

/* Gives NULL for a name that no scope in sight defines. */
wn_status wn_onnx_use(wn_onnx_parser *parser, wn_bytes name, wn_onnx_value **value);

/* Graphs and nodes */

/* The model's own graph is the one that is read with no scope; its ports become the model's. */
wn_status wn_onnx_parse_graph(wn_onnx_parser *parser, wn_wire message, int opset, const wn_onnx_graph **graph);

/* Reads the nodes, which are the fields with this number, and sorts them. The scope has all its other names by now. */
wn_status wn_onnx_parse_nodes(wn_onnx_parser *parser, wn_wire message, uint64_t number, wn_onnx_graph *graph);

/* Reads the attributes, which are the fields with this number. */
wn_status wn_onnx_parse_attributes(wn_onnx_parser *parser, wn_wire message, uint64_t number, wn_onnx_node *node);

/* Ops and functions */

/* Sets *opset if one of the fields with this number imports ONNX's own domain. */
wn_status wn_onnx_parse_opset(wn_onnx_parser *parser, wn_wire message, uint64_t number, int *opset);

wn_status wn_onnx_list_functions(wn_onnx_parser *parser, wn_wire model);

/* Fails with a list of all the ops in reach of the graph that have no importer. */
wn_status wn_onnx_check_ops(wn_onnx_parser *parser, wn_wire graph);

/* Gives a node that is otherwise read its row, or the body of the function that it calls. */
wn_status wn_onnx_resolve_op(wn_onnx_parser *parser, wn_wire message, wn_onnx_node *node);

#endif
