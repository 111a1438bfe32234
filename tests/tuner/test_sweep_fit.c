/* Fitting a sweep's rules on made-up devices, whose true times are known. */
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "tuner/search/sweep/sweep_fit.h"

enum { ROWS, COLUMNS };
enum { NARROW, MIDDLE, WIDE, OTHER, CHOICES };

static const char *const texts[CHOICES] = {"tiles:vectors=1,block=8", "tiles:vectors=2,block=8",
                                           "tiles:vectors=3,block=8", "other"};

typedef struct device {
    double (*factor)(int choice, const int64_t *numbers); /* the true time over the estimate */
    double noise;                                         /* the most by which a measurement misses, as a logarithm */
} device;

static wn_allocator allocator;
static wn_sweep_evidence evidence;
static wn_pool pool;
static wn_random generator;

static void start(uint64_t seed) {
    cr_assert_eq(wn_allocator_resolve(NULL, &allocator, NULL), WN_OK);
    evidence = wn_sweep_evidence_over(&allocator);
    pool = (wn_pool){.allocator = &allocator};
    generator = (wn_random){seed};
}

static void finish(void) {
    wn_sweep_evidence_release(&evidence);
    wn_pool_release(&pool);
}

static double spread(double most) {
    return exp(wn_random_float(&generator, -most, most));
}

/* MIDDLE has the lowest estimate, but for a few columns NARROW has. The times are the true ones. */
static wn_raced_problem any_problem(const device *d, wn_sweep_trial *trials) {
    wn_raced_problem problem = {.trials = trials, .count = CHOICES};
    for (int i = 0; i < WN_SWEEP_NUMBERS; i++)
        problem.numbers[i] = (int64_t)(64 * spread(4));
    const double size = (double)problem.numbers[ROWS] * (double)problem.numbers[COLUMNS];
    const int incumbent = problem.numbers[COLUMNS] < 4 ? NARROW : MIDDLE;
    for (int i = 0; i < CHOICES; i++) {
        const int choice = (incumbent + i) % CHOICES;
        const double estimate = size * (i ? wn_random_float(&generator, 1.01, 1.1) : 1);
        trials[i] = (wn_sweep_trial){wn_sweep_evidence_choice(&evidence, texts[choice]), estimate,
                                     estimate * d->factor(choice, problem.numbers)};
        cr_assert_not_null(trials[i].choice);
    }
    return problem;
}

/* The machine drifts twofold between races, and one measurement in 20 is half as slow again. */
static void sweep(const device *d, int count) {
    for (int i = 0; i < count; i++) {
        wn_sweep_trial trials[CHOICES];
        const wn_raced_problem problem = any_problem(d, trials);
        const double drift = spread(0.7);
        for (wn_sweep_trial *trial = trials; trial < trials + CHOICES; trial++) {
            trial->time *= drift * spread(d->noise);
            trial->time *= d->noise > 0 && wn_random_int(&generator, 1, 20) == 1 ? 1.5 : 1;
            trial->choice->thorough = true;
        }
        cr_assert(wn_sweep_evidence_add(&evidence, &problem));
    }
}

static wn_sweep_fit fitted(void) {
    wn_sweep_fit fit;
    cr_assert_eq(wn_fit_sweep(&evidence, &pool, &fit, NULL), WN_OK);
    return fit;
}

/* Infinite for a choice that the rule does not list. */
static double factor_in(const wn_rule *rule, const char *choice) {
    for (size_t i = 0; i < rule->option_count; i++)
        if (strcmp(rule->options[i].choice, choice) == 0)
            return rule->options[i].factor;
    return INFINITY;
}

