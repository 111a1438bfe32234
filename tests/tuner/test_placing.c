/* Placement between the CPU and the GPU, on scripted timings. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/platform.h"
#include "dispatch/lineup.h"
#include "tuner/search/lineups/placing.h"

enum { MOST = 12 };

/* A chain, in microseconds: each value takes 100 to cross, and a submit 50. */
static struct {
    double on_cpu[MOST], on_gpu[MOST];
    wn_flow flows[3 * MOST];
    wn_placing placing;
    wn_pool pool;
} the;

static void release(void) {
    wn_pool_release(&the.pool);
}

TestSuite(placing, .fini = release, .timeout = 300);

/* Plan i writes value i + 1. With `skips`, it reads value i - 2 as well as value i. */
static void script(size_t count, double on_cpu, double on_gpu, bool skips) {
    size_t flows = 0;
    for (size_t i = 0; i < count; i++) {
        the.on_cpu[i] = on_cpu;
        the.on_gpu[i] = on_gpu;
        the.flows[flows++] = (wn_flow){i, i, i ? i - 1 : WN_HOST, false, 100};
        if (skips && i >= 2)
            the.flows[flows++] = (wn_flow){i, i - 2, i > 2 ? i - 3 : WN_HOST, false, 100};
        const size_t last_reader = skips && i + 3 < count ? i + 3 : i + 1;
        the.flows[flows++] = (wn_flow){i, i + 1, last_reader < count ? last_reader : WN_HOST, true, 100};
    }
    the.placing = (wn_placing){count, the.on_cpu, the.on_gpu, the.flows, flows, {50, 1, 1}};
    the.pool.allocator = wn_platform_allocator();
}

/* A letter for each plan. */
static const char *sides(void) {
    static char letters[MOST + 1];
    const char *lines = wn_place_stretches(&the.placing, &the.pool);
    memset(letters, 0, sizeof letters);
    for (size_t i = 0; i < the.placing.plan_count; i++)
        letters[i] = wn_lineup_places(lines, i) ? 'G' : 'c';
    return letters;
}

Test(placing, one_fast_node_between_others_stays_on_the_cpu) {
    script(5, 200, 1000, false);
    the.on_gpu[2] = 2;
    cr_assert_str_eq(sides(), "ccccc");
    the.on_cpu[2] = 253; /* its time on the GPU, two crossings and a submit are 252 */
    cr_assert_str_eq(sides(), "ccGcc");
}

Test(placing, a_long_stretch_moves) {
    script(2, 200, 100, false);
    cr_assert_str_eq(sides(), "cc");
    script(8, 200, 100, false);
    the.on_gpu[0] = the.on_gpu[7] = 1000;
    cr_assert_str_eq(sides(), "cGGGGGGc");
}

Test(placing, a_slow_node_stays_within_a_stretch_unless_leaving_pays) {
    script(9, 200, 100, false);
    the.on_gpu[4] = 440;
    cr_assert_str_eq(sides(), "GGGGGGGGG");
    the.on_gpu[4] = 460;
    cr_assert_str_eq(sides(), "GGGGcGGGG");
}

Test(placing, a_node_with_no_shader_splits_a_stretch) {
    script(8, 200, 100, false);
    the.on_gpu[2] = INFINITY;
    cr_assert_str_eq(sides(), "cccGGGGG");
}

/* Straight from the definition: each run of plans on the GPU pays for what crosses its edges. */
static double seconds_of(const char *letters) {
    double seconds = 0;
    for (size_t first = 0, end = 1; letters[first]; first = end++) {
        if (letters[first] == 'c') {
            seconds += the.on_cpu[first];
            continue;
        }
        end = first + strspn(letters + first, "G");
        bool crosses[MOST + 1] = {false};
        for (const wn_flow *flow = the.flows; flow < the.flows + the.placing.flow_count; flow++)
            crosses[flow->value] |=
                flow->plan >= first && flow->plan < end && (flow->partner < first || flow->partner >= end);
        seconds += 50;
        for (size_t i = 0; i <= MOST; i++)
            seconds += 100 * crosses[i] + (i >= first && i < end ? the.on_gpu[i] : 0);
    }
    return seconds;
}

Test(placing, no_other_placement_is_faster) {
    wn_random random = {7};
    for (int round = 0; round < 50; round++) {
        script(10, 0, 0, true);
        for (int i = 0; i < 10; i++) {
            the.on_cpu[i] = (double)wn_random_int(&random, 1, 600);
            the.on_gpu[i] = (double)wn_random_int(&random, 1, round % 2 ? 400 : 1500);
        }
        double least = INFINITY;
        for (unsigned mask = 0; mask < 1024; mask++) {
            char letters[11] = "";
            for (int i = 0; i < 10; i++)
                letters[i] = mask >> i & 1 ? 'G' : 'c';
            least = fmin(least, seconds_of(letters));
        }
        cr_assert_eq(seconds_of(sides()), least, "round %d", round);
    }
}
