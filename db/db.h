/* The tuner's database: what goes into it and what comes back. docs/database.md describes the tables. */
#ifndef WN_DB_DB_H
#define WN_DB_DB_H

#include "dispatch/table.h"

/* Serves one caller at a time. Several processes may have one file open. */
typedef struct wn_db wn_db;

typedef enum wn_db_mode {
    WN_DB_READ,
    WN_DB_WRITE, /* creates the file, or brings its schema up to date */
} wn_db_mode;

/* A file that is not Winnow's, or is from a newer release, is refused untouched. Messages start with the path. */
wn_status wn_db_open(const wn_allocator *allocator, const char *path, wn_db_mode mode, wn_db **opened, wn_error *error);
void wn_db_close(wn_db *db);

const char *wn_db_path(const wn_db *db);

/* In the records below, a figure that was not obtained is NAN, and is stored as NULL. */

#define WN_MAX_COUNTERS 8

typedef struct wn_counter {
    char name[32];
    double value; /* per run, on the calling thread */
} wn_counter;

/* What became of one choice. */
typedef struct wn_measurement {
    const char *choice;
    const char *variant;
    const char *family;
    uint64_t fingerprint;
    bool is_default;
    const char *outcome; /* "passed", or why it was rejected */
    const char *detail;  /* NULL if there is nothing to add */
    double worst_error;  /* as a share of what is allowed */
    double estimated_cycles;
    int samples;
    double median_us;
    double min_us;
    double relative; /* its time over the winner's: the median over the rounds that both ran */
    wn_counter counters[WN_MAX_COUNTERS];
    size_t counter_count;
} wn_measurement;

/* One time over another, from paired samples: the median, and an interval that holds the true one. */
typedef struct wn_ratio {
    int pairs;
    double median, low, high;
} wn_ratio;

/* One tuning of one problem in one setting. */
typedef struct wn_race_record {
    const char *op;
    const char *key;
    const char *problem;
    wn_cost cost;
    wn_setting setting;
    const char *family;   /* NULL unless one family was tried alone */
    uint64_t fingerprint; /* of all the variants that could take part */
    int64_t choices;      /* that accept the problem, tried or not */
    const char *decision;
    const char *method; /* how the times were obtained: "measured", "simulated" or "predicted" */
    double default_us;
    double winner_us;
    wn_ratio speedup; /* of the race's leader over the default, on fresh samples */
    wn_measurement *measurements;
    size_t measurement_count;
    const wn_measurement *winner; /* one of the measurements; NULL if none passed */
} wn_race_record;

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

/* Each of these is one transaction. The first on a connection also records the device and a run. A race's winner
 * replaces the one before it, whose race stays as history; a race with no winner withdraws it. */
wn_status wn_db_add_race(wn_db *db, const wn_device *device, const wn_race_record *race, wn_error *error);
wn_status wn_db_add_comparison(wn_db *db, const wn_device *device, const wn_comparison *comparison, wn_error *error);

/* The race behind the key's winner in exactly this setting, fastest measurement first, in memory from the pool.
 * race->winner is NULL if there is none. */
wn_status wn_db_find_race(wn_db *db, const wn_device *device, const char *key, const wn_setting *setting, wn_pool *pool,
                          wn_race_record *race, wn_error *error);

/* Fills in the figures of the newest comparison with this one's signature and setting whose outputs matched. */
wn_status wn_db_find_comparison(wn_db *db, const wn_device *device, wn_comparison *comparison, bool *found,
                                wn_error *error);

/* All of the device's winners. The table does not need the connection afterwards. */
wn_status wn_db_make_table(wn_db *db, const wn_device *device, wn_table **table, wn_error *error);

#endif
