#include "db/load_table.h"

wn_status wn_db_rule_rows(wn_db *db, const wn_device *device, wn_row_list *rows, wn_error *error) {
    (void)db, (void)device, (void)rows, (void)error;
    return WN_OK;
}
