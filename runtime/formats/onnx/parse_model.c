/* ModelProto and GraphProto: the opset, the initializers, the inputs and the outputs. */
#include "formats/onnx/parser.h"

enum { MODEL_GRAPH = 7, MODEL_OPSET = 8 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, GRAPH_SPARSE_INITIALIZER = 15 };
enum { INFO_NAME = 1, INFO_TYPE = 2, TYPE_TENSOR = 1, TENSOR_TYPE = 1, TENSOR_SHAPE = 2 };
enum { SHAPE_DIM = 1, DIM_VALUE = 1, DIM_NAME = 2 };

wn_status wn_onnx_value_named(wn_onnx_parser *parser, wn_bytes name, wn_onnx_value **value) {
    *value = wn_map_get(&parser->values, name.data, name.size);
    if (*value || name.size == 0)
        return WN_OK;
    wn_onnx_value *added = wn_pool_allocate(&parser->model->pool, 1, sizeof *added);
    const char *text = wn_pool_copy(&parser->model->pool, name.data, name.size);
    if (!added || !text || !wn_map_put(&parser->values, text, name.size, added))
        return wn_out_of_memory(parser->error);
    *added = (wn_onnx_value){text, parser->onnx->value_count++};
    *value = added;
    return WN_OK;
}

wn_status wn_onnx_define(wn_onnx_parser *parser, wn_bytes name, wn_onnx_value **value) {
    WN_TRY(wn_onnx_value_named(parser, name, value));
    if (*value && (*value)->defined)
        return wn_fail(parser->error, WN_ERROR_FORMAT, "\"%s\" is defined twice", (*value)->name);
    if (*value)
        (*value)->defined = true;
    return WN_OK;
}

static wn_status parse_initializer(wn_onnx_parser *parser, wn_wire message) {
    wn_onnx_value *value = NULL;
    WN_TRY(wn_onnx_define(parser, wn_wire_find(message, WN_ONNX_TENSOR_NAME).body.rest, &value));
    const wn_status status = value ? wn_onnx_parse_tensor(parser, message, &value->tensor) : WN_OK;
    if (status != WN_OK)
        wn_error_prefix(parser->error, "initializer \"%s\"", value->name);
    return status;
}

static wn_status parse_dims(wn_onnx_parser *parser, wn_wire shape, wn_tensor_info *info) {
    info->shape.rank = 0;
    for (wn_field field; wn_wire_next(&shape, &field);) {
        if (field.number != SHAPE_DIM)
            continue;
        if (info->shape.rank == WN_MAX_RANK)
            return wn_fail(parser->error, WN_ERROR_UNSUPPORTED, "it has more than %d dimensions", WN_MAX_RANK);
        const int axis = info->shape.rank++;
        const wn_field size = wn_wire_find(field.body, DIM_VALUE);
        const wn_bytes name = wn_wire_find(field.body, DIM_NAME).body.rest;
        info->shape.dims[axis] = size.number != 0 && size.value <= INT64_MAX ? (int64_t)size.value : WN_UNKNOWN;
        if (size.number != 0 || name.size == 0 || wn_is_word(name.data, name.size, "?"))
            continue;
        if (!(info->dim_names[axis] = wn_pool_copy(&parser->model->pool, name.data, name.size)))
            return wn_out_of_memory(parser->error);
    }
    return WN_OK;
}

/* An output may leave its type to the node that makes it. */
static wn_status parse_type(wn_onnx_parser *parser, wn_wire type, bool required, wn_tensor_info *info) {
    info->shape.rank = WN_UNKNOWN;
    const wn_field tensor = wn_wire_find(type, TYPE_TENSOR);
    if (tensor.number == 0 && (required || type.rest.size > 0))
        return wn_fail(parser->error, WN_ERROR_UNSUPPORTED, "it is no tensor, and only tensors are supported");
    const int64_t element_type = (int64_t)wn_wire_find(tensor.body, TENSOR_TYPE).value;
    if (required || element_type != 0)
        WN_TRY(wn_onnx_dtype(element_type, &info->dtype, parser->error));
    const wn_field shape = wn_wire_find(tensor.body, TENSOR_SHAPE);
    return shape.number != 0 ? parse_dims(parser, shape.body, info) : WN_OK;
}

static wn_status parse_info(wn_onnx_parser *parser, wn_wire message, bool input, wn_onnx_value **value,
                            wn_tensor_info *info) {
    const char *role = input ? "input" : "output";
    const wn_bytes name = wn_wire_find(message, INFO_NAME).body.rest;
    WN_TRY(input ? wn_onnx_define(parser, name, value) : wn_onnx_value_named(parser, name, value));
    if (!*value || !(*value)->defined)
        return wn_fail(parser->error, WN_ERROR_FORMAT, "nothing defines the %s \"%.*s\"", role, WN_ONNX_NAME(name));
    (*value)->used = true;
    info->name = (*value)->name;
    const wn_status status = parse_type(parser, wn_wire_find(message, INFO_TYPE).body, input, info);
    if (status != WN_OK)
        wn_error_prefix(parser->error, "%s \"%s\"", role, info->name);
    return status;
}

