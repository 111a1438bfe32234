/* The rule that keeps or drops a tuned program, on synthetic times. */
#include <math.h>

#include <criterion/criterion.h>

#include "tuner/search/lineups/verdict.h"

enum { MATCHES = 400 };

typedef struct machine {
    double noise, placement; /* deviations, as shares of the time */
    int stages, pairs;       /* that there is time for */
} machine;

static const machine quiet = {0.005, 0.005, WN_MAX_STAGES, 32}, noisy = {0.03, 0.007, 5, 10};

static double bell(wn_random *random) {
    double sum = 0;
    for (int i = 0; i < 12; i++)
        sum += wn_random_float(random, -0.5, 0.5);
    return sum;
}

/* One sample in twenty is interrupted. */
static double sample(wn_random *random, const machine *on, double seconds) {
    return seconds * exp(on->noise * bell(random)) * (wn_random_int(random, 1, 20) == 1 ? 3 : 1);
}

typedef struct tally {
    double kept, certain, covered, stages;
} tally;

static tally play(const machine *on, double speedup) {
    wn_random random = {7};
    tally shares = {0};
    for (int match = 0; match < MATCHES; match++) {
        wn_pairs evidence = {0};
        wn_model_verdict verdict = {0};
        while (evidence.stages < on->stages && !verdict.settled) {
            const double luck = exp(on->placement * bell(&random)), drift = wn_random_float(&random, 1, 1.5);
            for (int pair = 0; pair < on->pairs; pair++) {
                const double untuned = sample(&random, on, drift * speedup * luck);
                wn_pairs_add(&evidence, pair == 0, untuned, sample(&random, on, drift));
            }
            verdict = wn_weigh_pairs(&evidence);
        }
        shares.kept += verdict.kept / (double)MATCHES;
        shares.certain += verdict.certain / (double)MATCHES;
        shares.covered += (verdict.speedup.low < speedup && speedup < verdict.speedup.high) / (double)MATCHES;
        shares.stages += evidence.stages / (double)MATCHES;
    }
    return shares;
}

Test(verdict, gain_of_a_percent_is_kept_though_its_interval_is_wide) {
    const tally shares = play(&noisy, 1.01);
    cr_assert(shares.kept > 0.7 && shares.certain < 0.3, "%g %g", shares.kept, shares.certain);
    cr_assert_gt(play(&quiet, 1.01).kept, 0.99);
}

Test(verdict, loss_is_not_kept) {
    cr_assert_lt(play(&noisy, 0.99).kept, 0.08);
    cr_assert_lt(play(&noisy, 0.98).kept, 0.02);
    cr_assert_eq(play(&quiet, 0.99).kept, 0);
}

Test(verdict, lucky_place_in_memory_is_not_taken_for_a_certain_gain) {
    const machine fickle = {0.001, 0.01, WN_MAX_STAGES, 32};
    const tally shares = play(&fickle, 1);
    cr_assert(shares.certain < 0.03 && shares.covered > 0.93, "%g %g", shares.certain, shares.covered);
}

Test(verdict, plain_answer_takes_few_stages) {
    cr_assert_lt(play(&quiet, 1.2).stages, 1.1);
    cr_assert_lt(play(&quiet, 0.8).stages, 1.1);
    cr_assert_lt(play(&quiet, 1.03).stages, 3.1);
}

Test(verdict, two_pairs_keep_nothing) {
    wn_pairs evidence = {0};
    wn_pairs_add(&evidence, true, 2, 1);
    wn_pairs_add(&evidence, false, 2, 1);
    cr_assert_not(wn_weigh_pairs(&evidence).kept);
    wn_pairs_add(&evidence, false, 2, 1);
    const wn_model_verdict verdict = wn_weigh_pairs(&evidence);
    cr_assert(verdict.kept && !verdict.certain);
}
