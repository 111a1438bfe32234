/* Which candidates are picked. */
#include <criterion/criterion.h>

#include "tuner/search/candidates.h"

static const wn_entry built_in = {.family = WN_FAMILY_SIMD}, plugin = {.family = WN_FAMILY_PLUGIN};

static wn_candidate candidate(const wn_entry *entry, double cycles, int rank) {
    return (wn_candidate){{entry}, {.cycles = cycles}, rank, .eligible = true};
}

Test(candidates, one_variants_many_choices_do_not_crowd_out_another) {
    wn_candidate items[303];
    for (int i = 0; i < 300; i++)
        items[i] = candidate(&built_in, 1e6 + i, i);
    for (int i = 0; i < 3; i++)
        items[300 + i] = candidate(&built_in, 1.9e6, i);
    cr_assert_lt(wn_pick_candidates(&(wn_candidates){WN_LIST(items)}), 50);
    cr_assert(items[0].picked && items[10].picked && !items[299].picked);
    cr_assert(items[300].picked && items[301].picked && !items[302].picked);
}

Test(candidates, hopeless_ones_wait_until_all_others_have_failed) {
    wn_candidate items[] = {candidate(&built_in, 1e6, 0), candidate(&built_in, 50e6, 0)};
    wn_candidates list = {WN_LIST(items)};
    cr_assert(wn_pick_candidates(&list) == 1 && !items[1].picked);
    cr_assert(wn_pick_candidates(&list) == 1 && items[1].picked);
    cr_assert_eq(wn_pick_candidates(&list), 0);
}

Test(candidates, plugins_are_always_tried_and_set_no_bar) {
    wn_candidate items[] = {candidate(&plugin, 0, 0), candidate(&built_in, 1e6, 0), candidate(&built_in, 1.2e6, 0),
                            candidate(&plugin, 1e12, 0)};
    cr_assert_eq(wn_pick_candidates(&(wn_candidates){WN_LIST(items)}), 4);
}
