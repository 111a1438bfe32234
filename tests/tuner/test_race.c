/* The decision rule, on seeded synthetic noise. */
#include <criterion/criterion.h>
#include <math.h>

#include "tuner/search/race.h"

enum { RUNNERS = 12, TRIALS = 400 };

/* Runner 0 is the default. */
typedef struct machine {
    double seconds[RUNNERS];
    double jitter;        /* every sample is up to this share longer */
    double interruptions; /* the share of samples that take up to 10 times as long */
    double drift;         /* the machine's speed wanders by up to this share per sample */
    double first_penalty; /* the first sample of a round is this share longer */
    double noticed;       /* the share of interruptions that come marked as disturbed */
    wn_random random;
    double slowdown;
    int samples[RUNNERS];
} machine;

static bool take_round(void *user, const size_t *order, size_t count, wn_lap *lap) {
    machine *m = user;
    for (size_t i = 0; i < count; i++) {
        m->slowdown = fmin(fmax(m->slowdown * (1 + wn_random_float(&m->random, -m->drift, m->drift)), 1), 2);
        const bool interrupted = wn_random_float(&m->random, 0, 1) < m->interruptions;
        const double seconds = m->seconds[order[i]] * m->slowdown * (1 + wn_random_float(&m->random, 0, m->jitter)) *
                               (interrupted ? wn_random_float(&m->random, 1, 10) : 1) * (i ? 1 : 1 + m->first_penalty);
        lap->readings[i] = (wn_reading){seconds, interrupted && wn_random_float(&m->random, 0, 1) < m->noticed};
        lap->seconds += seconds;
        m->samples[order[i]]++;
    }
    lap->pace = m->slowdown;
    return true;
}

static wn_race_result race_of(machine *m, uint64_t seed, wn_runner *runners, size_t count) {
    m->random.state = seed;
    wn_race_result result;
    cr_assert(wn_race(runners, count, &(wn_race_terms){take_round, m, &(wn_random){~seed}, 0.15, 0.3, 0.3}, &result));
    return result;
}

static machine equal_runners(bool noisy) {
    machine m = {.jitter = 0.02, .slowdown = 1.5};
    if (noisy)
        m = (machine){.jitter = 0.04, .interruptions = 0.1, .drift = 0.01, .first_penalty = 0.02, .slowdown = 1.5};
    for (int i = 0; i < RUNNERS; i++)
        m.seconds[i] = 100e-6;
    return m;
}

static wn_race_result race_with(machine *m, uint64_t seed, bool has_default, bool default_eligible) {
    wn_runner runners[RUNNERS] = {{has_default, default_eligible}};
    for (int i = 1; i < RUNNERS; i++)
        runners[i].eligible = true;
    return race_of(m, seed, runners, RUNNERS);
}

static int wins_of(machine m, size_t runner) {
    int wins = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++)
        wins += race_with(&m, seed, true, true).winner == runner;
    return wins;
}

Test(race, copies_of_the_default_hardly_ever_displace_it) {
    cr_assert_geq(wins_of(equal_runners(false), 0), TRIALS * 99 / 100);
    cr_assert_geq(wins_of(equal_runners(true), 0), TRIALS * 99 / 100);
}

Test(race, runner_that_is_five_percent_faster_wins) {
    for (int noisy = 0; noisy < 2; noisy++) {
        machine m = equal_runners(noisy);
        m.seconds[7] *= 0.95;
        const int wins = wins_of(m, 7);
        cr_assert_geq(wins, noisy ? TRIALS * 98 / 100 : TRIALS, "%d wins", wins);
    }
}

Test(race, long_runs_get_few_samples_and_the_fastest_still_wins) {
    machine m = equal_runners(true);
    for (int i = 0; i < RUNNERS; i++)
        m.seconds[i] = i == 7 ? 2e-3 : 2.2e-3;
    const int wins = wins_of(m, 7);
    cr_assert_geq(wins, TRIALS * 90 / 100, "%d wins", wins);
    race_with(&m, 1, true, true);
    int samples = 0;
    for (int i = 0; i < RUNNERS; i++)
        samples += m.samples[i];
    cr_assert_lt(samples, RUNNERS * 16);
}

