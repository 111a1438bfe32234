/* Whole programs in the database: their lineups, and how they compared with the untuned ones. */
#ifndef WN_DB_LINEUPS_H
#define WN_DB_LINEUPS_H

#include "db/db.h"

#define WN_MAX_TRIALS 12

/* One lineup that was raced. */
typedef struct wn_lineup_trial {
    const char *name;
    int samples;
    double median_us;
    double relative; /* its time over the leader's: the median over the rounds that both ran */
} wn_lineup_trial;

/* A whole program, tuned against untuned, and the lineup that came of it. docs/lineups.md explains the words. */
typedef struct wn_comparison {
    const char *name;
    uint64_t signature; /* of the choices that it started from and ended with */
    wn_setting setting;
    uint64_t graph_hash;
    const char *entries; /* as dispatch/lineup.h has them */
    const char *decision;
    const char *detail; /* NULL if there is nothing to add */
    bool hurried;       /* the budget cut it short, so a later tuning makes it again */
    double default_us;
    double tuned_us;
    wn_ratio speedup; /* of the program that was kept */
    const char *leader;
    double leader_speedup; /* on fresh samples, whether or not it was kept */
    double difference;     /* between the outputs, as a share of the largest */
    bool outputs_match;
    wn_lineup_trial trials[WN_MAX_TRIALS];
    size_t trial_count;
} wn_comparison;

/* One transaction. Its lineup replaces the one for the same graph and setting, whose comparison stays as history. */
wn_status wn_db_add_comparison(wn_db *db, const wn_device *device, const wn_comparison *comparison, wn_error *error);

/* The comparison behind the graph's lineup in exactly this setting, in memory from the pool. comparison->decision is
 * NULL if there is none. */
wn_status wn_db_find_comparison(wn_db *db, const wn_device *device, uint64_t graph_hash, const wn_setting *setting,
                                wn_pool *pool, wn_comparison *comparison, wn_error *error);

#endif
