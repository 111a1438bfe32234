/* Picks one offer on each line, so that memory stays within a limit and the least time is lost. Scratch is a maximum
 * over the lines. Holdings add up, but one that several picks share counts once. */
#ifndef WN_DISPATCH_KNAPSACK_H
#define WN_DISPATCH_KNAPSACK_H

#include "dispatch/choice.h"

/* Memory that stays allocated: a packing of a constant, or a copy. */
typedef struct wn_holding {
    size_t bytes;
    bool own; /* it belongs to the program, and not to its model */
    /* The solver's. */
    int lines, users;
    const void *last_line;
} wn_holding;

typedef enum wn_peak { WN_PEAK_SHARED, WN_PEAK_PER_THREAD, WN_PEAK_THREADS, WN_PEAK_COUNT } wn_peak;

typedef struct wn_offer {
    wn_choice choice;
    double cycles;
    size_t peaks[WN_PEAK_COUNT]; /* of scratch, which is shared + per thread * threads */
    wn_holding **holdings;       /* no two are the same */
    size_t holding_count;
    bool last_resort; /* picked only if nothing fits without such offers */
    double share;     /* the solver's: its holdings' bytes, each split among the lines that could use it */
} wn_offer;

typedef struct wn_line {
    wn_offer *items; /* at least one that is no last resort; the first wins ties */
    size_t count, capacity;
    size_t pick;
    size_t trial; /* the solver's */
} wn_line;

/* All in bytes. What must stay within the limit is
 *     packed + picked holdings of the model + max(other_programs, own + picked own holdings + max(scratch, picked)) */
typedef struct wn_allowance {
    size_t limit;
    size_t packed, own, scratch; /* what the model and the program have already */
    size_t other_programs;       /* the most that one has of its own, scratch included */
    size_t padding;              /* added to picked scratch, unless that is 0 */
    /* Room that is left for what is bound later, as far as that costs little: this much more, and this much scratch. */
    size_t later_bytes, later_scratch;
    double price; /* cycles that each byte of a holding is worth even where there is room for it */
} wn_allowance;

/* What the lines' picks come to. */
size_t wn_knapsack_bytes(wn_line *const *lines, size_t count, const wn_allowance *allowance);

/* Whether the picks fit and leave all of the room that is wanted for later. */
bool wn_knapsack_has_room(wn_line *const *lines, size_t count, const wn_allowance *allowance);

/* Sets the picks, the same way each time. False if nothing fits; *least then gives the least limit that succeeds. */
bool wn_knapsack_solve(wn_line *const *lines, size_t count, const wn_allowance *allowance, size_t *least);

#endif