/* Older files list their initializers as inputs too. */
static bool is_initializer(const wn_onnx_parser *parser, wn_wire info) {
    const wn_bytes name = wn_wire_find(info, INFO_NAME).body.rest;
    const wn_onnx_value *value = wn_map_get(&parser->values, name.data, name.size);
    return value && value->tensor;
}

static wn_status parse_infos(wn_onnx_parser *parser, wn_wire graph, uint64_t number, wn_onnx_value ***values,
                             wn_tensor_info **infos, size_t *count) {
    const size_t room = wn_wire_count(graph, number);
    *values = wn_pool_allocate(&parser->model->pool, room, sizeof **values);
    *infos = wn_pool_allocate(&parser->model->pool, room, sizeof **infos);
    if (!*values || !*infos)
        return wn_out_of_memory(parser->error);
    const bool input = number == GRAPH_INPUT;
    for (wn_field field; wn_wire_next(&graph, &field);) {
        if (field.number != number || (input && is_initializer(parser, field.body)))
            continue;
        WN_TRY(parse_info(parser, field.body, input, &(*values)[*count], &(*infos)[*count]));
        ++*count;
    }
    return WN_OK;
}

static wn_status parse_graph(wn_onnx_parser *parser, wn_wire graph) {
    wn_model *model = parser->model;
    wn_onnx *onnx = parser->onnx;
    wn_wire fields = graph;
    for (wn_field field; wn_wire_next(&fields, &field);) {
        if (field.number == GRAPH_INITIALIZER)
            WN_TRY(parse_initializer(parser, field.body));
        if (field.number == GRAPH_SPARSE_INITIALIZER)
            return wn_fail(parser->error, WN_ERROR_UNSUPPORTED, "sparse initializers are not supported");
    }
    WN_TRY(parse_infos(parser, graph, GRAPH_INPUT, &onnx->inputs, &model->inputs, &model->input_count));
    WN_TRY(wn_onnx_parse_nodes(parser, graph));
    WN_TRY(parse_infos(parser, graph, GRAPH_OUTPUT, &onnx->outputs, &model->outputs, &model->output_count));
    return model->output_count > 0 ? WN_OK : wn_fail(parser->error, WN_ERROR_FORMAT, "the model has no outputs");
}

static uint64_t find_opset(wn_wire message) {
    uint64_t version = 0;
    for (wn_field field; wn_wire_next(&message, &field);)
        if (field.number == MODEL_OPSET && wn_onnx_is_own_domain(wn_wire_find(field.body, OPSET_DOMAIN).body.rest))
            version = wn_wire_find(field.body, OPSET_VERSION).value;
    return version;
}

static wn_status parse_model(wn_onnx_parser *parser, wn_wire message) {
    const wn_field graph = wn_wire_find(message, MODEL_GRAPH);
    if (graph.number == 0)
        return wn_fail(parser->error, WN_ERROR_FORMAT, "it holds no graph, so it is truncated or no ONNX model");
    WN_TRY(wn_onnx_check_ops(parser, graph.body));
    const uint64_t opset = find_opset(message);
    if (opset == 0)
        return wn_fail(parser->error, WN_ERROR_FORMAT, "it names no opset, so it is truncated or no ONNX model");
    if (opset < WN_ONNX_OLDEST_OPSET || opset > WN_ONNX_NEWEST_OPSET)
        return wn_fail(parser->error, WN_ERROR_UNSUPPORTED,
                       "opset %llu is not supported; export or convert the model to one from %d to %d",
                       (unsigned long long)opset, WN_ONNX_OLDEST_OPSET, WN_ONNX_NEWEST_OPSET);
    parser->onnx->opset = (int)opset;
    return parse_graph(parser, graph.body);
}

wn_status wn_onnx_open(wn_model *model, wn_bytes bytes, const char *path, wn_error *error) {
    const wn_allocator *allocator = &model->context->allocator;
    wn_onnx *onnx = wn_pool_allocate(&model->pool, 1, sizeof *onnx);
    if (!onnx)
        return wn_out_of_memory(error);
    model->parsed = onnx;
    model->import = wn_onnx_import;
    wn_onnx_parser parser = {model, onnx, path, error, {.allocator = allocator}, {.allocator = allocator}};
    wn_damage damage = WN_INTACT;
    const wn_status status = parse_model(&parser, (wn_wire){bytes, &damage});
    wn_map_release(&parser.values);
    wn_map_release(&parser.files);

    /* Damage ends every reader early, so it is the cause of whatever else went wrong. Models begin with field 1. */
    if (damage != WN_INTACT && bytes.data[0] != '\x08')
        return wn_fail(error, WN_ERROR_FORMAT, "it is no ONNX model");
    if (damage == WN_CUT_SHORT)
        return wn_fail(error, WN_ERROR_FORMAT,
                       "the model is truncated or damaged (%zu bytes); fetch or export it again", bytes.size);
    if (damage == WN_MALFORMED)
        return wn_fail(error, WN_ERROR_FORMAT, "the model is damaged; fetch or export it again");
    return status;
}
