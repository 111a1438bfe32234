/* Sampling a range, and fitting rules to timings that are made up. */
#include <criterion/criterion.h>
#include <math.h>

#include "tuner/search/rules/ranges.h"
#include "tuner/search/rules/rule_fit.h"

/* A choice's time at some sizes; its estimate is `rows` unless the function sets another. */
typedef double timing(int choice, const int64_t *sizes, wn_trial *trial);

static wn_fit_request request;
static wn_fit fit;
static int64_t sizes[WN_FIT_SAMPLES][3];

static wn_fit_sample sample_at(const int64_t *at, timing *time_of, double noise, wn_random *random) {
    wn_fit_sample sample = {at};
    for (int c = 0; c < request.choice_count; c++) {
        sample.trials[c].estimate = (double)at[0];
        const double time = time_of(c, at, &sample.trials[c]);
        double normal = 0;
        for (int i = 0; i < 3; i++)
            normal += wn_random_float(random, -1, 1);
        sample.trials[c].time = time * exp(noise * normal);
    }
    return sample;
}

/* The numbers are rows in 1..512, columns in 1..`columns`, and the rows again. */
static void fit_grid(timing *time_of, int choices, int64_t columns, double noise, uint64_t seed) {
    int64_t rungs[2][WN_MAX_RUNGS];
    const int counts[] = {wn_axis_rungs(&(wn_axis){"rows", 1, 512, 1}, 13, rungs[0]),
                          wn_axis_rungs(&(wn_axis){"columns", 1, columns, 1}, 6, rungs[1])};
    request = (wn_fit_request){{3, {1, 1, 1}, {512, columns, 512}}, {0, 1, 0}, .choice_count = choices};
    wn_random random = {seed};
    for (int i = 0; i < counts[0] * counts[1]; i++) {
        sizes[i][0] = sizes[i][2] = rungs[0][i % counts[0]];
        sizes[i][1] = rungs[1][i / counts[0]];
        request.samples[request.sample_count++] = sample_at(sizes[i], time_of, noise, &random);
    }
    wn_fit_rules(&request, &fit);
}

static int pick_at(timing *time_of, int64_t rows, int64_t columns) {
    const int64_t at[] = {rows, columns, rows};
    const wn_fit_sample sample = sample_at(at, time_of, 0, &(wn_random){0});
    const wn_piece *piece = wn_fit_piece(&fit, at);
    cr_assert(wn_box_holds(&piece->box, at), "no piece holds %lld rows", (long long)rows);
    return wn_fit_pick(piece->factors, &sample);
}

Test(rule_fit, rungs_have_both_ends_and_both_odd_and_round_sizes) {
    static const wn_axis axes[] = {{"", 1, 512, 1},    {"", 0, 100000, 1}, {"", 400, 512, 1},
                                   {"", 64, 1024, 32}, {"", 7, 8, 1},      {"", 0, 1, 1}};
    for (const wn_axis *axis = axes; axis < axes + WN_COUNT(axes); axis++) {
        int64_t rungs[WN_MAX_RUNGS], odd = 0;
        const int count = wn_axis_rungs(axis, 13, rungs);
        cr_assert(rungs[0] == axis->low && rungs[count - 1] == axis->high);
        for (int i = 1; i < count; i++) {
            cr_assert(rungs[i] > rungs[i - 1] && rungs[i] <= 4 * wn_max(rungs[i - 1], 1) && rungs[i] % axis->step == 0);
            odd += rungs[i] / axis->step % 2;
        }
        cr_assert(count == 2 || (odd > 0 && odd < count - 2));
    }
}

Test(rule_fit, a_size_between_two_is_neither_of_them) {
    const wn_axis axis = {"", 0, 4096, 4};
    for (int64_t low = 0; low < 200; low += 4) {
        int64_t size;
        cr_assert_not(wn_axis_between(&axis, low, low + 4, 0.5, &size));
        for (int64_t high = low + 8; high < 400; high += 4)
            cr_assert(wn_axis_between(&axis, low, high, 0.75, &size) && size > low && size < high && size % 4 == 0);
    }
}

static double all_alike(int choice, const int64_t *at, wn_trial *trial) {
    (void)choice, (void)trial;
    return (double)at[0];
}

static double one_is_better(int choice, const int64_t *at, wn_trial *trial) {
    return all_alike(choice, at, trial) * (choice == 5 ? 0.95 : 1);
}

Test(rule_fit, noise_makes_no_crossover_and_hides_no_real_gain) {
    int false_rules = 0, found = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        fit_grid(all_alike, 12, 1, 0.01, seed);
        false_rules += fit.count > 1 || pick_at(all_alike, 100, 1) != WN_FIT_DEFAULT;
        fit_grid(one_is_better, 12, 1, 0.01, seed);
        found += fit.count == 1 && pick_at(one_is_better, 100, 1) == 5;
    }
    cr_assert_leq(false_rules, 2);
    cr_assert_geq(found, 38);
}

