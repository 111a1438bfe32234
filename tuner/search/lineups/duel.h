/* The two programs between which a model's placement is decided. */
#ifndef WN_TUNER_SEARCH_LINEUPS_DUEL_H
#define WN_TUNER_SEARCH_LINEUPS_DUEL_H

#include "db/gpus.h"
#include "tuner/search/lineups/match.h"

/* What each side has found out by itself. */
typedef struct wn_sides {
    const wn_tuning *cpu, *gpu;
    wn_tolls tolls;
} wn_sides;

/* `draft` is of the drafter's program. Where no stretch is predicted to gain, the rival is the holder. */
wn_status wn_arrange_duel(const wn_drafter *drafter, const wn_sides *sides, const wn_program *draft, wn_duel *duel,
                          wn_error *error);

#endif
