/* A block's tensors: their declarations, their stored data, and finding them by name. */
#include <string.h>

#include "formats/tosa/parser.h"

enum { NAME, DIMS, DTYPE, DATA, VARIABLE, UNRANKED, VARIABLE_NAME, OFFSET, SIZE, SCALE_DTYPE };
enum { SHAPE_LENGTH = 1, SHAPE_DATA };

wn_status wn_tosa_spend(wn_tosa_parser *parser, uint64_t bytes) {
    if (bytes > parser->allowance)
        return wn_tosa_malformed(parser, "its parts repeat far beyond the size of the file; export it again");
    parser->allowance -= bytes;
    return WN_OK;
}

wn_status wn_tosa_allocate(wn_tosa_parser *parser, size_t count, size_t size, void *result) {
    WN_TRY(wn_tosa_spend(parser, (uint64_t)count * size));
    void *memory = wn_pool_allocate(&parser->model->pool, count, size);
    memcpy(result, &memory, sizeof memory);
    return memory ? WN_OK : wn_out_of_memory(parser->error);
}

wn_status wn_tosa_copy_text(wn_tosa_parser *parser, wn_bytes text, const char **result) {
    WN_TRY(wn_tosa_spend(parser, text.size));
    *result = text.size ? wn_pool_copy(&parser->model->pool, text.data, text.size) : "";
    return *result ? WN_OK : wn_out_of_memory(parser->error);
}

wn_dtype wn_tosa_dtype(const wn_tosa_parser *parser, uint64_t code) {
    static const wn_dtype dtypes[] = {WN_DTYPE_NONE, WN_BOOL, WN_I4,   WN_I8,  WN_I16,    WN_I32,   WN_I48,
                                      WN_F32,        WN_F16,  WN_BF16, WN_I64, WN_F8E4M3, WN_F8E5M2};
    if (parser->old)
        return wn_tosa_old_dtype(code);
    return code < WN_COUNT(dtypes) ? dtypes[code] : WN_DTYPE_NONE;
}

/* Stored data */

/* The bits that an element takes in the file. Version 0.80 kept each bf16 as an f32. */
static size_t stored_bits(const wn_tosa_parser *parser, wn_dtype dtype) {
    if (dtype == WN_I4 || dtype == WN_I48)
        return (size_t)wn_dtype_bits(dtype);
    return 8 * wn_dtype_size(parser->old && dtype == WN_BF16 ? WN_F32 : dtype);
}

static void unpack(wn_dtype dtype, const unsigned char *stored, int64_t count, void *data) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        if (dtype == WN_BF16) {
            wn_convert(WN_F32, stored, i, WN_BF16, data, i);
            continue;
        }
        if (dtype == WN_I48)
            for (int byte = 0; byte < 6; byte++)
                bits |= (uint64_t)stored[6 * i + byte] << 8 * byte;
        else
            bits = dtype == WN_I4 ? (uint64_t)stored[i / 2] >> i % 2 * 4 : stored[i];
        wn_store_int(dtype, data, i, (int64_t)bits);
    }
}

/* Data stays where it lies if it has the layout of an operand. Any byte may stand for a true bool. */
static wn_status read_weight(wn_tosa_parser *parser, const wn_tosa_tensor *tensor, wn_weight *weight) {
    const wn_tensor_info *info = &tensor->info;
    const int64_t count = info->shape.rank == WN_UNKNOWN ? -1 : wn_shape_elements(&info->shape);
    const size_t bits = stored_bits(parser, info->dtype), size = wn_dtype_size(info->dtype);
    if (count < 0)
        return wn_tosa_malformed(parser, "\"%s\" holds data, but has no fixed shape", info->name);
    *weight = (wn_weight){info->dtype, info->shape, NULL, WN_HOME_MODEL, ++parser->weight_count};
    if (tensor->data.size == 0 && (tensor->variable || count == 0))
        return WN_OK;
    if ((uint64_t)count > (uint64_t)tensor->data.size * 8 / bits)
        return wn_tosa_malformed(parser, "\"%s\" has %zu bytes of data, too few for its %lld elements of %s",
                                 info->name, tensor->data.size, (long long)count, wn_dtype_name(info->dtype));
    if (bits == 8 * size && info->dtype != WN_BOOL) {
        weight->data = tensor->data.data;
        weight->home = parser->model->mappings.count > 0 ? WN_HOME_FILE : WN_HOME_MODEL;
        return WN_OK;
    }
    void *data = NULL;
    WN_TRY(wn_tosa_allocate(parser, (size_t)count, size, &data));
    unpack(info->dtype, (const unsigned char *)tensor->data.data, count, data);
    weight->data = data;
    return WN_OK;
}

