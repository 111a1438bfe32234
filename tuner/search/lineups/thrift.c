/* Solves with the times that are known and estimates for the rest, races what that picks, and solves again. The last
 * solution is made of checked choices alone. */
#include "tuner/search/lineups/thrift.h"

#include <math.h>
#include <string.h>

#include "dispatch/lineup.h"
#include "graph/fit.h"

/* Only so that measured times can stand beside estimates. */
#define CYCLES_PER_US 3000.0

/* A choice that was never timed counts as this much slower than its estimate says, and any as this much slower than the
 * winner, so that only memory is a reason to change. */
#define UNTIMED_RATIO 1.1
#define RIVAL_RATIO 1.005

/* Of the programs' time, what sharing all of their packings is worth. */
#define SHARING_WORTH 0.02

enum { RACING_ROUNDS = 3, CORRECTIONS = 4 };

typedef struct thrift thrift;

/* The plans that one entry decides: those with one key, and one choice so far. */
typedef struct group {
    const thrift *thrift;
    const wn_plan *first;
    bool streamed;
    struct {
        wn_member_plan *items;
        size_t count, capacity;
    } plans;
    bool *in_program;
    wn_race_record race;
    const char *asked[RACING_ROUNDS]; /* the choices that were wished for */
    wn_choice pick;
    bool changed, takes_memory;
} group;

struct thrift {
    wn_tuning *tuning;
    const wn_context *context;
    const wn_program *const *programs;
    size_t count, limit;
    bool checked_only;
    struct {
        group *items;
        size_t count, capacity;
    } groups;
    wn_pool pool;
    wn_error *error;
};

static const wn_context *context_of(const wn_program *const *programs, size_t count) {
    for (size_t p = 0; p < count; p++)
        if (wn_program_plan_count(programs[p]) > 0)
            return wn_program_plan_at(programs[p], 0)->context;
    return NULL;
}

static wn_status describe_plan(const wn_program *program, size_t index, wn_pool *pool, wn_member_plan *member,
                               wn_error *error) {
    const wn_plan *plan = wn_program_plan_at(program, index);
    wn_problem *problem = wn_pool_allocate(pool, 1, sizeof *problem);
    if (!problem)
        return wn_out_of_memory(error);
    *member = wn_program_member(program, index, problem);
    return wn_problem_scan(plan->context->ops, plan->context->op_count, plan->info.problem, problem, error);
}

/* Counting bytes */

/* With entries, as the program would be with those for its lineup. */
static wn_status add_program(wn_menu *menu, const wn_program *program, const char *entries, wn_error *error) {
    const size_t count = wn_program_plan_count(program);
    wn_member_plan *members = wn_pool_allocate(&menu->pool, count + 1, sizeof *members);
    wn_lineup *lineup = wn_pool_allocate(&menu->pool, 1, sizeof *lineup);
    if (!members || !lineup)
        return wn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        WN_TRY(describe_plan(program, i, &menu->pool, &members[i], error));
        if (entries) {
            *lineup = wn_lineup_of(entries);
            members[i].request.lineup = lineup;
        } else {
            members[i].request.choice = &wn_program_plan_at(program, i)->choice;
        }
        wn_menu_line *line;
        WN_TRY(wn_menu_add(menu, &members[i], 1, NULL, &line, error));
    }
    return WN_OK;
}

static wn_status count_bytes(const wn_program *const *programs, size_t count, const char *const *entries, size_t *bytes,
                             wn_error *error) {
    const wn_context *context = context_of(programs, count);
    *bytes = 0;
    if (!context)
        return WN_OK;
    wn_menu menu = wn_menu_over(context);
    menu.as_if_empty = true;
    wn_status status = WN_OK;
    for (size_t p = 0; p < count && status == WN_OK; p++)
        status = add_program(&menu, programs[p], entries ? entries[p] : NULL, error);
    if (status == WN_OK)
        *bytes = wn_knapsack_bytes(menu.lines.items, menu.lines.count, &(wn_allowance){0});
    wn_menu_release(&menu);
    return status;
}

wn_status wn_thrift_bytes(const wn_program *const *programs, size_t count, size_t *bytes, wn_error *error) {
    return count_bytes(programs, count, NULL, bytes, error);
}

/* Groups */

static wn_status find_race(thrift *t, group *g) {
    wn_setting setting = t->tuning->context->setting;
    setting.streamed = g->streamed;
    return wn_db_find_race(t->tuning->db, &t->tuning->context->device, g->first->info.key, &setting, &t->pool, &g->race,
                           t->error);
}

static wn_status find_group(thrift *t, const wn_plan *plan, bool streamed, group **found) {
    for (*found = t->groups.items; *found < t->groups.items + t->groups.count; (*found)++)
        if ((*found)->streamed == streamed && wn_same_choice(&(*found)->first->choice, &plan->choice) &&
            strcmp((*found)->first->info.key, plan->info.key) == 0)
            return WN_OK;
    bool *in_program = wn_pool_allocate(&t->pool, t->count, sizeof *in_program);
    if (!in_program || !WN_GROW(t->pool.allocator, &t->groups))
        return wn_out_of_memory(t->error);
    *found = &t->groups.items[t->groups.count++];
    **found = (group){t, plan, streamed, .in_program = in_program};
    return find_race(t, *found);
}

