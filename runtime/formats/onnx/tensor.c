#include "formats/onnx/tensor.h"

#include <string.h>

enum { DIMS = 1, TYPE = 2, FLOAT_DATA = 4, INT32_DATA = 5, INT64_DATA = 7, RAW_DATA = 9, DOUBLE_DATA = 10, PLACE = 14 };

static const struct {
    const char *name;
    wn_dtype dtype;
} types[] = {
    {"undefined"},      {"float", WN_F32}, {"uint8", WN_U8},   {"int8", WN_I8},   {"uint16"},   {"int16", WN_I16},
    {"int32", WN_I32},  {"int64", WN_I64}, {"string"},         {"bool", WN_BOOL}, {"float16"},  {"double", WN_F64},
    {"uint32"},         {"uint64"},        {"complex64"},      {"complex128"},    {"bfloat16"}, {"float8e4m3fn"},
    {"float8e4m3fnuz"}, {"float8e5m2"},    {"float8e5m2fnuz"}, {"uint4"},         {"int4"},     {"float4e2m1"},
};

wn_status wn_onnx_dtype(int64_t type, wn_dtype *dtype, wn_error *error) {
    if (type < 0 || type >= (int64_t)WN_COUNT(types))
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "element type %lld is not supported", (long long)type);
    *dtype = types[type].dtype;
    if (*dtype == WN_DTYPE_NONE)
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "the element type %s is not supported", types[type].name);
    return WN_OK;
}

static wn_status read_shape(wn_wire message, wn_onnx_tensor *tensor, wn_error *error) {
    wn_numbers dims = {message, DIMS, WN_WIRE_VARINT};
    for (uint64_t dim; wn_numbers_next(&dims, &dim);) {
        if (tensor->shape.rank == WN_MAX_RANK)
            return wn_fail(error, WN_ERROR_UNSUPPORTED, "it has more than %d dimensions", WN_MAX_RANK);
        tensor->shape.dims[tensor->shape.rank++] = (int64_t)dim;
    }
    const wn_operand operand = wn_dense(tensor->dtype, tensor->shape.rank, tensor->shape.dims);
    if (wn_operand_check(&operand, false, NULL) != WN_OK)
        return wn_fail(error, WN_ERROR_FORMAT, "its dimensions are negative or too large");
    tensor->bytes = wn_dense_bytes(&operand);
    return WN_OK;
}

static wn_status refuse_size(const wn_onnx_tensor *tensor, size_t bytes, wn_error *error) {
    return wn_fail(error, WN_ERROR_FORMAT, "its shape needs %zu bytes, but it holds %zu", tensor->bytes, bytes);
}

static wn_status read_numbers(wn_wire message, wn_pool *pool, wn_onnx_tensor *tensor, wn_error *error) {
    wn_numbers numbers = {message, tensor->dtype == WN_I64 ? INT64_DATA : INT32_DATA, WN_WIRE_VARINT};
    if (tensor->dtype == WN_F32)
        numbers = (wn_numbers){message, FLOAT_DATA, WN_WIRE_FIXED32};
    else if (tensor->dtype == WN_F64)
        numbers = (wn_numbers){message, DOUBLE_DATA, WN_WIRE_FIXED64};
    const wn_bytes packed = wn_wire_find(message, numbers.number).body.rest;
    if (numbers.type != WN_WIRE_VARINT && packed.size == tensor->bytes && wn_wire_count(message, numbers.number) == 1) {
        tensor->data = packed.data;
        return WN_OK;
    }
    const size_t size = wn_dtype_size(tensor->dtype), count = wn_numbers_count(numbers);
    if (count != tensor->bytes / size)
        return refuse_size(tensor, count * size, error);
    char *data = wn_pool_allocate(pool, count, size);
    if (!data)
        return wn_out_of_memory(error);
    uint64_t value = 0;
    for (size_t i = 0; i < count && wn_numbers_next(&numbers, &value); i++)
        memcpy(data + i * size, &value, size);
    tensor->data = data;
    tensor->home = WN_HOME_MODEL;
    return WN_OK;
}

wn_status wn_onnx_settle_bools(wn_onnx_tensor *tensor, wn_pool *pool, wn_error *error) {
    const unsigned char *bytes = tensor->data;
    size_t clean = 0;
    while (tensor->dtype == WN_BOOL && clean < tensor->bytes && bytes[clean] <= 1)
        clean++;
    if (tensor->dtype != WN_BOOL || clean == tensor->bytes)
        return WN_OK;
    unsigned char *copy = wn_pool_allocate(pool, tensor->bytes, 1);
    if (!copy)
        return wn_out_of_memory(error);
    for (size_t i = 0; i < tensor->bytes; i++)
        copy[i] = bytes[i] != 0;
    tensor->data = copy;
    tensor->home = WN_HOME_MODEL;
    return WN_OK;
}

wn_status wn_onnx_read_tensor(wn_wire message, wn_home home, wn_pool *pool, wn_onnx_tensor *tensor, wn_error *error) {
    *tensor = (wn_onnx_tensor){.home = home};
    WN_TRY(wn_onnx_dtype((int64_t)wn_wire_find(message, TYPE).value, &tensor->dtype, error));
    WN_TRY(read_shape(message, tensor, error));
    if (wn_wire_find(message, PLACE).value != 0)
        return WN_OK;
    const wn_field raw = wn_wire_find(message, RAW_DATA);
    if (raw.number == 0)
        WN_TRY(read_numbers(message, pool, tensor, error));
    else if (raw.body.rest.size == tensor->bytes)
        tensor->data = raw.body.rest.data;
    else
        return refuse_size(tensor, raw.body.rest.size, error);
    return wn_onnx_settle_bools(tensor, pool, error);
}
