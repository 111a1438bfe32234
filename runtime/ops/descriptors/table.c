/* Any function of one small integer, as a table. */
#include "ops/quantize.h"
#include "ops/testing.h"

#define TABLE_DTYPES (WN_DTYPES_BYTE | WN_DTYPE_BIT(WN_I16))

static int64_t entries_for(wn_dtype dtype) {
    return dtype == WN_I16 ? 513 : 256;
}

static wn_status infer_table(wn_problem *problem, wn_error *error) {
    const wn_operand *x = &problem->inputs[0], *table = &problem->inputs[1];
    const bool wide = x->dtype == WN_I16;
    if (wide != (table->dtype == WN_I16) || !wn_same_shape(&table->shape, &(wn_shape){1, {entries_for(x->dtype)}}))
        return wn_fail(error, WN_ERROR_ARGUMENT, "an x of %s needs the table %s", wn_dtype_name(x->dtype),
                       wide ? "i16[513]" : "i8[256] or u8[256]");
    problem->outputs[0] = wn_dense(wide ? WN_I32 : table->dtype, x->shape.rank, x->shape.dims);
    return WN_OK;
}

static void simplify_table(wn_problem *problem) {
    wn_merge_dims((wn_operand *[]){&problem->outputs[0], &problem->inputs[0]}, 2, 0);
}

static void table_cost(const wn_problem *problem, wn_cost *cost) {
    cost->operations = (double)wn_elements(&problem->outputs[0]);
}

static void table_problem(wn_problem *problem, wn_dtype dtype, wn_random *random) {
    const wn_dtype entries = dtype == WN_I16 ? WN_I16 : wn_one_in(random, 2) ? WN_I8 : WN_U8;
    problem->inputs[0] = wn_random_operand(random, dtype, 0, 3, 400);
    problem->inputs[1] = wn_dense(entries, 1, &(int64_t){entries_for(dtype)});
}

WN_OP(table, .inputs = {{"x", TABLE_DTYPES, .in_place = true}, {"table", TABLE_DTYPES}}, .infer = infer_table,
      .simplify = simplify_table, .cost = table_cost, .make_input = wn_code_input, .make_problem = table_problem);
