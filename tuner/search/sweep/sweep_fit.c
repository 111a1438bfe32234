#include "tuner/search/sweep/sweep_fit.h"

#include <math.h>

/* Being slower than untuned is worse than missing as much of a gain, by this factor. */
#define HARM_WEIGHT 2.0

/* Rules are kept if their mean gain, less this many standard errors, is still this much. */
#define STANDARD_ERRORS 2.5
#define LEAST_GAIN 0.002

enum { HELD_OUT_EVERY = 5, FOLDS = 4, FEWEST_RACES = 2 };

/* The boldest comes last, and so must do strictly better than the others. */
static const double margins[] = {0.2, 0.1, 0.05, 0.025};

/* How bold the rules are. */
typedef struct stance {
    int depth;
    size_t margin;
} stance;

typedef struct gains {
    double of[WN_TREE_DEPTH + 1][WN_COUNT(margins)];
} gains;

typedef struct fitter {
    const wn_sweep_evidence *evidence;
    wn_pool *pool;
    gains *gains; /* for each problem, from a tree that never saw it */
    stance stance;
    bool proven;
    wn_sweep_fit *fit;
} fitter;

static bool is_held_out(size_t index) {
    return index % HELD_OUT_EVERY == HELD_OUT_EVERY - 1;
}

size_t wn_fitted_count(size_t problems) {
    return problems - problems / HELD_OUT_EVERY;
}

/* FOLDS for a problem that is held out. */
static size_t fold_of(size_t index) {
    return is_held_out(index) ? FOLDS : wn_fitted_count(index) % FOLDS;
}

static bool may_serve(const wn_sweep_node *node, const wn_seen_choice *choice, const bool *listed) {
    return listed ? listed[choice->index]
                  : choice->thorough && !choice->rejected && node->races[choice->index] >= FEWEST_RACES;
}

/* As dispatch does with a rule that lists these choices; NULL lists all that may serve. */
static const wn_sweep_trial *pick(const wn_sweep_node *node, const bool *listed, double margin,
                                  const wn_raced_problem *problem) {
    const wn_sweep_trial *picked = problem->trials;
    if (!may_serve(node, picked->choice, listed))
        return picked;
    double bar = (1 - margin) * wn_node_time(node, picked);
    for (const wn_sweep_trial *trial = problem->trials + 1; trial < problem->trials + problem->count; trial++) {
        if (may_serve(node, trial->choice, listed) && wn_node_time(node, trial) < bar) {
            picked = trial;
            bar = wn_node_time(node, trial);
        }
    }
    return picked;
}

/* A pick that was never raced is taken to miss by the margin that it promised. */
static double gain_of(const wn_raced_problem *problem, const wn_sweep_trial *picked, double margin) {
    const double gain = isnan(picked->time) ? -margin : log(problem->trials[0].time / picked->time);
    return gain < 0 ? HARM_WEIGHT * gain : gain;
}

/* From the problems that are neither held out nor in this fold. */
static wn_sweep_node *tree_without(const wn_sweep_evidence *evidence, size_t fold, wn_pool *pool) {
    const wn_raced_problem **problems =
        (const wn_raced_problem **)wn_pool_allocate(pool, evidence->problems.count + 1, sizeof *problems);
    size_t count = 0;
    for (size_t i = 0; problems && i < evidence->problems.count; i++)
        if (!is_held_out(i) && fold_of(i) != fold)
            problems[count++] = &evidence->problems.items[i];
    return problems ? wn_grow_tree(evidence, problems, count, pool) : NULL;
}

static bool score_fold(fitter *f, size_t fold) {
    wn_pool pool = {.allocator = f->pool->allocator};
    const wn_sweep_node *tree = tree_without(f->evidence, fold, &pool);
    for (size_t i = 0; tree && i < f->evidence->problems.count; i++) {
        const wn_raced_problem *problem = &f->evidence->problems.items[i];
        for (int depth = 0; fold_of(i) == fold && depth <= WN_TREE_DEPTH; depth++) {
            const wn_sweep_node *node = wn_node_for(tree, problem->numbers, depth);
            for (size_t m = 0; m < WN_COUNT(margins); m++)
                f->gains[i].of[depth][m] = gain_of(problem, pick(node, NULL, margins[m], problem), margins[m]);
        }
    }
    const bool grown = tree != NULL;
    wn_pool_release(&pool);
    return grown;
}

/* Those that are held out have gains of 0, and are not counted. */
static double assured_gain(const fitter *f, stance s) {
    const double count = (double)wn_fitted_count(f->evidence->problems.count);
    double sum = 0, squares = 0;
    for (size_t i = 0; i < f->evidence->problems.count; i++) {
        const double gain = f->gains[i].of[s.depth][s.margin];
        sum += gain;
        squares += gain * gain;
    }
    const double variance = fmax(0, squares - sum * sum / count) / (count - 1);
    return sum / count - STANDARD_ERRORS * sqrt(variance / count);
}

static void choose_stance(fitter *f) {
    double best = LEAST_GAIN;
    for (stance s = {0}; s.depth <= WN_TREE_DEPTH; s.depth++) {
        for (s.margin = 0; s.margin < WN_COUNT(margins); s.margin++) {
            const double gain = assured_gain(f, s);
            if (gain <= best)
                continue;
            best = gain * 1.02; /* more boxes must earn their place */
            f->stance = s;
            f->proven = true;
        }
    }
}

