#include "tuner/measure/child_winners.h"

#include <string.h>

static void replace_table(wn_child_winners *winners, wn_table *table) {
    wn_table_close(winners->table);
    winners->table = table;
    wn_context_use_table(winners->context, table);
}

wn_status wn_child_winners_reset(wn_child_winners *winners, const char *path, wn_error *error) {
    replace_table(winners, NULL);
    winners->texts.allocator = &winners->context->allocator;
    wn_pool_release(&winners->texts);
    winners->keys.count = 0;
    winners->wanted = path != NULL;
    if (!path || (winners->db && strcmp(wn_db_path(winners->db), path) == 0))
        return WN_OK;
    wn_db_close(winners->db);
    return wn_db_open(NULL, path, WN_DB_READ, &winners->db, error);
}

void wn_child_winners_release(wn_child_winners *winners) {
    wn_child_winners_reset(winners, NULL, NULL);
    wn_release(&winners->context->allocator, (void *)winners->keys.items);
    wn_db_close(winners->db);
}

static bool is_noted(const wn_child_winners *winners, const char *key) {
    for (size_t i = 0; i < winners->keys.count; i++)
        if (strcmp(winners->keys.items[i], key) == 0)
            return true;
    return false;
}

wn_status wn_child_winners_note(wn_child_winners *winners, const wn_plan *draft, bool *news, wn_error *error) {
    *news = false;
    for (size_t i = 0; winners->wanted && i < draft->children.count; i++) {
        const char *key = draft->children.items[i].key;
        if (is_noted(winners, key))
            continue;
        const char *copy = wn_pool_copy(&winners->texts, key, strlen(key));
        if (!copy || !WN_GROW(winners->texts.allocator, &winners->keys))
            return wn_out_of_memory(error);
        winners->keys.items[winners->keys.count++] = copy;
        *news = true;
    }
    return WN_OK;
}

wn_status wn_child_winners_fetch(wn_child_winners *winners, wn_error *error) {
    wn_table *table;
    WN_TRY(wn_db_make_table_of(winners->db, &winners->context->device, winners->keys.items, winners->keys.count, &table,
                               error));
    replace_table(winners, table);
    return WN_OK;
}
