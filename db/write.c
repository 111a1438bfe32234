/* Storing races and comparisons. */
#include "db/sql.h"

#define NOW "strftime('%Y-%m-%dT%H:%M:%fZ', 'now')"

/* The rows that a race or a comparison refers to. */
typedef struct row_ids {
    int64_t device, run, setting, problem, race;
} row_ids;

static wn_status insert(wn_db *db, wn_sql sql, int64_t *id, wn_error *error) {
    WN_TRY(wn_sql_run(db, sql, error));
    *id = sqlite3_last_insert_rowid(db->handle);
    return WN_OK;
}

static wn_status find_or_insert(wn_db *db, wn_sql find, wn_sql add, int64_t *id, wn_error *error) {
    WN_TRY(wn_sql_int(db, find, id, error));
    return *id ? WN_OK : insert(db, add, id, error);
}

static wn_status add_device(wn_db *db, const wn_device *device, int64_t *id, wn_error *error) {
    char features[256];
    wn_text text = wn_text_over(features, sizeof features);
    wn_print_features(&text, device->features);
    return find_or_insert(
        db, SQL("SELECT id FROM devices WHERE identity = ?", SQL_TEXT(device->id)),
        SQL("INSERT INTO devices (identity, architecture, cpu, features, l1_bytes, l2_bytes, l3_bytes)"
            " VALUES (?, ?, ?, ?, nullif(?, 0), nullif(?, 0), nullif(?, 0))",
            SQL_TEXT(device->id), SQL_TEXT(device->architecture), SQL_TEXT(device->cpu), SQL_TEXT(features),
            SQL_INT(device->cache_bytes[0]), SQL_INT(device->cache_bytes[1]), SQL_INT(device->cache_bytes[2])),
        id, error);
}

static wn_status add_circumstances(wn_db *db, const wn_device *device, const wn_setting *setting, row_ids *ids,
                                   wn_error *error) {
    WN_TRY(add_device(db, device, &ids->device, error));
    WN_TRY(wn_sql_int(
        db, SQL("SELECT id FROM runs WHERE id = ? AND device_id = ?", SQL_INT(db->run_id), SQL_INT(ids->device)),
        &ids->run, error));
    if (!ids->run)
        WN_TRY(insert(db,
                      SQL("INSERT INTO runs (uuid, device_id, version, recorded_at)"
                          " VALUES (lower(hex(randomblob(16))), ?, ?, " NOW ")",
                          SQL_INT(ids->device), SQL_TEXT(wn_version())),
                      &ids->run, error));
    return find_or_insert(
        db,
        SQL("SELECT id FROM settings WHERE (threads, core_kind, numerics, streamed) = (?, ?, ?, ?)",
            SQL_SETTING(setting)),
        SQL("INSERT INTO settings (threads, core_kind, numerics, streamed) VALUES (?, ?, ?, ?)", SQL_SETTING(setting)),
        &ids->setting, error);
}

static wn_status add_counters(wn_db *db, const wn_measurement *measurement, int64_t id, const char *method,
                              wn_error *error) {
    for (size_t i = 0; i < measurement->counter_count; i++) {
        const wn_counter *counter = &measurement->counters[i];
        WN_TRY(wn_sql_run(db,
                          SQL("INSERT INTO counters (measurement_id, name, value, threads, method)"
                              " VALUES (?, ?, ?, 1, ?)",
                              SQL_INT(id), SQL_TEXT(counter->name), SQL_REAL(counter->value), SQL_TEXT(method)),
                          error));
    }
    return WN_OK;
}

static wn_status add_measurement(wn_db *db, const wn_race_record *race, const wn_measurement *m, const row_ids *ids,
                                 wn_error *error) {
    int64_t variant, id;
    WN_TRY(find_or_insert(db,
                          SQL("SELECT id FROM variants WHERE name = ? AND fingerprint = ?", SQL_TEXT(m->variant),
                              SQL_HASH(m->fingerprint)),
                          SQL("INSERT INTO variants (name, fingerprint, op, family) VALUES (?, ?, ?, ?)",
                              SQL_TEXT(m->variant), SQL_HASH(m->fingerprint), SQL_TEXT(race->op), SQL_TEXT(m->family)),
                          &variant, error));
    WN_TRY(insert(db,
                  SQL("INSERT INTO measurements (race_id, variant_id, choice, is_default, is_winner, outcome, detail,"
                      " worst_error, estimated_cycles, method, samples, median_us, min_us, relative)"
                      " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                      SQL_INT(ids->race), SQL_INT(variant), SQL_TEXT(m->choice), SQL_INT(m->is_default),
                      SQL_INT(m == race->winner), SQL_TEXT(m->outcome), SQL_TEXT(m->detail), SQL_REAL(m->worst_error),
                      SQL_REAL(m->estimated_cycles), SQL_TEXT(race->method), SQL_INT(m->samples),
                      SQL_REAL(m->median_us), SQL_REAL(m->min_us), SQL_REAL(m->relative)),
                  &id, error));
    WN_TRY(add_counters(db, m, id, race->method, error));
    if (m != race->winner)
        return WN_OK;
    return wn_sql_run(db,
                      SQL("INSERT INTO winners (device_id, problem_id, setting_id, measurement_id) VALUES (?, ?, ?, ?)",
                          SQL_INT(ids->device), SQL_INT(ids->problem), SQL_INT(ids->setting), SQL_INT(id)),
                      error);
}