Test(race, gain_under_one_percent_is_a_tie) {
    machine m = equal_runners(false);
    m.jitter = 0;
    m.seconds[3] *= 0.995;
    const wn_race_result result = race_with(&m, 1, true, true);
    cr_assert(result.winner == 0 && result.ruling == WN_RULING_TIE && result.speedup.low > 1);
}

Test(race, clear_losers_are_dropped_after_three_samples) {
    machine m = equal_runners(false);
    m.seconds[4] *= 2;
    race_with(&m, 1, true, true);
    cr_assert_eq(m.samples[4], 3);
}

Test(race, speedup_comes_from_fresh_pairs) {
    machine m = equal_runners(false);
    m.seconds[5] /= 2;
    const wn_race_result result = race_with(&m, 1, true, true);
    cr_assert(result.winner == 5 && result.ruling == WN_RULING_CONFIRMED);
    cr_assert_float_eq(result.speedup.median, 2, 0.04);
    cr_assert(result.speedup.pairs == 8 && m.samples[0] == 3 + 8);
}

Test(race, without_an_eligible_default_the_leader_wins_even_if_slower) {
    machine m = equal_runners(false);
    m.seconds[9] /= 2;
    wn_race_result result = race_with(&m, 1, false, true);
    cr_assert(result.winner == 9 && result.ruling == WN_RULING_DEFAULT_REJECTED);
    m.seconds[0] /= 4;
    result = race_with(&m, 1, true, false);
    cr_assert(result.winner == 9 && result.ruling == WN_RULING_FAMILY_ONLY);
    cr_assert_float_eq(result.speedup.median, 0.5, 0.01);
}

static int duels_won(machine m, double speedup) {
    int wins = 0;
    m.seconds[1] /= speedup;
    for (uint64_t seed = 0; seed < TRIALS; seed++) {
        wn_runner runners[] = {{true, true}, {false, true}};
        wins += race_of(&m, seed, runners, 2).winner == 1;
    }
    return wins;
}

Test(race, decides_rightly_where_noise_is_three_times_the_gain_and_a_third_of_samples_are_interrupted) {
    machine m = equal_runners(true);
    m.jitter = 0.15;
    m.interruptions = 0.33;
    m.noticed = 0.9;
    const int copies = duels_won(m, 1), better = duels_won(m, 1.05);
    cr_assert_leq(copies, TRIALS * 2 / 100, "%d wins", copies);
    cr_assert_geq(better, TRIALS * 96 / 100, "%d wins", better);
}

Test(race, going_first_or_cold_favours_nobody) {
    machine m = equal_runners(false);
    m.first_penalty = 0.2;
    cr_assert_leq(duels_won(m, 1), TRIALS * 2 / 100);
}

Test(race, incumbent_stays_unless_it_is_beaten) {
    machine m = equal_runners(true);
    m.seconds[1] = m.seconds[2] = 50e-6;
    int kept = 0;
    wn_runner runners[] = {{true, true}, {false, true, true}, {false, true}};
    for (uint64_t seed = 0; seed < TRIALS; seed++)
        kept += race_of(&m, seed, runners, 3).ruling == WN_RULING_KEPT;
    cr_assert_geq(kept, TRIALS * 98 / 100);
    m.seconds[2] = 25e-6;
    const wn_race_result result = race_of(&m, 1, runners, 3);
    cr_assert(result.winner == 2 && result.ruling == WN_RULING_CONFIRMED);
    cr_assert_float_eq(result.speedup.median, 4, 0.2, "against the default, not the incumbent");
}

