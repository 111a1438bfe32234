/* Problems that an application owns: looked up in a context's ops, and held in its allocator's memory. */
#include <string.h>

#include "dispatch/context.h"

typedef struct owned_problem {
    wn_problem problem;
    const wn_allocator *allocator;
} owned_problem;

static wn_status hand_over(const wn_context *context, const wn_problem *built, wn_problem **problem, wn_error *error) {
    owned_problem *owned = wn_allocate(&context->allocator, sizeof *owned);
    if (!owned)
        return wn_out_of_memory(error);
    *owned = (owned_problem){*built, &context->allocator};
    *problem = &owned->problem;
    return WN_OK;
}

void wn_problem_destroy(wn_problem *problem) {
    if (problem)
        wn_release(((owned_problem *)problem)->allocator, problem);
}

wn_status wn_problem_parse(const wn_context *context, const char *text, wn_problem **problem, wn_error *error) {
    if (problem)
        *problem = NULL;
    if (!context || !text || !problem)
        return wn_fail(error, WN_ERROR_ARGUMENT, "wn_problem_parse: the context, text or problem is NULL");
    wn_problem built;
    WN_TRY(wn_problem_scan(context->ops, context->op_count, text, &built, error));
    return hand_over(context, &built, problem, error);
}

/* The caller's structs may be smaller or larger than ours, so each one's size leads to the next. */
static wn_status read_next(const char **cursor, void *copy, size_t size, const char *name, wn_error *error) {
    WN_TRY(wn_read_sized(*cursor, copy, size, name, error));
    *cursor += *(const size_t *)copy;
    return WN_OK;
}

static wn_status read_inputs(const wn_problem_spec *spec, wn_problem *built, wn_error *error) {
    if (spec->input_count > (size_t)built->input_count)
        return wn_fail(error, WN_ERROR_ARGUMENT, "%s takes at most %d inputs", built->op->name, built->input_count);
    const char *cursor = (const char *)spec->inputs;
    for (size_t i = 0; i < spec->input_count; i++) {
        wn_operand_spec given;
        WN_TRY(read_next(&cursor, &given, sizeof given, "wn_operand_spec", error));
        if (given.flags & ~WN_OPERAND_CONSTANT)
            return wn_fail(error, WN_ERROR_UNSUPPORTED, "input %zu has a flag that Winnow %s lacks", i, wn_version());
        wn_operand *input = &built->inputs[i];
        *input = (wn_operand){.dtype = given.dtype, .constant = given.flags != 0, .shape = given.shape};
        if (given.shape.rank < 0 || given.shape.rank > WN_MAX_RANK)
            continue; /* finishing reports it */
        wn_make_dense(input);
        if (given.strides)
            memcpy(input->strides, given.strides, (size_t)given.shape.rank * sizeof *given.strides);
    }
    return WN_OK;
}

static wn_status read_attributes(const wn_problem_spec *spec, wn_problem *built, wn_error *error) {
    const char *cursor = (const char *)spec->attributes;
    for (size_t i = 0; i < spec->attribute_count; i++) {
        wn_attribute_spec given;
        WN_TRY(read_next(&cursor, &given, sizeof given, "wn_attribute_spec", error));
        if (!given.name || !!given.word + !!given.ints + !!given.floats != 1)
            return wn_fail(error, WN_ERROR_ARGUMENT, "attribute %zu needs a name, and one of word, ints and floats", i);
        WN_TRY(given.word   ? wn_problem_set_word(built, given.name, given.word, error)
               : given.ints ? wn_problem_set_ints(built, given.name, given.ints, given.count, error)
                            : wn_problem_set_floats(built, given.name, given.floats, given.count, error));
    }
    return WN_OK;
}

/* Strides can be set only once the shapes are known, so the problem is finished twice. */
static wn_status finish_outputs(const wn_problem_spec *spec, wn_problem *built, wn_error *error) {
    wn_output_spec given[WN_MAX_OUTPUTS] = {0};
    const char *cursor = (const char *)spec->outputs;
    for (size_t i = 0; i < spec->output_count && i < WN_MAX_OUTPUTS; i++) {
        WN_TRY(read_next(&cursor, &given[i], sizeof given[i], "wn_output_spec", error));
        built->outputs[i].dtype = given[i].dtype;
    }
    WN_TRY(wn_problem_finish(built, error));
    if (spec->output_count > (size_t)built->output_count)
        return wn_fail(error, WN_ERROR_ARGUMENT, "%s has no output %d here", built->op->name, built->output_count);
    for (int i = 0; i < built->output_count; i++)
        if (given[i].strides)
            memcpy(built->outputs[i].strides, given[i].strides, (size_t)built->outputs[i].shape.rank * sizeof(int64_t));
    return wn_problem_finish(built, error);
}

wn_status wn_problem_create(const wn_context *context, const wn_problem_spec *spec, wn_problem **problem,
                            wn_error *error) {
    if (problem)
        *problem = NULL;
    if (!context || !problem)
        return wn_fail(error, WN_ERROR_ARGUMENT, "wn_problem_create: the context or problem is NULL");
    wn_problem_spec given;
    WN_TRY(wn_read_sized(spec, &given, sizeof given, "wn_problem_spec", error));
    const wn_op *op = given.op ? wn_context_op(context, given.op) : NULL;
    if (!op)
        return wn_fail(error, WN_ERROR_UNSUPPORTED, "there is no op \"%s\"", given.op ? given.op : "");

    wn_problem built;
    wn_problem_start(&built, op);
    WN_TRY(read_inputs(&given, &built, error));
    WN_TRY(read_attributes(&given, &built, error));
    WN_TRY(finish_outputs(&given, &built, error));
    return hand_over(context, &built, problem, error);
}
