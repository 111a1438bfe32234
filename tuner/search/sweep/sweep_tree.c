/* A node fits  log(time / estimate) = the problem's own offset + the parent's log factor + the choice's terms.
 * The offset takes up the unit, the drift of the machine, and whatever all of a problem's estimates get wrong alike. */
#include "tuner/search/sweep/sweep_tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each term starts as if this many trials had shown it to be 0. */
#define PRIOR_TRIALS 2.0

/* A trial that misses the fit by more than this, and by more than trials do on average, pulls no harder for it
 * (Huber's loss). */
#define OUTLIER 0.15

enum { PASSES = 10, FEWEST_IN_LEAF = 12 };

/* A trial that was raced. */
typedef struct point {
    const wn_seen_choice *choice;
    double residual, weight;
} point;

/* One problem's points. */
typedef struct group {
    const wn_raced_problem *problem;
    point *points, *end;
    int64_t number; /* by which groups are being sorted */
} group;

typedef struct sum {
    double weighted, weight;
} sum;

/* The arrays serve each node in turn. */
typedef struct grower {
    const wn_sweep_evidence *evidence;
    wn_pool *pool;
    group *groups;
    point *points;
    size_t point_count, term_count;
    double *terms;
    sum *sums, *totals;
} grower;

static void add_point(sum *to, const point *p) {
    to->weighted += p->weight * p->residual;
    to->weight += p->weight;
}

static void gather(grower *g, wn_sweep_node *node) {
    point *next = g->points;
    for (size_t i = 0; i < node->count; i++) {
        const wn_raced_problem *problem = node->problems[i];
        g->groups[i] = (group){problem, next};
        for (const wn_sweep_trial *trial = problem->trials; trial < problem->trials + problem->count; trial++) {
            if (isnan(trial->time))
                continue;
            *next++ = (point){trial->choice, log(trial->time / wn_node_time(node, trial)), 1};
            node->races[trial->choice->index]++;
        }
        g->groups[i].end = next;
    }
    g->point_count = (size_t)(next - g->points);
}

static void fit_offsets(grower *g, size_t count) {
    double missed = 0;
    for (const group *in = g->groups; in < g->groups + count; in++) {
        sum total = {0};
        for (const point *p = in->points; p < in->end; p++)
            add_point(&total, p);
        for (point *p = in->points; p < in->end; p++) {
            p->residual -= total.weighted / total.weight;
            missed += fabs(p->residual);
        }
    }
    const double outlier = fmax(OUTLIER, missed / (double)g->point_count);
    for (point *p = g->points; p < g->points + g->point_count; p++)
        p->weight = outlier / fmax(outlier, fabs(p->residual));
}

/* No point has two of the terms that stand at one position, so each of those can be solved for alone. */
static void fit_terms_at(grower *g, int position) {
    point *const end = g->points + g->point_count;
    memset(g->sums, 0, g->term_count * sizeof *g->sums);
    for (const point *p = g->points; p < end; p++)
        if (position < p->choice->term_count)
            add_point(&g->sums[p->choice->terms[position]], p);
    for (size_t term = 0; term < g->term_count; term++) {
        sum *s = &g->sums[term];
        s->weighted = s->weight > 0 ? (s->weighted - PRIOR_TRIALS * g->terms[term]) / (s->weight + PRIOR_TRIALS) : 0;
        g->terms[term] += s->weighted;
    }
    for (point *p = g->points; p < end; p++)
        if (position < p->choice->term_count)
            p->residual -= g->sums[p->choice->terms[position]].weighted;
}

static void fit_factors(grower *g, wn_sweep_node *node) {
    int positions = 0;
    for (size_t i = 0; i < g->point_count; i++)
        positions = (int)wn_max(positions, g->points[i].choice->term_count);
    memset(g->terms, 0, g->term_count * sizeof *g->terms);
    for (int pass = 0; pass <= PASSES; pass++) {
        fit_offsets(g, node->count);
        for (int position = 0; pass < PASSES && position < positions; position++)
            fit_terms_at(g, position);
    }
    for (size_t i = 0; i < node->choice_count; i++) {
        const wn_seen_choice *choice = g->evidence->choices.items[i];
        for (int t = 0; t < choice->term_count; t++)
            node->factors[i] *= exp(g->terms[choice->terms[t]]);
    }
}

/* How much of the squared error a term would remove if it had one value on each side. */
static double worth_of(sum first, sum total) {
    const sum second = {total.weighted - first.weighted, total.weight - first.weight};
    return first.weighted * first.weighted / (first.weight + PRIOR_TRIALS) +
           second.weighted * second.weighted / (second.weight + PRIOR_TRIALS);
}