/* Equal at 60 rows. */
static double crossing(int choice, const int64_t *at, wn_trial *trial) {
    const double tilt = pow((double)at[0] / 60, 0.25);
    return all_alike(choice, at, trial) * (choice == 1 ? tilt : choice == 2 ? 1 / tilt : 2);
}

Test(rule_fit, a_crossover_is_placed_between_samples_and_the_pieces_tile_the_range) {
    fit_grid(crossing, 3, 1, 0.005, 1);
    cr_assert_eq(fit.count, 2);
    cr_assert_eq(fit.pieces[0].box.high[0], fit.pieces[0].box.high[2]);
    for (int64_t rows = 1; rows <= 512; rows++) {
        const int pick = pick_at(crossing, rows, 1);
        cr_assert(pick == (rows < 60 ? 1 : 2) || (rows > 55 && rows < 65), "%lld rows", (long long)rows);
    }
}

static double crossing_in_columns(int choice, const int64_t *at, wn_trial *trial) {
    return all_alike(choice, at, trial) * (choice == (at[1] < 20 ? 1 : 2) ? 0.8 : 1);
}

Test(rule_fit, of_two_ranges_the_one_that_matters_is_cut) {
    fit_grid(crossing_in_columns, 3, 64, 0.005, 2);
    cr_assert_eq(fit.count, 2);
    cr_assert_eq(pick_at(crossing_in_columns, 500, 3), 1);
    cr_assert_eq(pick_at(crossing_in_columns, 3, 50), 2);
}

/* Tiles of 6 and 8 rows, whose estimates know the tails but not that the second is slower than it claims. */
static double tiled(int choice, const int64_t *at, wn_trial *trial) {
    trial->estimate = (double)wn_round_up(at[0], choice == 1 ? 6 : 8) * (choice == 2 ? 0.5 : 1);
    return trial->estimate * (choice == 1 ? 1 : choice == 2 ? 1.9 : 3);
}

Test(rule_fit, tails_still_count_at_sizes_that_were_not_sampled) {
    fit_grid(tiled, 3, 1, 0.005, 3);
    cr_assert_eq(pick_at(tiled, 8, 1), 2);
    cr_assert_eq(pick_at(tiled, 11, 1), 1);
    cr_assert_eq(pick_at(tiled, 500, 1), 2);
}

static double bad_at_one_size(int choice, const int64_t *at, wn_trial *trial) {
    return all_alike(choice, at, trial) * (choice == WN_FIT_DEFAULT ? 1 : at[0] == 24 ? 1.05 : 0.5);
}

static double untimed_at_one_size(int choice, const int64_t *at, wn_trial *trial) {
    return choice && at[0] == 24 ? NAN : bad_at_one_size(choice, at, trial);
}

Test(rule_fit, no_sample_gets_what_is_slower_than_its_default_or_was_not_timed) {
    timing *const cases[] = {bad_at_one_size, untimed_at_one_size};
    for (size_t i = 0; i < WN_COUNT(cases); i++) {
        fit_grid(cases[i], 2, 1, 0, 0);
        cr_assert_eq(pick_at(cases[i], 24, 1), WN_FIT_DEFAULT);
        cr_assert(pick_at(cases[i], 5, 1) == 1 && pick_at(cases[i], 300, 1) == 1);
    }
    for (int s = 0; s < request.sample_count; s++)
        request.samples[s].open = true;
    wn_fit_rules(&request, &fit);
    cr_assert_eq(pick_at(untimed_at_one_size, 24, 1), 1, "where it can still be timed, it is worth a try");
}

static double small_gain;

/* The second is better up to 2 rows, and has another packing. */
static double two_packings(int choice, const int64_t *at, wn_trial *trial) {
    trial->packings = choice == 2 ? 22 : 11;
    return all_alike(choice, at, trial) * (choice == 1 ? 1 : choice == 2 && at[0] <= 2 ? 1 - small_gain : 1.5);
}

Test(rule_fit, one_packing_is_kept_unless_another_gains_over_one_percent) {
    small_gain = 0.3;
    fit_grid(two_packings, 3, 1, 0, 0);
    cr_assert_eq(pick_at(two_packings, 1, 1), 2);

    small_gain = 0.04;
    fit_grid(two_packings, 3, 64, 0, 0);
    cr_assert_eq(pick_at(two_packings, 1, 1), 1);
    for (int s = 0; s < request.sample_count; s++)
        request.samples[s].trials[2].packings = 11;
    wn_fit_rules(&request, &fit);
    cr_assert_eq(pick_at(two_packings, 1, 1), 2, "the same gain is taken where it costs no memory");
}