static double program_cycles(const wn_program *program) {
    double cycles = 1;
    for (size_t i = 0; i < wn_program_plan_count(program); i++)
        cycles += wn_program_plan_at(program, i)->cycles * (double)wn_program_plan_runs(program, i);
    return cycles;
}

/* A percent lost counts the same in each shape, however long it takes. */
static wn_status make_groups(thrift *t) {
    double longest = 0;
    for (size_t p = 0; p < t->count; p++)
        longest = fmax(longest, program_cycles(t->programs[p]));
    for (size_t p = 0; p < t->count; p++) {
        const wn_program *program = t->programs[p];
        const double weight = longest / program_cycles(program);
        for (size_t i = 0; i < wn_program_plan_count(program); i++) {
            group *g;
            WN_TRY(find_group(t, wn_program_plan_at(program, i), wn_program_streamed(program), &g));
            if (!WN_GROW(t->pool.allocator, &g->plans))
                return wn_out_of_memory(t->error);
            wn_member_plan *member = &g->plans.items[g->plans.count++];
            WN_TRY(describe_plan(program, i, &t->pool, member, t->error));
            member->weight *= weight;
            g->in_program[p] = true;
        }
    }
    return WN_OK;
}

/* Times */

static wn_choice plain_form(const wn_choice *choice) {
    wn_choice plain = *choice;
    plain.repack = plain.lean = false;
    return plain;
}

/* NULL unless it is of the variant as it is now. */
static const wn_measurement *measurement_of(const group *g, const wn_choice *choice) {
    char text[WN_CHOICE_TEXT_SIZE];
    wn_choice_text(choice, text);
    for (size_t i = 0; i < g->race.measurement_count; i++)
        if (g->race.measurements[i].fingerprint == choice->entry->fingerprint &&
            strcmp(g->race.measurements[i].choice, text) == 0)
            return &g->race.measurements[i];
    return NULL;
}

static bool is_checked(const group *g, const wn_choice *choice) {
    const wn_measurement *measurement = measurement_of(g, choice);
    return measurement && wn_has_passed(measurement) && measurement->thorough;
}

/* Repacking does not mend a kernel that was rejected. A choice that was wished for in vain is not asked for again. */
static bool is_barred(const group *g, const wn_choice *choice) {
    const wn_choice plain = plain_form(choice);
    const wn_measurement *own = measurement_of(g, choice), *base = measurement_of(g, &plain);
    char text[WN_CHOICE_TEXT_SIZE];
    wn_choice_text(choice, text);
    bool settled = g->thrift->checked_only;
    for (size_t i = 0; i < RACING_ROUNDS; i++)
        settled |= g->asked[i] && strcmp(g->asked[i], text) == 0;
    return (own && !wn_has_passed(own)) || (base && !wn_has_passed(base)) || (settled && !is_checked(g, choice)) ||
           (!g->thrift->limit && (choice->repack || choice->lean));
}

/* Measured cycles over estimated ones; NAN if it has no time. Paired times are the better ones. */
static double scale_of(const group *g, const wn_choice *choice) {
    const wn_measurement *measurement = measurement_of(g, choice);
    if (!measurement)
        return NAN;
    const double paired = measurement->relative * g->race.winner_us;
    const wn_probe probe = wn_plan_probe(g->thrift->context, g->plans.items->request.problem, choice, g->streamed);
    return (isfinite(paired) ? paired : measurement->median_us) * CYCLES_PER_US / fmax(probe.cycles, 1);
}

static double cycles_of(const wn_menu_line *line, const wn_choice *choice, double estimate) {
    const group *g = line->user;
    const double known = scale_of(g, &g->first->choice), usual = isfinite(known) ? known : 1;
    if (line->line.count == 0)
        return estimate * usual;
    if (is_barred(g, choice))
        return NAN;
    const wn_choice plain = plain_form(choice);
    double scale = scale_of(g, choice);
    scale = isfinite(scale) ? scale : scale_of(g, &plain);
    scale = isfinite(scale) ? scale : usual * UNTIMED_RATIO;
    return fmax(estimate * scale, line->line.items[0].cycles * RIVAL_RATIO);
}

/* Solving */

static wn_status solve_menu(thrift *t, wn_menu *menu, size_t limit) {
    double cycles = 0;
    for (group *g = t->groups.items; g < t->groups.items + t->groups.count; g++) {
        wn_menu_line *line;
        WN_TRY(wn_menu_add(menu, g->plans.items, g->plans.count, g, &line, t->error));
        cycles += line->line.items[0].cycles;
    }
    wn_allowance allowance = {limit ? limit : SIZE_MAX};
    const size_t bytes = wn_knapsack_bytes(menu->lines.items, menu->lines.count, &allowance);
    allowance.price = t->count > 1 && bytes ? SHARING_WORTH * cycles / (double)bytes : 0;
    if (bytes > allowance.limit || allowance.price > 0)
        WN_TRY(wn_menu_solve(menu, &allowance, t->error));
    for (size_t i = 0; i < t->groups.count; i++) {
        const wn_line *line = menu->lines.items[i];
        const wn_offer *offer = &line->items[line->pick];
        group *g = &t->groups.items[i];
        g->pick = offer->choice;
        g->changed = line->pick > 0;
        g->takes_memory = offer->holding_count || offer->peaks[WN_PEAK_SHARED] || offer->peaks[WN_PEAK_PER_THREAD];
    }
    return WN_OK;
}

