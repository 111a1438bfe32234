/* Rules serve shapes that were never measured. docs/shapes.md describes them.
 *
 * A rule's row in a table has a skeleton as its key, and this as its value:
 *
 *   BOX MARGIN CHOICE FACTOR CHOICE FACTOR ...      BOX: N or LO..HI for each of the skeleton's numbers, with commas
 *
 * A choice's estimate times its factor predicts its time, in a unit that means something only within the rule. */
#ifndef WN_DISPATCH_RULES_H
#define WN_DISPATCH_RULES_H

#include "dispatch/builder.h"

#define WN_MAX_RULE_NUMBERS 48
#define WN_SKELETON_SIZE 1024
#define WN_BOX_TEXT_SIZE (WN_MAX_RULE_NUMBERS * 44)

/* Stands in a rule for whichever choice is the problem's default. */
#define WN_RULE_DEFAULT "default"

/* In the order in which dispatch asks. */
typedef enum wn_rule_origin {
    /* Its skeleton is a key with '#' for each size and integer attribute, and '*' for each stride but 0 and 1:
     *   matmul f32[#,#] f32[#,#]:const act=gelu */
    WN_RULE_RANGE,
    /* Its skeleton has only the op, the types of the first two inputs and the output, and six general numbers:
     *   matmul f32 f32:const -> f32 rows=# columns=# height=# channels=# depth=# shrink=# */
    WN_RULE_SWEEP,
} wn_rule_origin;

/* "range" or "sweep"; NULL for a value past the last. */
const char *wn_rule_origin_name(wn_rule_origin origin);

/* Where a problem lies among the rules of one origin. */
typedef struct wn_place {
    char skeleton[WN_SKELETON_SIZE];
    int count;
    int64_t numbers[WN_MAX_RULE_NUMBERS];
} wn_place;

/* False for a key that is too long to have a rule. */
bool wn_range_place(const char *key, wn_place *place);

/* Of a simplified problem. `columns` and `height` are the output's last two sizes, and `rows` the rest of its elements
 * with `height`; `channels` is the first input's last size, and `shrink` its rows over the output's; `depth` is the
 * operations per output element. Each is at least 1. */
void wn_sweep_place(const wn_problem *problem, wn_place *place);

/* Both bounds belong to it. */
typedef struct wn_box {
    int count;
    int64_t low[WN_MAX_RULE_NUMBERS], high[WN_MAX_RULE_NUMBERS];
} wn_box;

bool wn_box_holds(const wn_box *box, const int64_t *numbers);

/* Prints the box in place of the skeleton's numbers, or as a row has it if the skeleton is NULL. */
void wn_print_box(wn_text *text, const char *skeleton, const wn_box *box);

/* Reads a box at *cursor and moves past it. */
bool wn_scan_box(const char **cursor, wn_box *box);

/* A choice that accepts the problem, from the context's table, which is for this device. False if no rule serves. */
bool wn_rule_choice(const wn_build *build, const wn_problem *problem, const char *key, wn_decision *decision);

/* Whether the key lies in a range that was tuned, whether or not this build has the rule's choices. */
bool wn_range_covers(const wn_context *context, const char *key, bool streamed);

/* The row from which wn_rule_choice would take a problem's choice. */
bool wn_serving_rule(const wn_context *context, const wn_problem *problem, bool streamed, wn_table_row *row);

#endif
