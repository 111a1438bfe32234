/* Gathers and scatters, in one form. Each pairs the elements of a list (a gather's output, a scatter's updates) with
 * places in a table (a gather's data, a scatter's output). A place is partly the element's own position, and partly
 * read from the indices. */
#ifndef WN_OPS_LOOKUP_H
#define WN_OPS_LOOKUP_H

#include "ops/op.h"

typedef struct wn_lookup {
    /* All have the list's shape. The table's strides are 0 where indices take the place of positions. */
    wn_operand list, table, indices;

    /* Each element has `depth` indices, `index_step` apart, for dimensions of the table with these sizes and strides.
     */
    int depth;
    int64_t index_step, sizes[WN_MAX_RANK], strides[WN_MAX_RANK];
    bool wrap; /* negative indices count from the end */
} wn_lookup;

/* For a finished problem of any of these ops. */
wn_lookup wn_lookup_of(const wn_problem *problem);

/* The same for a gather or scatter of a table with these operands; only the list's shape is then set, and dense. */
wn_status wn_lookup_in(const wn_problem *problem, const wn_operand *table, const wn_operand *indices, wn_lookup *lookup,
                       wn_error *error);

/* The offset in the table of the list's element at a row-major position. False if an index is out of range. */
bool wn_look_up(const wn_lookup *lookup, const void *indices, int64_t position, int64_t *offset);

typedef enum wn_scatter_reduction {
    WN_SCATTER_NONE,
    WN_SCATTER_ADD,
    WN_SCATTER_MUL,
    WN_SCATTER_MAX,
    WN_SCATTER_MIN,
} wn_scatter_reduction;

/* On bools, add comes back as max, and mul as min. */
wn_scatter_reduction wn_scatter_reduction_of(const wn_problem *problem);

#endif