wn_status wn_tosa_make_constant(wn_tosa_parser *parser, wn_tosa_tensor *tensor) {
    if (tensor->variable || (tensor->value != WN_NO_VALUE && !tensor->constant))
        return wn_tosa_malformed(parser, "\"%s\" is both a constant and written", tensor->info.name);
    if (tensor->constant)
        return WN_OK;
    wn_weight weight;
    WN_TRY(read_weight(parser, tensor, &weight));
    tensor->constant = true;
    tensor->value = wn_script_weight(parser->script, &weight);
    return parser->script->status;
}

/* Declarations */

static wn_status read_shape(const wn_tosa_parser *parser, wn_flat_table entry, wn_tensor_info *info) {
    const wn_flat_vector dims = wn_flat_list(entry, DIMS, 4);
    if (dims.count > WN_MAX_RANK)
        return wn_fail(parser->error, WN_ERROR_UNSUPPORTED, "\"%s\" has %zu dimensions, but at most %d are supported",
                       info->name, dims.count, WN_MAX_RANK);
    info->shape.rank = wn_flat_uint(entry, UNRANKED, 1, 0) ? WN_UNKNOWN : (int)dims.count;
    for (int i = 0; i < info->shape.rank; i++)
        info->shape.dims[i] = wn_max(wn_flat_int_at(dims, (size_t)i), WN_UNKNOWN);
    return WN_OK;
}

static wn_status read_tensor(wn_tosa_parser *parser, wn_flat_table entry, wn_tosa_tensor *tensor) {
    const uint64_t code = wn_flat_uint(entry, DTYPE, 4, 0), offset = wn_flat_uint(entry, OFFSET, 8, 0);
    tensor->info.dtype = wn_tosa_dtype(parser, code);
    if (tensor->info.dtype == WN_DTYPE_NONE || wn_flat_uint(entry, SCALE_DTYPE, 4, 0) != 0)
        return wn_fail(
            parser->error, WN_ERROR_UNSUPPORTED,
            "\"%s\" has an element type (number %llu) or block scales that TOSA 1.0 lacks; export it for 1.0",
            tensor->info.name, (unsigned long long)code);
    tensor->variable = wn_flat_uint(entry, VARIABLE, 1, 0) != 0;
    /* Data that would not fit the 2 GB of a FlatBuffer lies after it. */
    tensor->data =
        offset > 1 ? wn_flat_range(&parser->file, offset, wn_flat_uint(entry, SIZE, 8, 0)) : wn_flat_bytes(entry, DATA);
    return read_shape(parser, entry, &tensor->info);
}

/* Replaces the tensor by the variable's first declaration, if it is not that. */
static wn_status declare_variable(wn_tosa_parser *parser, wn_flat_table entry, wn_tosa_tensor **tensor) {
    const wn_tensor_info *info = &(*tensor)->info;
    wn_tosa_tensor *first = wn_map_get(&parser->variables, info->name, strlen(info->name));
    if (first) {
        *tensor = first;
        return wn_tosa_check_declared(&first->info, info->dtype, &info->shape, parser->error);
    }
    wn_tosa_node *node = NULL;
    WN_TRY(wn_tosa_add_node(parser, wn_tosa_op_named("variable"), &node));
    WN_TRY(wn_tosa_copy_text(parser, wn_flat_bytes(entry, VARIABLE_NAME), &node->name));
    node->name = node->name[0] ? node->name : info->name;
    node->signature.types[0] = info->dtype;
    wn_weight initial;
    WN_TRY(wn_tosa_sign(parser, node));
    WN_TRY(read_weight(parser, *tensor, &initial));
    (*tensor)->value = wn_script_variable(parser->script, node->name, &initial);
    if (!wn_map_put(&parser->variables, info->name, strlen(info->name), *tensor))
        return wn_out_of_memory(parser->error);
    return parser->script->status;
}

static wn_status declare(wn_tosa_parser *parser, wn_tosa_scope *scope, wn_flat_table entry, bool is_shape) {
    wn_tosa_tensor *tensor = NULL;
    WN_TRY(wn_tosa_allocate(parser, 1, sizeof *tensor, &tensor));
    WN_TRY(wn_tosa_copy_text(parser, wn_flat_bytes(entry, NAME), &tensor->info.name));
    if (is_shape) {
        tensor->info.dtype = WN_I64;
        tensor->info.shape = (wn_shape){1, {(int64_t)wn_flat_uint(entry, SHAPE_LENGTH, 4, 0)}};
        tensor->data = wn_flat_bytes(entry, SHAPE_DATA);
    } else {
        WN_TRY(read_tensor(parser, entry, tensor));
    }
    if (tensor->variable)
        WN_TRY(declare_variable(parser, entry, &tensor));
    const char *name = tensor->info.name;
    if (wn_map_get(&scope->tensors, name, strlen(name)))
        return wn_tosa_malformed(parser, "two tensors of one block are named \"%s\"", name);
    return wn_map_put(&scope->tensors, name, strlen(name), tensor) ? WN_OK : wn_out_of_memory(parser->error);
}