/* The first box starts where all do, and the last ends there. A problem outside them takes the nearest. */
static const wn_sweep_trial *served(const wn_sweep_fit *fit, const wn_raced_problem *problem) {
    if (!fit->rule_count)
        return problem->trials;
    int64_t nearest[WN_SWEEP_NUMBERS];
    for (int i = 0; i < WN_SWEEP_NUMBERS; i++)
        nearest[i] =
            wn_max(fit->rules[0].box.low[i], wn_min(problem->numbers[i], fit->rules[fit->rule_count - 1].box.high[i]));
    const wn_sweep_trial *best = problem->trials;
    for (const wn_rule *rule = fit->rules; rule < fit->rules + fit->rule_count; rule++) {
        double bar = (1 - rule->margin) * best->estimate * factor_in(rule, best->choice->text);
        if (!wn_box_holds(&rule->box, nearest) || isinf(bar))
            continue;
        for (const wn_sweep_trial *trial = problem->trials + 1; trial < problem->trials + problem->count; trial++) {
            const double predicted = trial->estimate * factor_in(rule, trial->choice->text);
            best = predicted < bar ? trial : best;
            bar = fmin(bar, predicted);
        }
    }
    return best;
}

/* The mean share by which the rules' choices are truly slower than the best, on new problems. */
static double true_loss(const device *d, const wn_sweep_fit *fit) {
    enum { COUNT = 500 };
    double sum = 0;
    for (int i = 0; i < COUNT; i++) {
        wn_sweep_trial trials[CHOICES];
        const wn_raced_problem problem = any_problem(d, trials);
        double best = INFINITY;
        for (int c = 0; c < CHOICES; c++)
            best = fmin(best, trials[c].time);
        sum += log(served(fit, &problem)->time / best);
    }
    return expm1(sum / COUNT);
}

static bool any_rule_lists(const wn_sweep_fit *fit, int choice) {
    bool listed = false;
    for (size_t i = 0; i < fit->rule_count; i++)
        listed |= isfinite(factor_in(&fit->rules[i], texts[choice]));
    return listed;
}

static double as_estimated(int choice, const int64_t *numbers) {
    (void)choice, (void)numbers;
    return 1;
}

static double other_is_twice_as_fast(int choice, const int64_t *numbers) {
    (void)numbers;
    return choice == OTHER ? 0.5 : 1;
}

/* Wide tiles gain on many columns and lose on few, and the other variant gains only on a few rows. */
static double depends_on_the_shape(int choice, const int64_t *numbers) {
    if (choice == OTHER)
        return numbers[ROWS] <= 8 ? 0.4 : 2;
    return choice != WIDE ? 1 : numbers[COLUMNS] > 100 ? 0.7 : 1.3;
}

Test(sweep_fit, rules_find_where_the_estimates_are_wrong) {
    const device d = {depends_on_the_shape, 0.05};
    for (uint64_t seed = 0; seed < 10; seed++) {
        start(seed);
        sweep(&d, 300);
        const wn_sweep_fit fit = fitted();
        cr_assert_gt(true_loss(&d, &(wn_sweep_fit){0}), 0.25);
        cr_assert_lt(true_loss(&d, &fit), 0.03, "seed %d", (int)seed);
        finish();
    }
}

Test(sweep_fit, a_dozen_problems_show_a_gross_error) {
    const device d = {other_is_twice_as_fast, 0.05};
    int found = 0;
    for (uint64_t seed = 0; seed < 20; seed++) {
        start(seed);
        sweep(&d, 12);
        const wn_sweep_fit fit = fitted();
        found += any_rule_lists(&fit, OTHER) && true_loss(&d, &fit) < true_loss(&d, &(wn_sweep_fit){0}) / 2;
        finish();
    }
    cr_assert_geq(found, 17);
}

Test(sweep_fit, noise_does_not_displace_good_defaults) {
    const device d = {as_estimated, 0.15};
    int displaced = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        start(seed);
        sweep(&d, WN_FEWEST_TO_FIT + 2 * (int)seed);
        const wn_sweep_fit fit = fitted();
        cr_assert_gt(fit.rule_count, 0);
        displaced += true_loss(&d, &fit) > 0;
        finish();
    }
    cr_assert_leq(displaced, 1);
}

Test(sweep_fit, too_few_problems_give_no_rule, .fini = finish) {
    start(0);
    sweep(&(device){other_is_twice_as_fast}, WN_FEWEST_TO_FIT - 1);
    cr_assert_eq(fitted().rule_count, 0);
}

