/* What the parts of the TOSA parser share. */
#ifndef WN_FORMATS_TOSA_PARSER_H
#define WN_FORMATS_TOSA_PARSER_H

#include "formats/flatbuffer.h"
#include "formats/tosa/tosa.h"

/* The tensors of one block, by name. A body also sees those of the blocks around it. */
typedef struct wn_tosa_scope {
    wn_map tensors;
    const struct wn_tosa_scope *outer;
    wn_flat_table region;
} wn_tosa_scope;

typedef struct wn_tosa_parser {
    wn_model *model;
    wn_script *script;
    wn_error *error;
    wn_flat_file file;
    bool old;         /* the file has the schema of version 0.80 */
    wn_map variables; /* by name; each block declares them again */
    size_t weight_count;
    uint64_t allowance; /* the bytes that may yet be allocated or searched */
    const wn_tosa_node **last_link;
} wn_tosa_parser;

/* The fields of the file's tables. */
enum {
    WN_TOSA_BLOCK_NAME,
    WN_TOSA_OPERATORS,
    WN_TOSA_TENSORS,
    WN_TOSA_BLOCK_INPUTS,
    WN_TOSA_BLOCK_OUTPUTS,
    WN_TOSA_SHAPES
};
enum { WN_TOSA_CODE, WN_TOSA_ATTRIBUTE_TYPE, WN_TOSA_ATTRIBUTES, WN_TOSA_NODE_INPUTS, WN_TOSA_NODE_OUTPUTS };

#define wn_tosa_malformed(parser, ...) wn_fail((parser)->error, WN_ERROR_FORMAT, __VA_ARGS__)

/* Parts of a file may be shared, so a small one could stand for a huge model. This fails once one does. */
wn_status wn_tosa_spend(wn_tosa_parser *parser, uint64_t bytes);

/* Sets the pointer that `result` points to, to cleared memory that lasts as long as the model. */
wn_status wn_tosa_allocate(wn_tosa_parser *parser, size_t count, size_t size, void *result);
wn_status wn_tosa_copy_text(wn_tosa_parser *parser, wn_bytes text, const char **result);

/* WN_DTYPE_NONE for a code that the reader does not know. */
wn_dtype wn_tosa_dtype(const wn_tosa_parser *parser, uint64_t code);

/* Fills a scope with a block's tensors and shapes. */
wn_status wn_tosa_declare(wn_tosa_parser *parser, wn_tosa_scope *scope, wn_flat_table block);

/* Finds the tensors with these names: ones that have values by now, or else ones that are about to be given them. */
wn_status wn_tosa_find_all(wn_tosa_parser *parser, const wn_tosa_scope *scope, wn_flat_vector names, bool to_read,
                           wn_tosa_tensor ***tensors);

/* Gives a tensor its stored data as its value. */
wn_status wn_tosa_make_constant(wn_tosa_parser *parser, wn_tosa_tensor *tensor);

/* An empty node of an op, at the end of the model's list. */
wn_status wn_tosa_add_node(wn_tosa_parser *parser, const wn_tosa_op *op, wn_tosa_node **node);

/* The op of one of the file's operators. Fails for one that is unknown. */
wn_status wn_tosa_op_of(const wn_tosa_parser *parser, wn_flat_table entry, const wn_tosa_op **op);

/* Reads the fields, which end at WN_TOSA_MAX_FIELDS or with one of no kind. */
wn_status wn_tosa_read_fields(wn_tosa_parser *parser, wn_flat_table table, const wn_tosa_field *fields,
                              wn_tosa_node *node);

/* Completes a node that has its tensors: reads its attributes, checks its operands, and finds its signature. */
wn_status wn_tosa_complete_node(wn_tosa_parser *parser, wn_flat_table entry, wn_tosa_node *node);

/* For a node that has its op and types. */
wn_status wn_tosa_sign(const wn_tosa_parser *parser, wn_tosa_node *node);

/* The schema of version 0.80. Its nodes become those of 1.0, which has as inputs much that was an attribute. */
wn_dtype wn_tosa_old_dtype(uint64_t code);
const wn_tosa_op *wn_tosa_old_op(uint64_t code);
wn_status wn_tosa_upgrade(wn_tosa_parser *parser, wn_flat_table entry, wn_tosa_node *node);

#endif