/* Moves a problem to the first side, and returns what that adds to the split's worth. */
static double move_over(grower *g, const group *moved) {
    double added = 0;
    for (const point *p = moved->points; p < moved->end; p++) {
        for (const int *term = p->choice->terms; term < p->choice->terms + p->choice->term_count; term++) {
            added -= worth_of(g->sums[*term], g->totals[*term]);
            add_point(&g->sums[*term], p);
            added += worth_of(g->sums[*term], g->totals[*term]);
        }
    }
    return added;
}

static int by_number(const void *first, const void *second) {
    const group *a = first, *b = second;
    const int order = (a->number > b->number) - (a->number < b->number);
    return order ? order : (a->problem > b->problem) - (a->problem < b->problem);
}

static void sort_groups(grower *g, size_t count, int axis) {
    for (size_t i = 0; i < count; i++)
        g->groups[i].number = g->groups[i].problem->numbers[axis];
    qsort(g->groups, count, sizeof *g->groups, by_number);
}

/* Returns how many problems go to the first child, which it puts first; 0 for no split. */
static size_t split(grower *g, wn_sweep_node *node) {
    memset(g->totals, 0, g->term_count * sizeof *g->totals);
    for (const point *p = g->points; p < g->points + g->point_count; p++)
        for (int t = 0; t < p->choice->term_count; t++)
            add_point(&g->totals[p->choice->terms[t]], p);
    double best = 0;
    size_t taken = 0;
    for (int axis = 0; axis < WN_SWEEP_NUMBERS; axis++) {
        sort_groups(g, node->count, axis);
        memset(g->sums, 0, g->term_count * sizeof *g->sums);
        double worth = 0;
        for (size_t i = 1; i + FEWEST_IN_LEAF <= node->count; i++) {
            worth += move_over(g, &g->groups[i - 1]);
            const int64_t below = g->groups[i - 1].number, above = g->groups[i].number;
            if (i < FEWEST_IN_LEAF || below == above || worth <= best)
                continue;
            best = worth;
            taken = i;
            node->axis = axis;
            node->threshold = wn_min(above - 1, wn_max(below, (int64_t)sqrt((double)below * (double)above)));
        }
    }
    sort_groups(g, node->count, node->axis);
    for (size_t i = 0; i < node->count; i++)
        node->problems[i] = g->groups[i].problem;
    return taken;
}

static wn_sweep_node *grow(grower *g, const double *inherited, const wn_raced_problem **problems, size_t count,
                           int depth) {
    wn_sweep_node *node = wn_pool_allocate(g->pool, 1, sizeof *node);
    if (!node)
        return NULL;
    *node = (wn_sweep_node){problems, count, g->evidence->choices.count};
    node->factors = wn_pool_allocate(g->pool, node->choice_count + 1, sizeof *node->factors);
    node->races = wn_pool_allocate(g->pool, node->choice_count + 1, sizeof *node->races);
    if (!node->factors || !node->races)
        return NULL;
    for (size_t i = 0; i < node->choice_count; i++)
        node->factors[i] = inherited ? inherited[i] : 1;
    gather(g, node);
    fit_factors(g, node);
    const size_t taken = depth < WN_TREE_DEPTH ? split(g, node) : 0;
    if (!taken)
        return node;
    node->children[0] = grow(g, node->factors, problems, taken, depth + 1);
    node->children[1] = grow(g, node->factors, problems + taken, count - taken, depth + 1);
    return node->children[0] && node->children[1] ? node : NULL;
}

wn_sweep_node *wn_grow_tree(const wn_sweep_evidence *evidence, const wn_raced_problem **problems, size_t count,
                            wn_pool *pool) {
    size_t races = 0;
    for (size_t i = 0; i < evidence->choices.count; i++)
        races += (size_t)evidence->choices.items[i]->races;
    wn_pool scratch = {.allocator = pool->allocator};
    grower g = {evidence, pool, .term_count = evidence->terms_by_text.count};
    g.groups = wn_pool_allocate(&scratch, count + 1, sizeof *g.groups);
    g.points = wn_pool_allocate(&scratch, races + 1, sizeof *g.points);
    g.terms = wn_pool_allocate(&scratch, g.term_count + 1, sizeof *g.terms);
    g.sums = wn_pool_allocate(&scratch, g.term_count + 1, sizeof *g.sums);
    g.totals = wn_pool_allocate(&scratch, g.term_count + 1, sizeof *g.totals);
    wn_sweep_node *root =
        g.groups && g.points && g.terms && g.sums && g.totals ? grow(&g, NULL, problems, count, 0) : NULL;
    wn_pool_release(&scratch);
    return root;
}

const wn_sweep_node *wn_node_for(const wn_sweep_node *node, const int64_t *numbers, int depth) {
    for (; depth > 0 && node->children[0]; depth--)
        node = node->children[numbers[node->axis] > node->threshold];
    return node;
}

double wn_node_time(const wn_sweep_node *node, const wn_sweep_trial *trial) {
    const size_t index = (size_t)trial->choice->index;
    return index < node->choice_count ? trial->estimate * node->factors[index] : INFINITY;
}
