/* The limits that a device was measured to have. */
#ifndef WN_DB_ROOFLINES_H
#define WN_DB_ROOFLINES_H

#include "db/db.h"

/* The three caches, and then memory. */
enum { WN_LEVEL_MEMORY = 3, WN_LEVEL_COUNT };

/* All of it is for the threads together. A figure that was not obtained is NAN. */
typedef struct wn_roofline {
    int threads, core_kind;
    double f32_gflops, f64_gflops;
    double cache_bytes[WN_LEVEL_MEMORY];
    double gbps[WN_LEVEL_COUNT]; /* 10^9 bytes read in a second */
    double team_us;              /* to start the threads on nothing and wait for them */
} wn_roofline;

/* One transaction. Earlier ones stay as history. */
wn_status wn_db_add_roofline(wn_db *db, const wn_device *device, const wn_roofline *roofline, wn_error *error);

/* Fills in the figures of the newest with this one's threads and core_kind. */
wn_status wn_db_find_roofline(wn_db *db, const wn_device *device, wn_roofline *roofline, bool *found, wn_error *error);

#endif
