/* Which candidates are worth a check and a race. */
#ifndef WN_TUNER_SEARCH_PICKS_H
#define WN_TUNER_SEARCH_PICKS_H

#include "tuner/search/candidates.h"

/* Each of these picks from ranked candidates that are not known or picked, at most a race's worth, and returns how
 * many. */

/* Every variant's best, and the best of the rest. */
size_t wn_pick_promising(wn_candidates *candidates);

/* Those that differ from the winner in one knob. */
size_t wn_pick_neighbours(wn_candidates *candidates, const wn_candidate *winner);

/* All that are expected to come close to the winner. */
size_t wn_pick_close(wn_candidates *candidates, const wn_candidate *winner);

/* The next best, however slow and whether or not they are settled; or only those from outside. */
size_t wn_pick_next(wn_candidates *candidates, bool only_plugins);

#endif
