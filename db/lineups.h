/* Whole programs in the database: their lineups, and how they compared with the untuned ones. */
#ifndef WN_DB_LINEUPS_H
#define WN_DB_LINEUPS_H

#include "db/db.h"

/* A whole program, tuned against untuned. */
typedef struct wn_comparison {
    const char *name;
    uint64_t signature; /* of its problems and of both programs' choices */
    wn_setting setting;
    double default_us;
    double tuned_us;
    wn_ratio speedup;
    double difference; /* between the outputs, as a share of the largest */
    bool outputs_match;
} wn_comparison;

wn_status wn_db_add_comparison(wn_db *db, const wn_device *device, const wn_comparison *comparison, wn_error *error);

/* Fills in the figures of the newest comparison with this one's signature and setting whose outputs matched. */
wn_status wn_db_find_comparison(wn_db *db, const wn_device *device, wn_comparison *comparison, bool *found,
                                wn_error *error);

#endif
