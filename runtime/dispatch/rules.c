#include "dispatch/rules.h"

#include <math.h>
#include <string.h>

#include "dispatch/gpu.h"
#include "dispatch/winner.h"

/* No number may lie outside a rule's box by more than this factor. */
#define REACH 4.0

typedef struct found_rule {
    wn_table_row row;
    const char *list;                  /* what follows the box in the row's value */
    double setting_distance, distance; /* the second is 0 within the box */
    double volume;
} found_rule;

/* The square of the distance in logarithms; infinite out of reach. A range was measured along the numbers that vary in
 * it, and says nothing of the others. */
static double distance_to(const wn_box *box, const wn_place *place, wn_rule_origin origin) {
    double sum = 0;
    for (int i = 0; i < box->count; i++) {
        const int64_t number = place->numbers[i], nearest = wn_max(box->low[i], wn_min(number, box->high[i]));
        if (nearest == number)
            continue;
        const double larger = (double)wn_max(number, nearest), smaller = (double)wn_min(number, nearest);
        if (smaller <= 0 || larger > smaller * REACH || (origin == WN_RULE_RANGE && box->low[i] == box->high[i]))
            return INFINITY;
        const double step = log(larger / smaller);
        sum += step * step;
    }
    return sum;
}

static double volume_of(const wn_box *box) {
    double volume = 1;
    for (int i = 0; i < box->count; i++)
        volume *= (double)box->high[i] - (double)box->low[i] + 1;
    return volume;
}

/* The setting counts most, then the distance. Of two boxes that hold a problem, the smaller knows more about it. */
static bool is_nearer(const found_rule *a, const found_rule *b) {
    if (a->setting_distance != b->setting_distance)
        return a->setting_distance < b->setting_distance;
    return a->distance != b->distance ? a->distance < b->distance : a->volume < b->volume;
}

static bool find_nearest(const wn_build *build, const wn_place *place, wn_rule_origin origin, found_rule *best) {
    const wn_section *section = &build->context->section;
    const wn_setting setting = wn_cpu_setting(build->context, build->streamed);
    *best = (found_rule){.setting_distance = INFINITY};
    const wn_row_range rows = wn_section_rows(section, WN_ROW_RULE, place->skeleton);
    for (size_t i = rows.begin; i < rows.end; i++) {
        found_rule rule = {wn_section_row(section, i)};
        rule.setting_distance = wn_setting_distance(&rule.row.setting, &setting);
        rule.list = rule.row.value;
        wn_box box;
        if (rule.setting_distance == INFINITY || rule.setting_distance > best->setting_distance ||
            !wn_scan_box(&rule.list, &box) || box.count != place->count)
            continue;
        rule.distance = distance_to(&box, place, origin);
        rule.volume = volume_of(&box);
        if (rule.distance != INFINITY && is_nearer(&rule, best))
            *best = rule;
    }
    return best->list != NULL;
}

static bool scan_figure(const char **cursor, float *value) {
    return wn_scan_literal(cursor, " ") && wn_scan_float(cursor, value) && *value >= 0 && *value != INFINITY;
}

/* False at the end of the list, and where it is damaged. */
static bool scan_option(const char **cursor, char choice[WN_CHOICE_TEXT_SIZE], float *factor) {
    if (!wn_scan_literal(cursor, " "))
        return false;
    const size_t length = strcspn(*cursor, " ");
    if (length >= WN_CHOICE_TEXT_SIZE)
        return false;
    memcpy(choice, *cursor, length);
    choice[length] = 0;
    *cursor += length;
    return scan_figure(cursor, factor);
}

/* One problem meeting one rule. */
typedef struct weighing {
    const wn_build *build;
    const wn_problem *problem;
    const found_rule *rule;
    wn_context untuned; /* factors were fitted to estimates in which children have their defaults */
    bool trusts_plugins;
} weighing;

/* Infinite where the choice may not serve. */
static double estimate(const weighing *self, const wn_choice *choice) {
    wn_probe probe = wn_weigh(self->build, self->problem, choice);
    if (!probe.declined && probe.child_count)
        probe = wn_plan_probe(&self->untuned, self->problem, choice, self->build->streamed);
    return probe.declined ? INFINITY : fmax(probe.cycles, 1);
}

