/* Reading back the evidence for a winner. A race never changes once it is stored, so this needs no transaction. */
#include <stdio.h>

#include "db/sql.h"

typedef struct race_reader {
    wn_pool *pool;
    wn_race_record *race;
    int64_t race_id;
    size_t capacity; /* of measurements */
} race_reader;

static wn_ratio read_ratio(sqlite3_stmt *row, int first) {
    return (wn_ratio){sqlite3_column_int(row, first), wn_sql_real(row, first + 1), wn_sql_real(row, first + 2),
                      wn_sql_real(row, first + 3)};
}

static const char race_query[] =
    "SELECT r.id, (SELECT count(*) FROM measurements WHERE race_id = r.id), p.op, p.key, r.problem, r.family,"
    " r.decision, r.method, p.operations, p.bytes, r.fingerprint, r.choices, r.default_us, r.winner_us,"
    " r.pairs, r.speedup, r.speedup_low, r.speedup_high"
    " FROM winners w JOIN devices d ON d.id = w.device_id JOIN problems p ON p.id = w.problem_id"
    " JOIN settings s ON s.id = w.setting_id JOIN measurements m ON m.id = w.measurement_id"
    " JOIN races r ON r.id = m.race_id"
    " WHERE d.identity = ? AND p.key = ? AND (s.threads, s.core_kind, s.numerics, s.streamed) = (?, ?, ?, ?)";

static bool read_race(sqlite3_stmt *row, void *user) {
    race_reader *reader = user;
    wn_race_record *race = reader->race;
    reader->race_id = sqlite3_column_int64(row, 0);
    reader->capacity = (size_t)sqlite3_column_int64(row, 1);
    const char **texts[] = {&race->op, &race->key, &race->problem, &race->family, &race->decision, &race->method};
    for (int i = 0; i < (int)WN_COUNT(texts); i++)
        if (!wn_sql_text(row, 2 + i, reader->pool, texts[i]))
            return false;
    race->cost = (wn_cost){wn_sql_real(row, 8), wn_sql_real(row, 9)};
    race->fingerprint = wn_sql_hash(row, 10);
    race->choices = sqlite3_column_int64(row, 11);
    race->default_us = wn_sql_real(row, 12);
    race->winner_us = wn_sql_real(row, 13);
    race->speedup = read_ratio(row, 14);
    race->measurements = wn_pool_allocate(reader->pool, reader->capacity, sizeof *race->measurements);
    return race->measurements != NULL;
}

static const char measurement_query[] =
    "SELECT m.choice, v.name, v.family, m.outcome, m.detail, v.fingerprint, m.is_default, m.is_winner, m.worst_error,"
    " m.estimated_cycles, m.samples, m.median_us, m.min_us, m.relative"
    " FROM measurements m JOIN variants v ON v.id = m.variant_id WHERE m.race_id = ?"
    " ORDER BY m.relative IS NULL, m.relative, m.id";

static bool read_measurement(sqlite3_stmt *row, void *user) {
    race_reader *reader = user;
    wn_race_record *race = reader->race;
    if (race->measurement_count == reader->capacity)
        return true;
    wn_measurement *m = &race->measurements[race->measurement_count++];
    const char **texts[] = {&m->choice, &m->variant, &m->family, &m->outcome, &m->detail};
    for (int i = 0; i < (int)WN_COUNT(texts); i++)
        if (!wn_sql_text(row, i, reader->pool, texts[i]))
            return false;
    m->fingerprint = wn_sql_hash(row, 5);
    m->is_default = sqlite3_column_int(row, 6);
    if (sqlite3_column_int(row, 7))
        race->winner = m;
    m->worst_error = wn_sql_real(row, 8);
    m->estimated_cycles = wn_sql_real(row, 9);
    m->samples = sqlite3_column_int(row, 10);
    m->median_us = wn_sql_real(row, 11);
    m->min_us = wn_sql_real(row, 12);
    m->relative = wn_sql_real(row, 13);
    return true;
}

static const char counter_query[] = "SELECT c.name, c.value FROM counters c JOIN measurements m"
                                    " ON m.id = c.measurement_id WHERE m.race_id = ? AND m.choice = ? ORDER BY c.name";

static bool read_counter(sqlite3_stmt *row, void *user) {
    wn_measurement *m = user;
    const char *name = (const char *)sqlite3_column_text(row, 0);
    if (name && m->counter_count < WN_MAX_COUNTERS) {
        wn_counter *counter = &m->counters[m->counter_count++];
        snprintf(counter->name, sizeof counter->name, "%s", name);
        counter->value = wn_sql_real(row, 1);
    }
    return true;
}

wn_status wn_db_find_race(wn_db *db, const wn_device *device, const char *key, const wn_setting *setting, wn_pool *pool,
                          wn_race_record *race, wn_error *error) {
    *race = (wn_race_record){.setting = *setting};
    race_reader reader = {pool, race};
    WN_TRY(wn_sql_each(db, SQL(race_query, SQL_TEXT(device->id), SQL_TEXT(key), SQL_SETTING(setting)), read_race,
                       &reader, error));
    WN_TRY(wn_sql_each(db, SQL(measurement_query, SQL_INT(reader.race_id)), read_measurement, &reader, error));
    for (size_t i = 0; i < race->measurement_count; i++) {
        wn_measurement *m = &race->measurements[i];
        WN_TRY(
            wn_sql_each(db, SQL(counter_query, SQL_INT(reader.race_id), SQL_TEXT(m->choice)), read_counter, m, error));
    }
    return WN_OK;
}

static const char comparison_query[] =
    "SELECT c.default_us, c.tuned_us, c.difference, c.pairs, c.speedup, c.speedup_low, c.speedup_high"
    " FROM comparisons c JOIN runs r ON r.id = c.run_id JOIN devices d ON d.id = r.device_id"
    " JOIN settings s ON s.id = c.setting_id WHERE d.identity = ? AND c.signature = ? AND c.outputs_match"
    " AND (s.threads, s.core_kind, s.numerics, s.streamed) = (?, ?, ?, ?) ORDER BY c.recorded_at DESC LIMIT 1";

static bool read_comparison(sqlite3_stmt *row, void *user) {
    wn_comparison *comparison = user;
    comparison->default_us = wn_sql_real(row, 0);
    comparison->tuned_us = wn_sql_real(row, 1);
    comparison->difference = wn_sql_real(row, 2);
    comparison->speedup = read_ratio(row, 3);
    comparison->outputs_match = true;
    return true;
}

wn_status wn_db_find_comparison(wn_db *db, const wn_device *device, wn_comparison *comparison, bool *found,
                                wn_error *error) {
    comparison->outputs_match = false;
    const wn_status status = wn_sql_each(
        db,
        SQL(comparison_query, SQL_TEXT(device->id), SQL_HASH(comparison->signature), SQL_SETTING(&comparison->setting)),
        read_comparison, comparison, error);
    *found = comparison->outputs_match;
    return status;
}
