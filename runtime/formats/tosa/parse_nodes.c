/* One node: its op, its attributes, and the signature of its operands. */
#include <string.h>

#include "formats/tosa/parser.h"

/* The ops of the 1.1 draft, whose codes follow those of 1.0. They are known only to be refused by name. */
static const char *const draft_ops[] = {
    "matmul_t_block_scaled",
    "cast_from_block_scaled",
    "cast_to_block_scaled",
    "dim",
    "concat_shape",
    "add_shape",
    "sub_shape",
    "mul_shape",
    "slice_shape",
    "exp2_shape",
    "log2_ceil_shape",
    "log2_floor_shape",
    "max_shape",
    "min_shape",
    "mod_shape",
    "div_ceil_shape",
    "div_floor_shape",
    "assert_equal_shape",
    "conv2d_block_scaled",
    "max_pool2d_adaptive",
    "avg_pool2d_adaptive",
    "reshape_block_scaled",
    "row_gather_block_scaled",
    "row_gather",
    "matmul_t",
    "argmin",
};

wn_status wn_tosa_op_of(const wn_tosa_parser *parser, wn_flat_table entry, const wn_tosa_op **op) {
    const uint64_t code = wn_flat_uint(entry, WN_TOSA_CODE, 4, 0), index = code - 1;
    *op = parser->old ? wn_tosa_old_op(code) : index < wn_tosa_op_count ? &wn_tosa_ops[index] : NULL;
    if (*op)
        return WN_OK;
    if (!parser->old && index - wn_tosa_op_count < WN_COUNT(draft_ops))
        return wn_fail(parser->error, WN_ERROR_UNSUPPORTED,
                       "the op %s of TOSA 1.1-draft is not supported; export the model for 1.0",
                       draft_ops[index - wn_tosa_op_count]);
    return wn_fail(parser->error, WN_ERROR_UNSUPPORTED,
                   "op number %llu is not supported; export the model for TOSA 1.0", (unsigned long long)code);
}

wn_status wn_tosa_add_node(wn_tosa_parser *parser, const wn_tosa_op *op, wn_tosa_node **node) {
    WN_TRY(wn_tosa_allocate(parser, 1, sizeof **node, (void *)node));
    (*node)->signature.op = op;
    (*node)->name = "";
    *parser->last_link = *node;
    parser->last_link = &(*node)->next;
    return WN_OK;
}

/* Attributes */

static wn_status read_ints(const wn_tosa_parser *parser, wn_flat_vector list, wn_tosa_ints *ints) {
    if (list.count > WN_MAX_RANK)
        return wn_tosa_malformed(parser, "an attribute has %zu values, which is too many", list.count);
    for (ints->count = 0; (size_t)ints->count < list.count; ints->count++)
        ints->values[ints->count] = wn_flat_int_at(list, (size_t)ints->count);
    return WN_OK;
}

static wn_status read_element(const wn_tosa_parser *parser, wn_bytes bytes, const wn_tosa_node *node, double *value) {
    const wn_dtype dtype = node->input_count > 0 ? node->inputs[0]->info.dtype : WN_F32;
    if (bytes.size < wn_dtype_size(dtype))
        return wn_tosa_malformed(parser, "a bound has too few bytes for an element of %s", wn_dtype_name(dtype));
    *value = wn_load_float(dtype, bytes.data, 0);
    return WN_OK;
}

wn_status wn_tosa_read_fields(wn_tosa_parser *parser, wn_flat_table table, const wn_tosa_field *fields,
                              wn_tosa_node *node) {
    for (int i = 0; i < WN_TOSA_MAX_FIELDS; i++) {
        void *target = (char *)&node->attributes + fields[i].offset;
        switch (fields[i].kind) {
        case WN_TOSA_FIELD_NONE: break;
        case WN_TOSA_FIELD_INT: *(int64_t *)target = wn_flat_int(table, i, 4, 0); break;
        case WN_TOSA_FIELD_DTYPE: *(wn_dtype *)target = wn_tosa_dtype(parser, wn_flat_uint(table, i, 4, 0)); break;
        case WN_TOSA_FIELD_FLAG: *(bool *)target = wn_flat_uint(table, i, 1, 0) != 0; break;
        case WN_TOSA_FIELD_INTS: WN_TRY(read_ints(parser, wn_flat_list(table, i, 4), target)); break;
        case WN_TOSA_FIELD_ELEMENT: WN_TRY(read_element(parser, wn_flat_bytes(table, i), node, target)); break;
        case WN_TOSA_FIELD_BYTES: *(wn_bytes *)target = wn_flat_bytes(table, i); break;
        }
    }
    return WN_OK;
}

/* Each op has a table of its own, with the op's code as its type. */
static wn_status read_attributes(wn_tosa_parser *parser, wn_flat_table entry, wn_tosa_node *node) {
    const wn_tosa_field *fields = node->signature.op->fields;
    const uint64_t type = wn_flat_uint(entry, WN_TOSA_ATTRIBUTE_TYPE, 1, 0);
    if (fields[0].kind != WN_TOSA_FIELD_NONE && type != 0 && type != wn_flat_uint(entry, WN_TOSA_CODE, 4, 0))
        return wn_tosa_malformed(parser, "it has the attributes of another op");
    return wn_tosa_read_fields(parser, wn_flat_child(entry, WN_TOSA_ATTRIBUTES), fields, node);
}

/* Signatures */