Test(sweep_fit, only_choices_that_passed_the_thorough_check_and_failed_none_are_listed, .fini = finish) {
    start(0);
    sweep(&(device){other_is_twice_as_fast}, 50);
    wn_seen_choice *other = wn_sweep_evidence_choice(&evidence, texts[OTHER]);
    for (int state = 0; state < 4; state++) {
        other->thorough = state & 1;
        other->rejected = state & 2;
        const wn_sweep_fit fit = fitted();
        cr_assert_eq(any_rule_lists(&fit, OTHER), other->thorough && !other->rejected);
    }
}

Test(sweep_fit, each_problem_lies_in_one_box_and_is_either_fitted_or_held_out, .fini = finish) {
    start(0);
    sweep(&(device){depends_on_the_shape}, 300);
    const wn_sweep_fit fit = fitted();
    cr_assert_gt(fit.rule_count, 2);
    for (size_t p = 0; p < evidence.problems.count; p++) {
        int boxes = 0;
        for (size_t i = 0; i < fit.rule_count; i++)
            boxes += wn_box_holds(&fit.rules[i].box, evidence.problems.items[p].numbers);
        cr_assert_eq(boxes, 1);
    }
    int fitted_count = 0, held_out = 0;
    for (size_t i = 0; i < fit.rule_count; i++) {
        fitted_count += fit.rules[i].fitted;
        held_out += fit.rules[i].loss.count;
    }
    cr_assert_eq(fitted_count, 240);
    cr_assert_eq(held_out, 60);
}

/* In every fifth problem, gives the default the time 2, OTHER this one, and the rest 1. */
static void set_held_out_times(double of_other) {
    const wn_seen_choice *other = wn_sweep_evidence_choice(&evidence, texts[OTHER]);
    for (size_t p = 4; p < evidence.problems.count; p += 5) {
        wn_sweep_trial *trials = evidence.problems.items[p].trials;
        for (int i = 0; i < CHOICES; i++)
            trials[i].time = trials[i].choice == other ? of_other : 1;
        trials[0].time = 2;
    }
}

Test(sweep_fit, the_loss_is_that_of_the_problems_that_were_held_out, .fini = finish) {
    start(0);
    sweep(&(device){other_is_twice_as_fast}, 25);
    set_held_out_times(1.25);
    const wn_sweep_fit fit = fitted();
    cr_assert(fit.rule_count == 1 && any_rule_lists(&fit, OTHER));
    const wn_rule_loss loss = fit.rules[0].loss;
    cr_assert_eq(loss.count, 5);
    cr_assert_float_eq(loss.mean, 0.25, 1e-9);
    cr_assert_float_eq(loss.worst, 0.25, 1e-9);
    cr_assert_float_eq(loss.default_mean, 1, 1e-9);
}

Test(sweep_fit, a_rule_that_loses_to_the_defaults_when_held_out_is_dropped, .fini = finish) {
    start(0);
    sweep(&(device){other_is_twice_as_fast}, 25);
    set_held_out_times(3);
    const wn_sweep_fit fit = fitted();
    cr_assert_eq(fit.rule_count, 1);
    cr_assert_eq(fit.rules[0].option_count, 1);
    cr_assert_str_eq(fit.rules[0].options[0].choice, WN_RULE_DEFAULT);
    cr_assert_float_eq(fit.rules[0].loss.mean, 1, 1e-9);
}

Test(sweep_fit, a_choice_that_was_never_raced_learns_from_its_relatives, .fini = finish) {
    start(0);
    sweep(&(device){other_is_twice_as_fast}, 50);
    const wn_sweep_trial relative = {wn_sweep_evidence_choice(&evidence, "other:unroll=2"), 1};
    const wn_sweep_trial tiles = {wn_sweep_evidence_choice(&evidence, "tiles:vectors=2,block=64"), 1};
    const wn_sweep_node *root = fitted().tree;
    cr_assert_lt(wn_node_time(root, &relative), 0.65 * wn_node_time(root, &tiles));
}