static wn_status add_race(wn_db *db, const wn_device *device, const wn_race_record *race, row_ids *ids,
                          wn_error *error) {
    WN_TRY(add_circumstances(db, device, &race->setting, ids, error));
    WN_TRY(
        find_or_insert(db, SQL("SELECT id FROM problems WHERE key = ?", SQL_TEXT(race->key)),
                       SQL("INSERT INTO problems (key, op, operations, bytes) VALUES (?, ?, ?, ?)", SQL_TEXT(race->key),
                           SQL_TEXT(race->op), SQL_REAL(race->cost.operations), SQL_REAL(race->cost.bytes)),
                       &ids->problem, error));
    WN_TRY(insert(db,
                  SQL("INSERT INTO races (run_id, problem_id, setting_id, problem, family, fingerprint, choices,"
                      " decision, method, default_us, winner_us, pairs, speedup, speedup_low, speedup_high,"
                      " recorded_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, " NOW ")",
                      SQL_INT(ids->run), SQL_INT(ids->problem), SQL_INT(ids->setting), SQL_TEXT(race->problem),
                      SQL_TEXT(race->family), SQL_HASH(race->fingerprint), SQL_INT(race->choices),
                      SQL_TEXT(race->decision), SQL_TEXT(race->method), SQL_REAL(race->default_us),
                      SQL_REAL(race->winner_us), SQL_INT(race->speedup.pairs), SQL_REAL(race->speedup.median),
                      SQL_REAL(race->speedup.low), SQL_REAL(race->speedup.high)),
                  &ids->race, error));
    WN_TRY(wn_sql_run(db,
                      SQL("DELETE FROM winners WHERE (device_id, problem_id, setting_id) = (?, ?, ?)",
                          SQL_INT(ids->device), SQL_INT(ids->problem), SQL_INT(ids->setting)),
                      error));
    for (size_t i = 0; i < race->measurement_count; i++)
        WN_TRY(add_measurement(db, race, &race->measurements[i], ids, error));
    return WN_OK;
}

static wn_status add_comparison(wn_db *db, const wn_device *device, const wn_comparison *c, row_ids *ids,
                                wn_error *error) {
    WN_TRY(add_circumstances(db, device, &c->setting, ids, error));
    return wn_sql_run(db,
                      SQL("INSERT INTO comparisons (run_id, setting_id, name, signature, method, default_us, tuned_us,"
                          " pairs, speedup, speedup_low, speedup_high, difference, outputs_match, recorded_at)"
                          " VALUES (?, ?, ?, ?, 'measured', ?, ?, ?, ?, ?, ?, ?, ?, " NOW ")",
                          SQL_INT(ids->run), SQL_INT(ids->setting), SQL_TEXT(c->name), SQL_HASH(c->signature),
                          SQL_REAL(c->default_us), SQL_REAL(c->tuned_us), SQL_INT(c->speedup.pairs),
                          SQL_REAL(c->speedup.median), SQL_REAL(c->speedup.low), SQL_REAL(c->speedup.high),
                          SQL_REAL(c->difference), SQL_INT(c->outputs_match)),
                      error);
}

/* A run that was rolled back does not exist, so its id is kept only after the commit. */
static wn_status finish(wn_db *db, wn_status status, const row_ids *ids, wn_error *error) {
    WN_TRY(wn_sql_finish(db, status, error));
    db->run_id = ids->run;
    return WN_OK;
}

wn_status wn_db_add_race(wn_db *db, const wn_device *device, const wn_race_record *race, wn_error *error) {
    row_ids ids = {0};
    WN_TRY(wn_sql_script(db, "BEGIN IMMEDIATE", error));
    return finish(db, add_race(db, device, race, &ids, error), &ids, error);
}

wn_status wn_db_add_comparison(wn_db *db, const wn_device *device, const wn_comparison *comparison, wn_error *error) {
    row_ids ids = {0};
    WN_TRY(wn_sql_script(db, "BEGIN IMMEDIATE", error));
    return finish(db, add_comparison(db, device, comparison, &ids, error), &ids, error);
}
