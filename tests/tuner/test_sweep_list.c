/* What a sweep would race. Nothing is run. */
#include <criterion/criterion.h>
#include <string.h>

#include "tuner/search/sweep/sweep_list.h"

static wn_context *context;
static wn_pool pool;
static wn_sweep_list list;
static wn_error error;

static void start(void) {
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    options.threads = 1;
    cr_assert_eq(wn_context_create(&options, &context, &error), WN_OK, "%s", error.message);
    pool.allocator = &context->allocator;
    cr_assert_eq(wn_list_sweep(context, &pool, &list, &error), WN_OK, "%s", error.message);
}

static void finish(void) {
    wn_pool_release(&pool);
    wn_context_destroy(context);
}

TestSuite(sweep_list, .init = start, .fini = finish);

static void read_problem(const wn_sweep_item *item, char *text, wn_problem *problem) {
    cr_assert(wn_sweep_text(item, text), "no problem for %s in %s", item->topic->op->name,
              wn_dtype_name(item->topic->dtype));
    cr_assert_eq(wn_problem_scan(context->ops, context->op_count, text, problem, &error), WN_OK, "%s: %s", text,
                 error.message);
}

Test(sweep_list, every_problem_is_valid_and_of_its_topic_and_of_bounded_size) {
    for (const wn_sweep_item *item = list.items; item < list.items + list.count; item++) {
        char text[WN_PROBLEM_TEXT_SIZE];
        wn_problem problem;
        read_problem(item, text, &problem);
        size_t bytes = wn_dense_bytes(&problem.outputs[0]);
        for (int i = 0; i < problem.input_count; i++)
            bytes += wn_dense_bytes(&problem.inputs[i]);
        if (problem.op != item->topic->op || wn_problem_dtype(&problem) != item->topic->dtype)
            cr_assert_fail("%s is not %s", text, wn_dtype_name(item->topic->dtype));
        if (wn_problem_cost(&problem).operations > 1e9 || bytes > (size_t)64 << 20)
            cr_assert_fail("%s is too large", text);
    }
}

Test(sweep_list, every_op_has_a_problem_in_each_of_its_dtypes_before_the_layers_are_far_along) {
    wn_dtype_set *seen = wn_pool_allocate(&pool, context->op_count, sizeof *seen);
    int furthest = 0;
    for (const wn_sweep_item *item = list.items; item < list.items + list.count && furthest < 100; item++) {
        furthest = (int)wn_max(furthest, item->number);
        for (size_t i = 0; i < context->op_count; i++)
            seen[i] |= context->ops[i] == item->topic->op ? WN_DTYPE_BIT(item->topic->dtype) : 0;
    }
    for (size_t i = 0; i < context->op_count; i++)
        cr_assert_eq(seen[i], wn_op_dtypes(context->ops[i]), "%s", context->ops[i]->name);
}

Test(sweep_list, every_layer_names_an_op_and_dtypes_that_it_takes) {
    for (const wn_layer *layer = wn_layers; layer < wn_layers + wn_layer_count; layer++) {
        const wn_op *op = wn_context_op(context, layer->op);
        cr_assert(op && (layer->dtypes & ~wn_op_dtypes(op)) == 0, "%s", layer->op);
    }
}

Test(sweep_list, it_starts_with_the_layers_on_which_models_spend_their_time) {
    int convolutions = 0, products = 0, streamed = 0;
    for (const wn_sweep_item *item = list.items; item < list.items + 50; item++) {
        convolutions += item->topic->op == wn_context_op(context, "conv2d");
        products += item->topic->op == wn_context_op(context, "matmul");
        streamed += item->topic->streamed;
    }
    cr_assert(convolutions >= 16 && products >= 8 && streamed >= 8, "%d %d %d", convolutions, products, streamed);
}

Test(sweep_list, it_is_the_same_each_time) {
    wn_sweep_list again;
    cr_assert_eq(wn_list_sweep(context, &pool, &again, &error), WN_OK);
    cr_assert_eq(again.count, list.count);
    for (size_t i = 0; i < list.count; i += 97) {
        char first[WN_PROBLEM_TEXT_SIZE], second[WN_PROBLEM_TEXT_SIZE];
        cr_assert(wn_sweep_text(&list.items[i], first) && wn_sweep_text(&again.items[i], second));
        cr_assert_str_eq(first, second);
    }
}

Test(sweep_list, an_op_that_is_no_layer_has_its_test_problems_grown) {
    int64_t largest = 0;
    for (const wn_sweep_item *item = list.items; item < list.items + list.count; item++) {
        if (item->topic->op != wn_context_op(context, "cumulative_sum") || item->topic->dtype != WN_F32)
            continue;
        char text[WN_PROBLEM_TEXT_SIZE];
        wn_problem problem;
        read_problem(item, text, &problem);
        largest = wn_max(largest, wn_elements(&problem.inputs[0]));
    }
    cr_assert_gt(largest, 50000);
}

/* Beside a default that is estimated at 100 cycles. */
static bool has_rival(wn_family family, bool reference, double cycles) {
    const wn_variant variants[] = {{.reference = false}, {.reference = reference}};
    const wn_entry entries[] = {{.variant = &variants[0], .family = WN_FAMILY_SIMD},
                                {.variant = &variants[1], .family = family}};
    wn_candidate items[] = {{.choice.entry = &entries[0], .probe.cycles = 100, .eligible = true, .is_default = true},
                            {.choice.entry = &entries[1], .probe.cycles = cycles, .eligible = true}};
    return wn_has_rival(&(wn_candidates){WN_LIST(items)});
}

Test(sweep_list, a_reference_a_plugin_or_a_hopeless_choice_leaves_nothing_to_decide) {
    cr_assert(has_rival(WN_FAMILY_SIMD, false, 300));
    cr_assert_not(has_rival(WN_FAMILY_SIMD, false, 500));
    cr_assert_not(has_rival(WN_FAMILY_PORTABLE, true, 110));
    cr_assert_not(has_rival(WN_FAMILY_PLUGIN, false, 110));
}