wn_status wn_tosa_declare(wn_tosa_parser *parser, wn_tosa_scope *scope, wn_flat_table block) {
    const wn_flat_vector tensors = wn_flat_list(block, WN_TOSA_TENSORS, WN_FLAT_OFFSET);
    const wn_flat_vector shapes = wn_flat_list(block, WN_TOSA_SHAPES, WN_FLAT_OFFSET);
    for (size_t i = 0; i < tensors.count; i++)
        WN_TRY(declare(parser, scope, wn_flat_child_at(tensors, i), false));
    for (size_t i = 0; i < shapes.count; i++)
        WN_TRY(declare(parser, scope, wn_flat_child_at(shapes, i), true));
    return WN_OK;
}

/* Names */

/* A tensor with data is a constant even before its const node, which writers put anywhere. */
static wn_status find_to_read(wn_tosa_parser *parser, const wn_tosa_scope *scope, wn_bytes name,
                              wn_tosa_tensor **tensor) {
    for (; scope; scope = scope->outer) {
        *tensor = wn_map_get(&scope->tensors, name.data, name.size);
        if (*tensor && (*tensor)->value != WN_NO_VALUE)
            return WN_OK;
        if (*tensor && (*tensor)->data.size > 0)
            return wn_tosa_make_constant(parser, *tensor);
    }
    return wn_tosa_malformed(parser, "\"%.*s\" is read, but no earlier node gives it", (int)name.size, name.data);
}

static wn_status find_to_write(const wn_tosa_parser *parser, const wn_tosa_scope *scope, wn_bytes name,
                               wn_tosa_tensor **tensor) {
    *tensor = wn_map_get(&scope->tensors, name.data, name.size);
    *tensor = *tensor ? *tensor : wn_map_get(&parser->variables, name.data, name.size);
    return *tensor ? WN_OK : wn_tosa_malformed(parser, "\"%.*s\" is not declared", (int)name.size, name.data);
}

wn_status wn_tosa_find_all(wn_tosa_parser *parser, const wn_tosa_scope *scope, wn_flat_vector names, bool to_read,
                           wn_tosa_tensor ***tensors) {
    WN_TRY(wn_tosa_allocate(parser, names.count, sizeof **tensors, (void *)tensors));
    for (size_t i = 0; i < names.count; i++) {
        const wn_bytes name = wn_flat_bytes_at(names, i);
        if (name.size == 0)
            return wn_tosa_malformed(parser, "an operand has no name");
        WN_TRY(wn_tosa_spend(parser, name.size));
        WN_TRY(to_read ? find_to_read(parser, scope, name, &(*tensors)[i])
                       : find_to_write(parser, scope, name, &(*tensors)[i]));
    }
    return WN_OK;
}

static void print_tensor(wn_text *text, wn_dtype dtype, const wn_shape *shape) {
    wn_print(text, "%s", wn_dtype_name(dtype));
    if (shape->rank != WN_UNKNOWN)
        wn_print_shape(text, shape);
}

wn_status wn_tosa_check_declared(const wn_tensor_info *declared, wn_dtype dtype, const wn_shape *shape,
                                 wn_error *error) {
    const wn_shape *stated = &declared->shape;
    const bool ranked = stated->rank != WN_UNKNOWN && shape->rank != WN_UNKNOWN;
    bool same = declared->dtype == dtype && (!ranked || stated->rank == shape->rank);
    for (int i = 0; same && ranked && i < shape->rank; i++)
        same = stated->dims[i] == shape->dims[i] || stated->dims[i] == WN_UNKNOWN || shape->dims[i] == WN_UNKNOWN;
    if (same)
        return WN_OK;
    char both[512];
    wn_text text = wn_text_over(both, sizeof both);
    print_tensor(&text, declared->dtype, stated);
    wn_print(&text, ", but is given ");
    print_tensor(&text, dtype, shape);
    return wn_fail(error, WN_ERROR_FORMAT, "\"%s\" is declared as %s", declared->name, both);
}