static bool find_default(const weighing *self, wn_choice *choice) {
    return wn_default_choice(&self->untuned, self->problem, self->build->streamed, choice);
}

static bool find_listed(const weighing *self, const char *text, wn_choice *choice) {
    if (strcmp(text, WN_RULE_DEFAULT) == 0)
        return find_default(self, choice);
    if (!wn_choice_parse(self->build->context, text, choice) ||
        (choice->entry->family == WN_FAMILY_PLUGIN && !self->trusts_plugins) || choice->entry->op != self->problem->op)
        return false;
    wn_widen_to_budget(self->build, self->problem, self->rule->row.setting.threads, choice);
    return true;
}

static bool pick(const weighing *self, wn_choice *best) {
    const char *cursor = self->rule->list;
    float margin, factor;
    wn_choice incumbent = {0};
    if (!scan_figure(&cursor, &margin))
        return false;
    const char *rest = cursor;
    const bool only_default = wn_scan_literal(&rest, " " WN_RULE_DEFAULT " ") && !strchr(rest, ' ');
    if (margin > 0 && (only_default || !find_default(self, &incumbent)))
        return false;
    double lowest = INFINITY, to_beat = margin > 0 ? 0 : INFINITY;
    char text[WN_CHOICE_TEXT_SIZE];
    while (scan_option(&cursor, text, &factor)) {
        wn_choice choice;
        if (factor == 0 || !find_listed(self, text, &choice))
            continue;
        const double predicted = estimate(self, &choice) * factor;
        if (wn_same_choice(&choice, &incumbent))
            to_beat = predicted * (1 - margin);
        if (predicted < lowest) {
            lowest = predicted;
            *best = choice;
        }
    }
    return !*cursor && lowest < to_beat;
}

/* A variant from outside has been checked only by the tuner, so it serves only among shapes that it passed. */
static bool serve(const wn_build *build, const wn_problem *problem, const wn_place *place, wn_rule_origin origin,
                  wn_decision *decision, wn_table_row *row) {
    found_rule rule;
    if (!find_nearest(build, place, origin, &rule))
        return false;
    weighing self = {build, problem, &rule, *build->context, origin == WN_RULE_RANGE && rule.distance == 0};
    wn_context_use_table(&self.untuned, NULL);
    wn_choice choice;
    if (!pick(&self, &choice))
        return false;
    static const char *const reasons[][2] = {
        [WN_RULE_RANGE] = {"it lies in a range that was tuned", "it lies near a range that was tuned"},
        [WN_RULE_SWEEP] = {"it lies among shapes that were swept", "it lies near shapes that were swept"},
    };
    *decision = (wn_decision){choice, WN_SOURCE_RULE, reasons[origin][rule.distance > 0]};
    *row = rule.row;
    return true;
}

static bool serve_from_any(const wn_build *build, const wn_problem *problem, const char *key, wn_decision *decision,
                           wn_table_row *row) {
    wn_place place;
    if (wn_range_place(key, &place) && serve(build, problem, &place, WN_RULE_RANGE, decision, row))
        return true;
    wn_sweep_place(problem, &place);
    return serve(build, problem, &place, WN_RULE_SWEEP, decision, row);
}

bool wn_rule_choice(const wn_build *build, const wn_problem *problem, const char *key, wn_decision *decision) {
    wn_table_row row;
    return serve_from_any(build, problem, key, decision, &row);
}

bool wn_range_covers(const wn_context *context, const char *key, bool streamed) {
    wn_place place;
    found_rule rule;
    return wn_range_place(key, &place) &&
           find_nearest(&(wn_build){.context = context, .streamed = streamed}, &place, WN_RULE_RANGE, &rule) &&
           rule.distance == 0;
}

bool wn_serving_rule(const wn_context *context, const wn_problem *problem, bool streamed, wn_table_row *row) {
    wn_problem simple = *problem;
    wn_problem_simplify(&simple);
    char key[WN_PROBLEM_TEXT_SIZE];
    wn_problem_key(problem, key, sizeof key);
    wn_decision decision;
    return serve_from_any(&(wn_build){.context = context, .streamed = streamed}, &simple, key, &decision, row);
}
