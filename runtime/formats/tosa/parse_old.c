/* The schema of TOSA 0.80. It numbers ops and dtypes in another way, shares tables of attributes between ops, and keeps
 * in them what 1.0 has as constant inputs. */
#include <string.h>

#include "formats/tosa/parser.h"

/* A field that becomes the next input. */
typedef struct old_input {
    int field;
    size_t width; /* of the elements of a vector, or 0 for one i32 */
    int dtype;    /* or one of the following */
} old_input;

enum { LIKE_FIRST = WN_DTYPE_COUNT, LIKE_SECOND, LIKE_OUTPUT, MULTIPLIER };

#define MOST_INPUTS 4

typedef struct old_table {
    const char *ops; /* each with a space on both sides */
    wn_tosa_field fields[WN_TOSA_MAX_FIELDS];
    old_input inputs[MOST_INPUTS];
    wn_status (*finish)(wn_tosa_parser *parser, wn_flat_table table, wn_tosa_node *node);
} old_table;

wn_dtype wn_tosa_old_dtype(uint64_t code) {
    static const wn_dtype dtypes[] = {WN_DTYPE_NONE, WN_BOOL, WN_U8,  WN_I4,  WN_I8,  WN_I16,
                                      WN_I32,        WN_I48,  WN_F32, WN_U16, WN_F16, WN_BF16};
    return code < WN_COUNT(dtypes) ? dtypes[code] : WN_DTYPE_NONE;
}

const wn_tosa_op *wn_tosa_old_op(uint64_t code) {
    // clang-format off
    static const char *const names[] = {
        "", "argmax", "avg_pool2d", "conv2d", "conv3d", "depthwise_conv2d", "fully_connected", "matmul", "max_pool2d",
        "transpose_conv2d", "clamp", "", "sigmoid", "tanh", "add", "arithmetic_right_shift", "bitwise_and", "bitwise_or",
        "bitwise_xor", "intdiv", "logical_and", "logical_left_shift", "logical_right_shift", "logical_or", "logical_xor",
        "maximum", "minimum", "mul", "pow", "sub", "table", "abs", "bitwise_not", "ceil", "clz", "exp", "floor", "log",
        "logical_not", "negate", "reciprocal", "rsqrt", "select", "equal", "greater", "greater_equal", "reduce_any",
        "reduce_all", "reduce_max", "reduce_min", "reduce_product", "reduce_sum", "concat", "pad", "reshape", "reverse",
        "slice", "tile", "transpose", "gather", "scatter", "resize", "cast", "rescale", "const", "identity", "custom",
        "cond_if", "while_loop", "fft2d", "rfft2d", "erf",
    };
    // clang-format on
    return code < WN_COUNT(names) ? wn_tosa_op_named(names[code]) : NULL;
}

/* Appends a constant vector to a node's inputs, for which there is room. The caller fills in its data. */
static wn_status add_input(wn_tosa_parser *parser, wn_tosa_node *node, wn_dtype dtype, size_t count, void **data) {
    wn_tosa_tensor *tensor = NULL;
    WN_TRY(wn_tosa_allocate(parser, 1, sizeof *tensor, &tensor));
    WN_TRY(wn_tosa_allocate(parser, count, wn_dtype_size(dtype), (void *)data));
    const wn_weight weight = {dtype, {1, {(int64_t)count}}, *data, WN_HOME_MODEL, ++parser->weight_count};
    *tensor = (wn_tosa_tensor){{"attribute", dtype, weight.shape}, .constant = true};
    tensor->value = wn_script_weight(parser->script, &weight);
    node->inputs[node->input_count++] = tensor;
    return parser->script->status;
}

static wn_status convert_field(wn_tosa_parser *parser, wn_flat_table table, const old_input *input,
                               wn_tosa_node *node) {
    const wn_dtype others[] = {node->inputs[0]->info.dtype, node->inputs[node->input_count > 1]->info.dtype,
                               node->outputs[0]->info.dtype, node->attributes.scale32 ? WN_I32 : WN_I16};
    const wn_dtype dtype = input->dtype < LIKE_FIRST ? (wn_dtype)input->dtype : others[input->dtype - LIKE_FIRST];
    const wn_flat_vector list =
        input->width ? wn_flat_list(table, input->field, input->width) : (wn_flat_vector){.count = 1};
    void *data = NULL;
    WN_TRY(add_input(parser, node, dtype, list.count, &data));
    for (size_t i = 0; i < list.count; i++)
        wn_store_int(dtype, data, (int64_t)i,
                     input->width ? wn_flat_int_at(list, i) : wn_flat_int(table, input->field, 4, 0));
    return WN_OK;
}

/* A value has one field for integers, and another with the bytes of an f32. */
static double number(wn_flat_table table, int int_field, int float_field, wn_dtype dtype) {
    const wn_bytes bytes = wn_flat_bytes(table, float_field);
    if (!wn_dtype_is_float(dtype))
        return (double)wn_flat_int(table, int_field, 4, 0);
    return bytes.size < sizeof(float) ? 0 : wn_round_to(dtype, wn_load_float(WN_F32, bytes.data, 0));
}

static wn_status finish_pad(wn_tosa_parser *parser, wn_flat_table table, wn_tosa_node *node) {
    const wn_dtype dtype = node->inputs[0]->info.dtype;
    void *data = NULL;
    WN_TRY(add_input(parser, node, dtype, 1, &data));
    wn_store_float(dtype, data, 0, number(table, 1, 2, dtype));
    return WN_OK;
}