static wn_status solve(thrift *t, size_t limit) {
    wn_menu menu = wn_menu_over(t->context);
    menu.as_if_empty = true;
    menu.cycles = cycles_of;
    const wn_status status = solve_menu(t, &menu, limit);
    wn_menu_release(&menu);
    return status;
}

/* Sets *raced if anything was. */
static wn_status race_picks(thrift *t, int round, bool *raced) {
    for (group *g = t->groups.items; g < t->groups.items + t->groups.count; g++) {
        if (!g->changed || is_checked(g, &g->pick) || wn_worker_expired(&t->tuning->worker))
            continue;
        char text[WN_CHOICE_TEXT_SIZE];
        wn_choice_text(&g->pick, text);
        if (!(g->asked[round] = wn_pool_copy(&t->pool, text, strlen(text))))
            return wn_out_of_memory(t->error);
        const wn_wishes wishes = {&g->asked[round], 1, .only = true, .thorough = true, .uncounted = true};
        const wn_job *job;
        WN_TRY(wn_tune_one(t->tuning, g->first->info.problem, g->streamed, &wishes, &job, t->error));
        WN_TRY(find_race(t, g));
        *raced = true;
    }
    return WN_OK;
}

static void print_entries(const thrift *t, size_t program, wn_text *text) {
    for (const group *g = t->groups.items; g < t->groups.items + t->groups.count; g++) {
        if (!g->in_program[program] || !(g->changed || (t->limit && g->takes_memory && is_checked(g, &g->pick))))
            continue;
        char choice[WN_CHOICE_TEXT_SIZE];
        wn_choice_text(&g->pick, choice);
        wn_print(text, "%s\t%s\n", g->first->info.key, choice);
    }
}

static wn_status write_entries(const thrift *t, wn_pool *pool, const char **entries) {
    for (size_t p = 0; p < t->count; p++) {
        char none[1];
        wn_text text = wn_text_over(none, sizeof none);
        print_entries(t, p, &text);
        char *room = wn_pool_allocate(pool, text.length + 1, 1);
        if (!room)
            return wn_out_of_memory(t->error);
        text = wn_text_over(room, text.length + 1);
        print_entries(t, p, &text);
        entries[p] = room;
    }
    return WN_OK;
}

/* An entry also decides the children that have its key, which the solver does not know, so the result is counted. */
static wn_status settle(thrift *t, wn_pool *pool, const char **entries) {
    size_t aim = t->limit, bytes = 0;
    t->checked_only = true;
    for (int i = 0; i < CORRECTIONS; i++) {
        WN_TRY(solve(t, aim));
        WN_TRY(write_entries(t, pool, entries));
        WN_TRY(count_bytes(t->programs, t->count, entries, &bytes, t->error));
        if (!t->limit || bytes <= t->limit)
            return WN_OK;
        aim = bytes - t->limit < aim ? aim - (bytes - t->limit) : 1;
    }
    return WN_ERROR_MEMORY;
}

static wn_status find_lineups(thrift *t, wn_pool *pool, const char **entries) {
    WN_TRY(make_groups(t));
    bool raced = true;
    for (int round = 0; round < RACING_ROUNDS && raced && (round == 0 || !wn_worker_expired(&t->tuning->worker));
         round++) {
        raced = false;
        WN_TRY(solve(t, t->limit));
        WN_TRY(race_picks(t, round, &raced));
    }
    const wn_status status = settle(t, pool, entries);
    if (status != WN_ERROR_MEMORY || !t->limit)
        return status;
    return wn_fail(t->error, status, "no lineup keeps the memory limit of %zu bytes yet: %s", t->limit,
                   wn_worker_expired(&t->tuning->worker)
                       ? "time ran out before its lean choices were checked; run the same command again"
                       : "too few lean choices passed their checks; raise --max-memory");
}

wn_status wn_thrift_lineups(wn_tuning *tuning, const wn_program *const *programs, size_t count, size_t limit,
                            wn_pool *pool, const char **entries, wn_error *error) {
    thrift t = {tuning, context_of(programs, count),       programs,      count,
                limit,  .pool.allocator = pool->allocator, .error = error};
    for (size_t p = 0; p < count; p++)
        entries[p] = "";
    if (!t.context || (!limit && (count < 2 || wn_worker_expired(&tuning->worker))))
        return WN_OK;
    const wn_status status = find_lineups(&t, pool, entries);
    for (size_t i = 0; i < t.groups.count; i++)
        wn_release(t.pool.allocator, t.groups.items[i].plans.items);
    wn_release(t.pool.allocator, t.groups.items);
    wn_pool_release(&t.pool);
    return status;
}
