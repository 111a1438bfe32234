/* Placement, sampling and the comparison of programs. */
#include <sched.h>
#include <stdlib.h>

#include "tests/tuner/command.h"
#include "tuner/check/check.h"
#include "tuner/measure/instance.h"
#include "tuner/measure/placement.h"
#include "tuner/measure/sampler.h"

TestSuite(measure, .init = sandbox_enter, .fini = commands_leave, .timeout = 300);

static wn_error error;

#define ASSERT_OK(call) cr_assert_eq(call, WN_OK, "%s", error.message)

static wn_context *context_with(int threads) {
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    options.threads = threads;
    wn_context *context;
    ASSERT_OK(wn_context_create(&options, &context, &error));
    return context;
}

static void assert_chosen(const wn_topology *topology, int near, int threads, const char *expected) {
    int cpus[16];
    char chosen[64];
    wn_text text = wn_text_over(chosen, sizeof chosen);
    hwloc_bitmap_t busy = hwloc_bitmap_alloc();
    const int count = wn_choose_cpus(topology, busy, near, threads, cpus);
    hwloc_bitmap_free(busy);
    for (int i = 0; i < count; i++)
        wn_print(&text, "%d", cpus[i]);
    cr_assert_str_eq(chosen, expected);
}

Test(measure, threads_go_to_separate_cores_the_fastest_first_within_the_mask) {
    setenv("HWLOC_SYNTHETIC", "pack:1 core:4 pu:2", 1); /* CPUs 2n and 2n+1 share a core */
    wn_topology topology;
    ASSERT_OK(wn_topology_open(&topology, &error));
    cr_assert(!topology.real);
    assert_chosen(&topology, 0, 6, "024613");
    assert_chosen(&topology, 6, 2, "60");

    topology.cores = (wn_core_map){2, {2, 2, 2, 2, 1, 1, 1, 1}};
    assert_chosen(&topology, 0, 3, "460");

    hwloc_bitmap_list_sscanf(topology.allowed, "1-3");
    assert_chosen(&topology, 7, 8, "123");
    wn_topology_close(&topology);
}

static void note_mask(void *masks, const wn_member *member) {
    sched_getaffinity(0, sizeof(cpu_set_t), (cpu_set_t *)masks + member->number);
}

Test(measure, each_member_stays_on_its_own_cpu) {
    cpu_set_t allowed, masks[2];
    note_mask(&allowed, &(wn_member){0, 1});
    wn_context *context = context_with(2);
    const bool possible = context->team && CPU_COUNT(&allowed) >= 2;
    if (possible) {
        wn_place_team(context);
        context->team->run(2, note_mask, masks);
    }
    wn_context_destroy(context);
    if (!possible)
        cr_skip_test("this needs OpenMP and two CPUs");
    cr_assert(CPU_COUNT(&masks[0]) == 1 && CPU_COUNT(&masks[1]) == 1 && !CPU_EQUAL(&masks[0], &masks[1]));
}

Test(measure, constants_are_evicted_only_where_they_are_streamed) {
    wn_context *context = context_with(1);
    wn_problem *problem;
    wn_case *subject;
    ASSERT_OK(wn_problem_parse(context, "matmul f32[2,9] f32[9,5]:const", &problem, &error));
    ASSERT_OK(wn_case_create(context, problem, 1, &subject, &error));
    for (int streamed = 0; streamed < 2; streamed++) {
        wn_plan *plan;
        wn_rig rig = {wn_case_inputs(subject), wn_case_outputs(subject), streamed};
        wn_sampler sampler;
        double seconds;
        ASSERT_OK(wn_case_plan(subject, NULL, streamed, &plan, &error));
        ASSERT_OK(wn_sampler_start(&sampler, &rig, plan, &error));
        ASSERT_OK(wn_sample(&sampler, &seconds, &error));
        cr_assert(sampler.cold == streamed && seconds > 0);
        wn_rig_release(&rig);
        wn_plan_destroy(plan);
    }
    wn_case_destroy(subject);
    wn_problem_destroy(problem);
    wn_context_destroy(context);
}

Test(measure, programs_whose_outputs_differ_do_not_match) {
    static const char *const activations[] = {"Relu", "Relu", "Abs"}, *const paths[] = {"a", "b", "c"};
    wn_context *context = context_with(1);
    wn_model *models[3];
    wn_instance instances[3];
    for (int i = 0; i < 3; i++) {
        write_model(paths[i], activations[i], "y");
        ASSERT_OK(wn_model_open(context, paths[i], &models[i], &error));
        ASSERT_OK(wn_instance_start(&instances[i], &context->allocator, models[i], &(wn_shape){3, {1, 9, 4}},
                                    &(wn_tensor){0}, &error));
    }
    wn_comparison same = {0}, other = {0};
    ASSERT_OK(wn_instances_compare(&instances[0], &instances[1], 0, &same, &error));
    ASSERT_OK(wn_instances_compare(&instances[0], &instances[2], 0, &other, &error));
    cr_assert(same.outputs_match && same.difference == 0 && same.speedup.pairs >= 3);
    cr_assert(!other.outputs_match && other.difference > 0.01);
    for (int i = 0; i < 3; i++) {
        wn_instance_release(&instances[i]);
        wn_model_close(models[i]);
    }
    wn_context_destroy(context);
}
