/* Which candidates are picked, and in which order. */
#include <criterion/criterion.h>

#include "core/platform.h"
#include "tuner/search/experience.h"
#include "tuner/search/picks.h"

static const wn_variant one, other;
static const wn_entry built_in = {.variant = &one, .family = WN_FAMILY_SIMD};
static const wn_entry rival = {.variant = &other, .family = WN_FAMILY_SIMD}, plugin = {.family = WN_FAMILY_PLUGIN};

static wn_candidate candidate(const wn_entry *entry, double cycles) {
    return (wn_candidate){{entry}, .expected = cycles, .eligible = true};
}

static wn_candidates ranked(wn_candidate *items, size_t count) {
    wn_candidates list = {items, count};
    wn_rank_candidates(&list);
    return list;
}

Test(picks, one_variants_many_choices_do_not_crowd_out_another) {
    wn_candidate items[303];
    for (int i = 0; i < 303; i++)
        items[i] = i < 300 ? candidate(&built_in, 1e6 + i) : candidate(&rival, 1.9e6);
    wn_candidates list = ranked(WN_LIST(items));
    cr_assert_eq(wn_pick_promising(&list), 16);
    cr_assert(items[0].picked && items[10].picked && !items[299].picked);
    cr_assert(items[300].picked && items[301].picked && !items[302].picked);
}

Test(picks, hopeless_ones_wait_until_all_others_have_failed) {
    wn_candidate items[] = {candidate(&built_in, 1e6), candidate(&rival, 50e6)};
    wn_candidates list = ranked(WN_LIST(items));
    cr_assert(wn_pick_promising(&list) == 1 && !items[1].picked);
    items[0].known = true;
    items[0].measurement.outcome = "crashed";
    cr_assert(wn_pick_promising(&list) == 1 && items[1].picked);
    cr_assert_eq(wn_pick_next(&list, false), 0);
}

Test(picks, plugins_are_always_tried_and_set_no_bar) {
    wn_candidate items[] = {candidate(&plugin, 0), candidate(&built_in, 1e6), candidate(&built_in, 1.2e6),
                            candidate(&plugin, 1e12), candidate(&plugin, 2e12)};
    wn_candidates list = ranked(WN_LIST(items));
    cr_assert_eq(wn_pick_promising(&list), 4);
    cr_assert_eq(wn_pick_next(&list, true), 1);
}

Test(picks, neighbours_of_the_winner_differ_from_it_in_one_knob) {
    wn_candidate items[9];
    for (int i = 0; i < 9; i++) {
        items[i] = candidate(&built_in, 1e6 + i);
        items[i].choice.knobs[0] = i / 3;
        items[i].choice.knobs[1] = i % 3;
    }
    wn_candidates list = ranked(WN_LIST(items));
    cr_assert_eq(wn_pick_neighbours(&list, &items[4]), 4);
    cr_assert(items[1].picked && items[3].picked && items[5].picked && items[7].picked);
}

Test(picks, close_ones_are_of_any_variant) {
    wn_candidate items[] = {candidate(&built_in, 1e6), candidate(&rival, 1.2e6), candidate(&built_in, 1.4e6)};
    wn_candidates list = ranked(WN_LIST(items));
    items[0].known = true;
    cr_assert(wn_pick_close(&list, &items[0]) == 1 && items[1].picked);
}

Test(picks, earlier_results_correct_the_estimates_of_a_choice_and_of_its_variant) {
    wn_measurement all[] = {{"plain", .is_default = true, .estimated_cycles = 100, .relative = 1},
                            {"shy:tile=4", .estimated_cycles = 400, .relative = 1}};
    const wn_race_record race = {.measurements = all, .measurement_count = WN_COUNT(all)};
    wn_experience experience = wn_experience_over(wn_platform_allocator());
    for (int i = 0; i < 20; i++)
        cr_assert_eq(wn_experience_learn(&experience, &race, NULL), WN_OK);
    cr_assert_float_eq(wn_experience_factor(&experience, "shy:tile=4", false), 0.25, 0.01);
    cr_assert_float_eq(wn_experience_factor(&experience, "shy:tile=8", false), 0.25, 0.05);
    cr_assert_eq(wn_experience_factor(&experience, "plain", false), 1);
    cr_assert_eq(wn_experience_factor(&experience, "shy:tile=4", true), 1, "other caches, other lessons");
    wn_experience_release(&experience);
}
