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
    wn_random random;
    double slowdown;
    int samples[RUNNERS];
} machine;

static bool take_round(void *user, const size_t *order, size_t count, double *seconds) {
    machine *m = user;
    for (size_t i = 0; i < count; i++) {
        m->slowdown = fmin(fmax(m->slowdown * (1 + wn_random_float(&m->random, -m->drift, m->drift)), 1), 2);
        const bool interrupted = wn_random_float(&m->random, 0, 1) < m->interruptions;
        seconds[i] = m->seconds[order[i]] * m->slowdown * (1 + wn_random_float(&m->random, 0, m->jitter)) *
                     (interrupted ? wn_random_float(&m->random, 1, 10) : 1) * (i ? 1 : 1 + m->first_penalty);
        m->samples[order[i]]++;
    }
    return true;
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
    m->random.state = seed;
    wn_race_result result;
    cr_assert(wn_race(runners, RUNNERS, take_round, m, &(wn_random){~seed}, &result));
    return result;
}

static int wins_of(machine m, size_t runner) {
    int wins = 0;
    for (uint64_t seed = 0; seed < TRIALS; seed++)
        wins += race_with(&m, seed, true, true).winner == runner;
    return wins;
}

Test(race, copies_of_the_default_hardly_ever_displace_it) {
    cr_assert_geq(wins_of(equal_runners(false), 0), TRIALS * 99 / 100);
    cr_assert_geq(wins_of(equal_runners(true), 0), TRIALS * 97 / 100);
}

Test(race, runner_that_is_five_percent_faster_wins) {
    for (int noisy = 0; noisy < 2; noisy++) {
        machine m = equal_runners(noisy);
        m.seconds[7] *= 0.95;
        const int wins = wins_of(m, 7);
        cr_assert_geq(wins, noisy ? TRIALS * 95 / 100 : TRIALS, "%d wins", wins);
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
    cr_assert_lt(samples, RUNNERS * 12);
}

Test(race, gain_under_one_percent_is_a_tie) {
    machine m = equal_runners(false);
    m.jitter = 0;
    m.seconds[3] *= 0.995;
    const wn_race_result result = race_with(&m, 1, true, true);
    cr_assert(result.winner == 0 && result.ruling == WN_RULING_TIE && result.speedup.low > 1);
    cr_assert_eq(result.winner_seconds, result.default_seconds);
}

Test(race, clear_losers_are_dropped_after_two_samples) {
    machine m = equal_runners(false);
    m.seconds[4] *= 2;
    race_with(&m, 1, true, true);
    cr_assert_eq(m.samples[4], 2);
}

Test(race, speedup_comes_from_fresh_pairs) {
    machine m = equal_runners(false);
    m.seconds[5] /= 2;
    const wn_race_result result = race_with(&m, 1, true, true);
    cr_assert(result.winner == 5 && result.ruling == WN_RULING_CONFIRMED);
    cr_assert_float_eq(result.speedup.median, 2, 0.04);
    cr_assert(result.speedup.pairs == 7 && m.samples[0] == 2 + 7);
}

Test(race, without_an_eligible_default_the_leader_wins_even_if_slower) {
    machine m = equal_runners(false);
    m.seconds[9] /= 2;
    wn_race_result result = race_with(&m, 1, false, true);
    cr_assert(result.winner == 9 && result.ruling == WN_RULING_DEFAULT_REJECTED && isnan(result.default_seconds));
    m.seconds[0] /= 4;
    result = race_with(&m, 1, true, false);
    cr_assert(result.winner == 9 && result.ruling == WN_RULING_FAMILY_ONLY);
    cr_assert_float_eq(result.speedup.median, 0.5, 0.01);
}

/* The ranks follow from the binomial distribution, at a one-sided level of 0.01. */
Test(race, interval_has_the_ranks_of_the_sign_test) {
    static const int ranks[][2] = {{7, 1}, {10, 1}, {11, 2}, {15, 3}, {20, 5}, {25, 7}, {30, 9}};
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
    const wn_samples six = {6, {1, 1, 1, 1, 1, 1}};
    cr_assert(isinf(wn_paired_ratio(&six, &six).high));
}
