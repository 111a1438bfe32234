/* What earlier races on this device say of the estimates: by how much each variant and choice tends to beat or miss
 * its own. It orders the candidates, and decides nothing. */
#ifndef WN_TUNER_SEARCH_EXPERIENCE_H
#define WN_TUNER_SEARCH_EXPERIENCE_H

#include "db/db.h"

typedef struct wn_experience {
    wn_map
        tallies[2]; /* with cached and with streamed constants; by a variant's name, a choice's text or an op's name */
    wn_pool pool;
} wn_experience;

wn_experience wn_experience_over(const wn_allocator *allocator);
void wn_experience_release(wn_experience *experience);

/* Reads the op's stored races, the first time that it is asked to. */
wn_status wn_experience_recall(wn_experience *experience, wn_db *db, const wn_device *device, const char *op,
                               const wn_setting *setting, wn_error *error);

wn_status wn_experience_learn(wn_experience *experience, const wn_race_record *race, wn_error *error);

/* What to multiply the choice's estimate by; 1 where nothing is known. */
double wn_experience_factor(const wn_experience *experience, const char *choice, bool streamed);

#endif
