/* Storing devices. */
#include "db/ids.h"

wn_status wn_db_device_id(wn_db *db, const wn_device *device, int64_t *id, wn_error *error) {
    char features[256];
    wn_text text = wn_text_over(features, sizeof features);
    wn_print_features(&text, device->features);
    return wn_sql_find_or_insert(
        db, SQL("SELECT id FROM devices WHERE identity = ?", SQL_TEXT(device->id)),
        SQL("INSERT INTO devices (identity, architecture, cpu, features, l1_bytes, l2_bytes, l3_bytes)"
            " VALUES (?, ?, ?, ?, nullif(?, 0), nullif(?, 0), nullif(?, 0))",
            SQL_TEXT(device->id), SQL_TEXT(device->architecture), SQL_TEXT(device->cpu), SQL_TEXT(features),
            SQL_INT(device->cache_bytes[0]), SQL_INT(device->cache_bytes[1]), SQL_INT(device->cache_bytes[2])),
        id, error);
}