static wn_status finish_clamp(wn_tosa_parser *parser, wn_flat_table table, wn_tosa_node *node) {
    (void)parser;
    node->attributes.min = number(table, 0, 2, node->inputs[0]->info.dtype);
    node->attributes.max = number(table, 1, 3, node->inputs[0]->info.dtype);
    return WN_OK;
}

/* No accumulator is named, so it is the one that every signature of these dtypes has. */
static wn_status finish_product(wn_tosa_parser *parser, wn_flat_table table, wn_tosa_node *node) {
    (void)parser, (void)table;
    const wn_dtype dtype = node->outputs[0]->info.dtype;
    node->attributes.accumulator = wn_dtype_is_float(dtype) ? WN_F32 : dtype;
    return WN_OK;
}

static wn_status finish_rescale(wn_tosa_parser *parser, wn_flat_table table, wn_tosa_node *node) {
    (void)parser;
    wn_tosa_attributes *a = &node->attributes;
    a->rounding = wn_flat_uint(table, 5, 1, 0) ? WN_TOSA_DOUBLE_ROUND : WN_TOSA_SINGLE_ROUND;
    a->per_channel = wn_flat_uint(table, 6, 1, 0) != 0;
    a->input_unsigned = wn_flat_uint(table, 7, 1, 0) || wn_dtype_is_unsigned(node->inputs[0]->info.dtype);
    a->output_unsigned = wn_flat_uint(table, 8, 1, 0) || wn_dtype_is_unsigned(node->outputs[0]->info.dtype);
    return WN_OK;
}

#define LIST(member) WN_TOSA_FIELD(INTS, member)
#define BYTES(member) WN_TOSA_FIELD(BYTES, member)

// clang-format off
static const old_table tables[] = {
    {" max_pool2d ", {LIST(pad), LIST(kernel), LIST(stride)}},
    {" avg_pool2d ", {LIST(pad), LIST(kernel), LIST(stride), [5] = WN_TOSA_FIELD(DTYPE, accumulator)},
     {{3, 0, LIKE_FIRST}, {4, 0, LIKE_OUTPUT}}},
    {" conv2d conv3d depthwise_conv2d ", {LIST(pad), LIST(stride), LIST(dilation)},
     {{3, 0, LIKE_FIRST}, {4, 0, LIKE_SECOND}}, finish_product},
    {" transpose_conv2d ", {LIST(pad), LIST(stride)}, {{3, 0, LIKE_FIRST}, {4, 0, LIKE_SECOND}}, finish_product},
    {" fully_connected matmul ", .inputs = {{0, 0, LIKE_FIRST}, {1, 0, LIKE_SECOND}}, finish_product},
    {" argmax concat reverse reduce_all reduce_any reduce_max reduce_min reduce_product reduce_sum ",
     {WN_TOSA_FIELD(INT, axis)}},
    {" pad ", .inputs = {{0, 4, WN_I64}}, finish_pad},
    {" reshape tile ", .inputs = {{0, 4, WN_I64}}},
    {" slice ", .inputs = {{0, 4, WN_I64}, {1, 4, WN_I64}}},
    {" transpose ", {LIST(perms)}},
    {" resize ", {[3] = WN_TOSA_FIELD(INT, mode)}, {{0, 2, WN_I64}, {1, 2, WN_I64}, {2, 2, WN_I64}}},
    {" clamp ", .finish = finish_clamp},
    {" rescale ", {[4] = WN_TOSA_FIELD(FLAG, scale32)},
     {{2, 4, MULTIPLIER}, {3, 4, WN_I8}, {0, 0, LIKE_FIRST}, {1, 0, LIKE_OUTPUT}}, finish_rescale},
    {" mul ", .inputs = {{0, 0, WN_I8}}},
    {" arithmetic_right_shift ", {WN_TOSA_FIELD(FLAG, round)}},
    {" table ", .inputs = {{0, 2, LIKE_FIRST}}},
    {" negate ", .inputs = {{0, 0, LIKE_FIRST}, {1, 0, LIKE_OUTPUT}}},
    {" fft2d ", {WN_TOSA_FIELD(FLAG, inverse)}},
    {" cond_if while_loop ", {BYTES(graphs[0]), BYTES(graphs[1])}},
    {" custom ", {BYTES(name), BYTES(domain), BYTES(implementation)}},
};
// clang-format on

static const old_table *table_of(const wn_tosa_op *op) {
    char word[32];
    wn_text text = wn_text_over(word, sizeof word);
    wn_print(&text, " %s ", op->name);
    for (size_t i = 0; i < WN_COUNT(tables); i++)
        if (strstr(tables[i].ops, word))
            return &tables[i];
    return NULL;
}

wn_status wn_tosa_upgrade(wn_tosa_parser *parser, wn_flat_table entry, wn_tosa_node *node) {
    const wn_flat_table table = wn_flat_child(entry, WN_TOSA_ATTRIBUTES);
    const old_table *layout = table_of(node->signature.op);
    if (!layout)
        return WN_OK;
    WN_TRY(wn_tosa_read_fields(parser, table, layout->fields, node));
    if (node->input_count == 0 || node->output_count == 0)
        return WN_OK;
    wn_tosa_tensor **given = node->inputs;
    WN_TRY(wn_tosa_allocate(parser, node->input_count + MOST_INPUTS, sizeof *given, (void *)&node->inputs));
    memcpy((void *)node->inputs, (const void *)given, node->input_count * sizeof *given);
    for (int i = 0; i < MOST_INPUTS && layout->inputs[i].dtype != WN_DTYPE_NONE; i++)
        WN_TRY(convert_field(parser, table, &layout->inputs[i], node));
    return layout->finish ? layout->finish(parser, table, node) : WN_OK;
}
