/* The devices of a database, and which of them this one is. */
#ifndef WN_DB_DEVICES_H
#define WN_DB_DEVICES_H

#include "db/db.h"

#define WN_MAX_DEVICE_NAME 64

typedef struct wn_stored_device {
    char id[17]; /* empty if there is none */
    char name[WN_MAX_DEVICE_NAME + 1];
    char architecture[16], cpu[96], features[96], board[96];
    int64_t cache_bytes[3];
    int top_mhz;
} wn_stored_device;

/* The stored device that this one is (see core/identity.h): the one with its id, or else the oldest whose id agrees. A
 * device that does not know its board is none of them if there are two boards that it might be. */
wn_status wn_db_find_device(wn_db *db, const wn_device *device, wn_stored_device *found, wn_error *error);

/* Of the devices that have winners, the one that is most like this one. */
wn_status wn_db_nearest_device(wn_db *db, const wn_device *device, wn_stored_device *found, wn_error *error);

/* The device with this name or id. The error for none lists those that there are. */
wn_status wn_db_named_device(wn_db *db, const char *name, wn_stored_device *found, wn_error *error);

/* In the order of their ids; past the last, found->id is empty. */
wn_status wn_db_device_at(wn_db *db, int64_t index, wn_stored_device *found, wn_error *error);

wn_device wn_device_of(const wn_stored_device *stored);

/* Fails unless a device may have this name. */
wn_status wn_check_device_name(const char *name, wn_error *error);

/* Names or renames the device, in one transaction. Fails if another has the name. */
wn_status wn_db_name_device(wn_db *db, const wn_device *device, const char *name, wn_error *error);

/* As wn_db_find_device, but with the device's own id where that finds none or fails. The query that it is for will
 * meet the same failure. */
wn_stored_device wn_db_identity(wn_db *db, const wn_device *device);

/* The value to compare devices.identity with. It lasts until the end of the expression. */
#define SQL_DEVICE(db, device) SQL_TEXT(wn_db_identity(db, device).id)

#endif
