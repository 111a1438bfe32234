/* How far the results of two programs may differ. */
#include <stdlib.h>

#include <criterion/criterion.h>

#include "tests/graph/onnx_writer.h"
#include "tuner/measure/agreement.h"
#include "tuner/measure/instance.h"

enum { FLOAT = 1, FLOAT16 = 10 };

/* A matmul whose result passes through a dtype, and is then scaled. */
static message network(int through, float scale) {
    message g = {0};
    add_input(&g, "x", SHAPE(9, 16));
    add_weight(&g, "w", SHAPE(16, 16), NULL);
    add_weight(&g, "scale", SHAPE(1), &scale);
    add_node(&g, "MatMul x w -> a");
    add_node(&g, "Cast a -> b to:%d", through);
    add_node(&g, "Cast b -> c to:%d", FLOAT);
    add_node(&g, "Mul c scale -> y");
    add_output(&g, "y");
    return finish_model(g);
}

static bool match_under(wn_numerics numerics, int through, float scale) {
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    options.threads = 1;
    wn_context *context;
    wn_error error;
    cr_assert_eq(wn_context_create(&options, &context, &error), WN_OK);
    const message files[] = {network(through, 1), network(through, scale)};
    wn_model *models[2];
    wn_instance instances[2];
    for (int i = 0; i < 2; i++) {
        cr_assert_eq(wn_model_open_bytes(context, files[i].data, files[i].size, &models[i], &error), WN_OK);
        cr_assert_eq(wn_instance_start(&instances[i], &context->allocator, models[i], NULL, &(wn_tensor){0}, &error),
                     WN_OK, "%s", error.message);
    }
    const wn_agreement agreement = wn_compare_results(instances[0].program, instances[1].program, 1, numerics);
    for (int i = 0; i < 2; i++) {
        wn_instance_release(&instances[i]);
        wn_model_close(models[i]);
        free(files[i].data);
    }
    wn_context_destroy(context);
    return agreement.match;
}

static bool match(int through, float scale) {
    return match_under(WN_NUMERICS_STANDARD, through, scale);
}

Test(agreement, the_bound_follows_the_numerics) {
    cr_assert(match_under(WN_NUMERICS_REPRODUCIBLE, FLOAT, 1));
    cr_assert_not(match_under(WN_NUMERICS_REPRODUCIBLE, FLOAT, 1.0000002F));
    cr_assert(match_under(WN_NUMERICS_FAST, FLOAT, 1.02F));
    cr_assert_not(match_under(WN_NUMERICS_FAST, FLOAT, 1.1F));
}

Test(agreement, the_bound_follows_the_coarsest_dtype_on_the_way) {
    cr_assert(match(FLOAT, 1.0005F));
    cr_assert_not(match(FLOAT, 1.002F));
    cr_assert(match(FLOAT16, 1.002F));
    cr_assert_not(match(FLOAT16, 1.013F));
}
