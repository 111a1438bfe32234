/* A plug-in with a variant of a built-in op, and an op of its own. Build it with: cc -O2 -shared -fPIC plugin.c */
#include <winnow/plugin.h>

/* A step does the units from begin up to end. Here a unit is an element. */
static wn_status rectify(const wn_work *work, int64_t begin, int64_t end) {
    const float *x = work->buffers[0];
    for (int64_t i = begin; i < end; i++)
        ((float *)work->buffers[1])[i] = x[i] < 0 ? 0 : x[i];
    return WN_OK;
}

static wn_status cube(const wn_work *work, int64_t begin, int64_t end) {
    const float *x = work->buffers[0];
    for (int64_t i = begin; i < end; i++)
        ((float *)work->buffers[1])[i] = x[i] * x[i] * x[i];
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const wn_step step = {.run = strcmp(problem->op->name, "x_cube") == 0 ? cube : rectify,
                          .units = wn_elements(problem->outputs),
                          .buffers = {wn_input(plan, 0), wn_output(plan, 0)},
                          .cycles = (double)wn_elements(problem->outputs)};
    return problem->outputs->dtype == WN_F32 ? wn_add_step(plan, &step) : wn_decline(plan, "gives only f32");
}

/* The new op says what it gives, and makes the inputs that its variants are checked and timed on. */
static wn_status infer(wn_problem *problem, wn_error *error) {
    (void)error;
    problem->outputs[0] = wn_dense(WN_F32, problem->inputs->shape.rank, problem->inputs->shape.dims);
    return WN_OK;
}

static void make_input(const wn_problem *problem, int input, wn_round round, wn_random *random, void *data) {
    for (int64_t i = 0; i < wn_elements(&problem->inputs[input]); i++)
        ((float *)data)[i] = (float)wn_random_float(random, -2, 2) * (round == WN_ROUND_EXTREME ? 1e13F : 1);
}

static const wn_op op = {sizeof op, "x_cube", {{"x", WN_DTYPES_F32}}, .infer = infer, .make_input = make_input};
static const wn_op *const ops[] = {&op};

static const wn_variant *const variants[] = {
    &(const wn_variant){sizeof(wn_variant), "example.relu", "relu", .dtypes = WN_DTYPES_F32, .prepare = prepare},
    &(const wn_variant){sizeof(wn_variant), "example.cube", "x_cube", .reference = true, .prepare = prepare},
};

static const wn_catalog catalog = {sizeof catalog, WN_LIST(ops), WN_LIST(variants)};

WN_PLUGIN(catalog)
