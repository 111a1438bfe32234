/* Skeletons and boxes: where a problem lies among rules. */
#include <math.h>
#include <string.h>

#include "dispatch/rules.h"

const char *wn_rule_origin_name(wn_rule_origin origin) {
    static const char *const names[] = {"range", "sweep"};
    return (size_t)origin < WN_COUNT(names) ? names[origin] : NULL;
}

/* Moves past a whole number that stands alone, as a digit of "f32" or of "0.5" does not. */
static bool scan_number(const char *start, const char **cursor, int64_t *value) {
    const char *end = *cursor;
    if (end == start || !strchr("[,=", end[-1]) || !wn_scan_int(&end, value) || !strchr("], :", *end))
        return false;
    *cursor = end;
    return true;
}

bool wn_range_place(const char *key, wn_place *place) {
    wn_text text = wn_text_over(place->skeleton, sizeof place->skeleton);
    place->count = 0;
    bool in_strides = false;
    for (const char *at = key; *at;) {
        int64_t value;
        if (wn_scan_literal(&at, "strides=")) {
            wn_print(&text, "strides=");
            in_strides = true;
        } else if (!scan_number(key, &at, &value)) {
            in_strides = in_strides && *at == ',';
            wn_print(&text, "%c", *at++);
        } else if (in_strides) {
            wn_print(&text, "%s", value == 0 ? "0" : value == 1 ? "1" : "*");
        } else if (place->count < WN_MAX_RULE_NUMBERS) {
            place->numbers[place->count++] = value;
            wn_print(&text, "#");
        } else {
            return false;
        }
    }
    return text.length < sizeof place->skeleton;
}

static double size_from_end(const wn_operand *operand, int place) {
    return operand->shape.rank < place ? 1 : fmax((double)wn_dim(operand, -place), 1);
}

static void print_type(wn_text *text, const wn_operand *operand) {
    if (wn_is_present(operand))
        wn_print(text, " %s%s", wn_dtype_name(operand->dtype), operand->constant ? ":const" : "");
}

void wn_sweep_place(const wn_problem *problem, wn_place *place) {
    const wn_operand *input = &problem->inputs[0], *output = &problem->outputs[0];
    wn_text text = wn_text_over(place->skeleton, sizeof place->skeleton);
    wn_print(&text, "%s", problem->op->name);
    for (int i = 0; i < 2 && i < problem->input_count; i++)
        print_type(&text, &problem->inputs[i]);
    wn_print(&text, " -> %s rows=# columns=# height=# channels=# depth=# shrink=#", wn_dtype_name(output->dtype));

    const double elements = fmax((double)wn_elements(output), 1);
    const double columns = size_from_end(output, 1), rows = elements / columns, channels = size_from_end(input, 1);
    const double numbers[] = {rows,
                              columns,
                              size_from_end(output, 2),
                              channels,
                              wn_problem_cost(problem).operations / elements,
                              (double)wn_elements(input) / channels / rows};
    for (place->count = 0; place->count < (int)WN_COUNT(numbers); place->count++)
        place->numbers[place->count] = (int64_t)fmin(fmax(numbers[place->count] + 0.5, 1), 0x1p62);
}

bool wn_box_holds(const wn_box *box, const int64_t *numbers) {
    for (int i = 0; i < box->count; i++)
        if (numbers[i] < box->low[i] || numbers[i] > box->high[i])
            return false;
    return true;
}

void wn_print_box(wn_text *text, const char *skeleton, const wn_box *box) {
    for (int i = 0; i < box->count; i++) {
        if (skeleton) {
            const size_t length = strcspn(skeleton, "#");
            wn_print(text, "%.*s", (int)length, skeleton);
            skeleton += length + (skeleton[length] != 0);
        }
        wn_print(text, "%s%lld", i && !skeleton ? "," : "", (long long)box->low[i]);
        if (box->high[i] != box->low[i])
            wn_print(text, "..%lld", (long long)box->high[i]);
    }
    wn_print(text, "%s", skeleton ? skeleton : "");
}

bool wn_scan_box(const char **cursor, wn_box *box) {
    box->count = 0;
    do {
        const int i = box->count;
        if (i == WN_MAX_RULE_NUMBERS || !wn_scan_int(cursor, &box->low[i]))
            return false;
        box->high[i] = box->low[i];
        if (wn_scan_literal(cursor, "..") && (!wn_scan_int(cursor, &box->high[i]) || box->high[i] < box->low[i]))
            return false;
        box->count++;
    } while (wn_scan_literal(cursor, ","));
    return true;
}