/* Lists the defaults of the node's problems, and what would displace them. Returns whether anything would, and would
 * have gained in this box. */
static bool list_choices(const fitter *f, const wn_sweep_node *node, bool *listed) {
    double gain = 0;
    bool displaced = false;
    for (size_t i = 0; i < node->count; i++) {
        const wn_raced_problem *problem = node->problems[i];
        const wn_sweep_trial *picked = pick(node, NULL, margins[f->stance.margin], problem);
        listed[problem->trials[0].choice->index] = may_serve(node, problem->trials[0].choice, NULL);
        listed[picked->choice->index] = may_serve(node, picked->choice, NULL);
        displaced |= picked != problem->trials;
        gain += f->gains[problem - f->evidence->problems.items].of[f->stance.depth][f->stance.margin];
    }
    return displaced && gain > 0;
}

static double best_time(const wn_raced_problem *problem) {
    double best = INFINITY;
    for (size_t i = 0; i < problem->count; i++)
        best = fmin(best, problem->trials[i].time);
    return best;
}

/* With nothing listed, it is the loss of the defaults. Means are geometric. */
static wn_rule_loss held_out_loss(const fitter *f, const wn_sweep_node *node, const bool *listed, const wn_rule *rule) {
    double sum = 0, default_sum = 0, worst = NAN;
    int count = 0;
    for (size_t i = 0; i < f->evidence->problems.count; i++) {
        const wn_raced_problem *problem = &f->evidence->problems.items[i];
        if (!is_held_out(i) || !wn_box_holds(&rule->box, problem->numbers))
            continue;
        const double time = (listed ? pick(node, listed, rule->margin, problem) : problem->trials)->time;
        if (isnan(time))
            continue;
        const double best = best_time(problem);
        sum += log(time / best);
        default_sum += log(problem->trials[0].time / best);
        worst = fmax(worst, time / best - 1);
        count++;
    }
    return count ? (wn_rule_loss){count, expm1(sum / count), worst, expm1(default_sum / count)}
                 : (wn_rule_loss){0, NAN, NAN, NAN};
}

static bool add_rule(fitter *f, const wn_sweep_node *node, const wn_box *box) {
    wn_rule *rule = &f->fit->rules[f->fit->rule_count++];
    *rule = (wn_rule){.box = *box, .margin = margins[f->stance.margin], .fitted = (int)node->count};
    bool *listed = wn_pool_allocate(f->pool, node->choice_count + 1, sizeof *listed);
    rule->options = wn_pool_allocate(f->pool, node->choice_count + 1, sizeof *rule->options);
    if (!listed || !rule->options)
        return false;
    const bool promising = f->proven && list_choices(f, node, listed);
    rule->loss = held_out_loss(f, node, listed, rule);
    if (!promising || rule->loss.mean > rule->loss.default_mean) {
        rule->loss = held_out_loss(f, node, NULL, rule);
        rule->options[rule->option_count++] = (wn_rule_option){WN_RULE_DEFAULT, .factor = 1};
        return true;
    }
    for (size_t i = 0; i < node->choice_count; i++) {
        const wn_seen_choice *choice = f->evidence->choices.items[i];
        if (listed[i])
            rule->options[rule->option_count++] =
                (wn_rule_option){choice->text, choice->variant, choice->fingerprint, node->factors[i]};
    }
    return true;
}

static bool add_rules(fitter *f, const wn_sweep_node *node, const wn_box *box, int depth) {
    if (depth == f->stance.depth || !node->children[0])
        return add_rule(f, node, box);
    wn_box first = *box, second = *box;
    first.high[node->axis] = node->threshold;
    second.low[node->axis] = node->threshold + 1;
    return add_rules(f, node->children[0], &first, depth + 1) && add_rules(f, node->children[1], &second, depth + 1);
}

static wn_box box_around(const wn_sweep_evidence *evidence) {
    wn_box box = {.count = WN_SWEEP_NUMBERS};
    for (int axis = 0; axis < box.count; axis++) {
        box.low[axis] = INT64_MAX;
        for (size_t i = 0; i < evidence->problems.count; i++) {
            box.low[axis] = wn_min(box.low[axis], evidence->problems.items[i].numbers[axis]);
            box.high[axis] = wn_max(box.high[axis], evidence->problems.items[i].numbers[axis]);
        }
    }
    return box;
}

wn_status wn_fit_sweep(const wn_sweep_evidence *evidence, wn_pool *pool, wn_sweep_fit *fit, wn_error *error) {
    *fit = (wn_sweep_fit){0};
    if (evidence->problems.count < WN_FEWEST_TO_FIT)
        return WN_OK;
    fitter f = {evidence, pool, wn_pool_allocate(pool, evidence->problems.count, sizeof *f.gains), .fit = fit};
    fit->rules = wn_pool_allocate(pool, (size_t)1 << WN_TREE_DEPTH, sizeof *fit->rules);
    fit->tree = tree_without(evidence, FOLDS, pool);
    bool enough_memory = f.gains && fit->rules && fit->tree;
    for (size_t fold = 0; enough_memory && fold < FOLDS; fold++)
        enough_memory = score_fold(&f, fold);
    if (!enough_memory)
        return wn_out_of_memory(error);
    choose_stance(&f);
    const wn_box box = box_around(evidence);
    return add_rules(&f, fit->tree, &box, 0) ? WN_OK : wn_out_of_memory(error);
}