static wn_status check_counts(const wn_tosa_parser *parser, const wn_tosa_node *node) {
    const wn_tosa_op *op = node->signature.op;
    const size_t fixed = strcspn(op->inputs, "*");
    const bool more = op->inputs[fixed] == WN_TOSA_MORE;
    if (node->input_count < fixed || (node->input_count > fixed && !more))
        return wn_tosa_malformed(parser, "it has %zu inputs, but takes %s%zu", node->input_count,
                                 more ? "at least " : "", fixed);
    if (op->output_count != WN_TOSA_ANY_COUNT && node->output_count != op->output_count)
        return wn_tosa_malformed(parser, "it has %zu outputs, but gives %zu", node->output_count, op->output_count);
    return WN_OK;
}

/* WN_DTYPE_NONE for an input whose dtype is part of the signature. */
static wn_dtype fixed_dtype(const wn_tosa_node *node, char letter) {
    switch (letter) {
    case WN_TOSA_CONDITION: return WN_BOOL;
    case WN_TOSA_MULTIPLIER: return node->attributes.scale32 ? WN_I32 : WN_I16;
    case WN_TOSA_SHIFT: return WN_I8;
    case WN_TOSA_SHAPE: return WN_I64;
    default: return WN_DTYPE_NONE;
    }
}

/* Only version 0.80 has unsigned tensors. Signatures do not tell them from signed ones. */
static wn_dtype signless(const wn_tosa_tensor *tensor) {
    const wn_dtype dtype = tensor->info.dtype;
    return dtype == WN_U8 ? WN_I8 : dtype == WN_U16 ? WN_I16 : dtype;
}

static bool has_accumulator(const wn_tosa_op *op) {
    for (int i = 0; i < WN_TOSA_MAX_FIELDS; i++)
        if (op->fields[i].kind == WN_TOSA_FIELD_DTYPE)
            return true;
    return false;
}

static wn_status gather_types(const wn_tosa_parser *parser, wn_tosa_node *node, wn_tosa_features *implied) {
    const wn_tosa_op *op = node->signature.op;
    wn_dtype *next = node->signature.types;
    for (size_t i = 0; op->inputs[i] && op->inputs[i] != WN_TOSA_MORE; i++) {
        const wn_tosa_tensor *input = node->inputs[i];
        const wn_dtype fixed = fixed_dtype(node, op->inputs[i]);
        if (fixed == WN_DTYPE_NONE)
            *next++ = signless(input);
        else if (input->info.dtype != fixed)
            return wn_tosa_malformed(parser, "its input \"%s\" is %s, but must be %s", input->info.name,
                                     wn_dtype_name(input->info.dtype), wn_dtype_name(fixed));
        if (!input->constant && op->inputs[i] != WN_TOSA_TENSOR && op->inputs[i] != WN_TOSA_CONDITION)
            *implied |= WN_TOSA_DYNAMIC;
    }
    if (has_accumulator(op))
        *next++ = node->attributes.accumulator;
    /* Some ops have one signature, with no types, whatever their outputs are. */
    for (size_t i = 0; i < op->output_count && op->rules[0].types[0] != WN_DTYPE_NONE; i++)
        *next++ = signless(node->outputs[i]);
    return WN_OK;
}

wn_status wn_tosa_sign(const wn_tosa_parser *parser, wn_tosa_node *node) {
    if (wn_tosa_find_signature(&node->signature))
        return WN_OK;
    char types[128];
    wn_text text = wn_text_over(types, sizeof types);
    for (int i = 0; i < WN_TOSA_MAX_TYPES; i++)
        if (node->signature.types[i] != WN_DTYPE_NONE)
            wn_print(&text, " %s", wn_dtype_name(node->signature.types[i]));
    return wn_fail(parser->error, WN_ERROR_UNSUPPORTED,
                   "%s%s is no known signature; winnow ops --profile 1.1-draft lists them", node->signature.op->name,
                   types);
}

/* Files mostly spell the reading and writing of a variable as an identity. */
static wn_status sign_access(const wn_tosa_parser *parser, wn_tosa_node *node) {
    const bool writes = node->outputs[0]->variable;
    if (!writes && !node->inputs[0]->variable)
        return wn_tosa_malformed(parser, "neither of its tensors is a variable");
    node->signature.op = wn_tosa_op_named(writes ? "variable_write" : "variable_read");
    node->signature.types[0] = node->inputs[0]->info.dtype;
    return wn_tosa_sign(parser, node);
}

wn_status wn_tosa_complete_node(wn_tosa_parser *parser, wn_flat_table entry, wn_tosa_node *node) {
    WN_TRY(parser->old ? wn_tosa_upgrade(parser, entry, node) : read_attributes(parser, entry, node));
    WN_TRY(check_counts(parser, node));
    const wn_tosa_op *op = node->signature.op;
    if (op->role == WN_TOSA_IS_IDENTITY &&
        (node->inputs[0]->variable || node->outputs[0]->variable || op->rules[0].needs & WN_TOSA_VARIABLE))
        return sign_access(parser, node);
    const wn_tosa_attributes *attributes = &node->attributes;
    wn_tosa_features implied = 0;
    implied |= attributes->rounding == WN_TOSA_DOUBLE_ROUND ? WN_TOSA_DOUBLEROUND : 0;
    implied |= attributes->rounding == WN_TOSA_INEXACT_ROUND ? WN_TOSA_INEXACTROUND : 0;
    implied |= attributes->input_unsigned && strcmp(op->name, "cast") == 0 ? WN_TOSA_DRAFT : 0;
    WN_TRY(gather_types(parser, node, &implied));
    WN_TRY(wn_tosa_sign(parser, node));
    node->signature.needs |= implied;
    return WN_OK;
}