Test(race, winner_with_no_rival_left_still_gets_an_interval) {
    machine m = equal_runners(false);
    m.seconds[1] *= 10;
    wn_runner runners[] = {{true, true}, {false, true}};
    cr_assert_eq(race_of(&m, 1, runners, 2).ruling, WN_RULING_DEFAULT_FASTEST);
    const wn_summary time = wn_summarise(&runners[0].samples);
    cr_assert(m.samples[1] == 2 && time.low >= 150e-6 && time.high <= 153e-6);
}

Test(race, winner_of_a_hurried_race_still_gets_an_interval) {
    machine m = equal_runners(false);
    for (int i = 0; i < RUNNERS; i++)
        m.seconds[i] = i ? 20e-3 : 10e-3;
    wn_runner runners[] = {{true, true}, {false, true}, {false, true}, {false, true}};
    cr_assert_eq(race_of(&m, 1, runners, WN_COUNT(runners)).ruling, WN_RULING_DEFAULT_FASTEST);
    cr_assert(isfinite(wn_summarise(&runners[0].samples).high));
}

Test(race, drift_of_the_device_is_noticed) {
    machine steady = equal_runners(false), wandering = equal_runners(false);
    wandering.drift = 0.05;
    cr_assert_eq(race_with(&steady, 1, true, true).drift, 0);
    cr_assert_gt(race_with(&wandering, 1, true, true).drift, 0.1);
}

Test(race, disturbed_samples_are_dropped_unless_they_are_the_rule) {
    wn_samples samples = {5, {1, 2, 3, 50, 60}, {false, false, false, true, true}};
    wn_summary summary = wn_summarise(&samples);
    cr_assert(summary.count == 3 && summary.dropped == 2 && summary.median == 2);
    const wn_samples ones = {5, {1, 1, 1, 1, 1}};
    cr_assert_eq(wn_paired_ratio(&ones, &samples).pairs, 3);
    samples.disturbed[0] = samples.disturbed[1] = true;
    summary = wn_summarise(&samples);
    cr_assert(summary.count == 5 && summary.median == 3);
}

Test(race, interval_holds_the_true_ratio_99_times_in_100) {
    wn_random random = {5};
    int held = 0;
    for (int trial = 0; trial < 10 * TRIALS; trial++) {
        wn_samples a = {0}, b = {0};
        for (int k = 0; k < 32; k++) { /* a tail with no mean */
            wn_samples_add(&a, (wn_reading){1.3 / wn_random_float(&random, 1e-6, 1)});
            wn_samples_add(&b, (wn_reading){1.0 / wn_random_float(&random, 1e-6, 1)});
        }
        const wn_ratio ratio = wn_paired_ratio(&a, &b);
        held += ratio.low <= 1.3 && 1.3 <= ratio.high;
    }
    cr_assert_geq(held, 10 * TRIALS * 99 / 100);
}

/* The ranks follow from the binomial distribution, at a one-sided level of 0.005. */
Test(race, interval_has_the_ranks_of_the_sign_test) {
    static const int ranks[][2] = {{8, 1}, {11, 1}, {12, 2}, {15, 3}, {20, 4}, {25, 6}, {30, 8}};
    for (size_t i = 0; i < WN_COUNT(ranks); i++) {
        const int pairs = ranks[i][0];
        wn_samples a = {pairs}, b = {pairs};
        for (int k = 0; k < pairs; k++) {
            a.seconds[k] = pairs - k;
            b.seconds[k] = 1;
        }
        const wn_ratio ratio = wn_paired_ratio(&a, &b);
        cr_assert(ratio.low == ranks[i][1] && ratio.high == pairs + 1 - ranks[i][1], "%d pairs", pairs);
        cr_assert_eq(ratio.median, (pairs + 1) / 2.0);
    }
    const wn_samples seven = {7, {1, 1, 1, 1, 1, 1, 1}};
    cr_assert(isinf(wn_paired_ratio(&seven, &seven).high));
}
