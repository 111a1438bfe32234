/* Lineups that keep a memory limit by themselves, and that share packings between the shapes of one model. */
#ifndef WN_TUNER_SEARCH_LINEUPS_THRIFT_H
#define WN_TUNER_SEARCH_LINEUPS_THRIFT_H

#include "tuner/search/tuning.h"

/* In both calls the programs are all those of one model that will live together, and drafts will do. Their context has
 * the table, and no limit. */

/* The packed weights that the programs read, each once, plus the most scratch. What else the model holds is ignored. */
wn_status wn_thrift_bytes(const wn_program *const *programs, size_t count, size_t *bytes, wn_error *error);

/* Gives the entries of a lineup for each program, from the pool, and races and thoroughly checks all that they list.
 * Shapes share a packing where that costs about 2% at most, or where the limit asks for it.
 *
 * With a limit of 0 the entries are the changes alone, and may be empty. Otherwise they name each checked choice that
 * takes memory, so that a later winner cannot break the limit. WN_ERROR_MEMORY says that the limit cannot be met, or
 * that the worker's deadline passed before enough was checked. */
wn_status wn_thrift_lineups(wn_tuning *tuning, const wn_program *const *programs, size_t count, size_t limit,
                            wn_pool *pool, const char **entries, wn_error *error);

#endif
