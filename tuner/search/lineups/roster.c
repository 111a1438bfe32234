#include "tuner/search/lineups/roster.h"

#include <stdlib.h>
#include <string.h>

#include "dispatch/lineup.h"

wn_status wn_drafter_start(wn_drafter *drafter, wn_tuning *tuning, wn_error *error) {
    *drafter = (wn_drafter){tuning, *tuning->context};
    drafter->untuned.family = tuning->family;
    drafter->tuned = drafter->untuned;
    return wn_drafter_read_table(drafter, error);
}

wn_status wn_drafter_read_table(wn_drafter *drafter, wn_error *error) {
    wn_table *table;
    WN_TRY(wn_db_make_table(drafter->tuning->db, &drafter->tuned.device, &table, error));
    wn_table_close(drafter->table);
    drafter->table = table;
    wn_context_use_table(&drafter->tuned, table);
    drafter->readings++;
    return WN_OK;
}

void wn_drafter_release(wn_drafter *drafter) {
    wn_table_close(drafter->table);
}

/* Drafting */

typedef struct pick_list {
    wn_pick *items;
    size_t count, capacity;
} pick_list;

static const char *copy_text(wn_pool *pool, const char *text) {
    return wn_pool_copy(pool, text, strlen(text));
}

static uint64_t hash_plan(uint64_t hash, const wn_context *context, const wn_plan_info *info) {
    hash = wn_hash(wn_hash(hash, info->problem, strlen(info->problem) + 1), info->choice, strlen(info->choice) + 1);
    wn_choice choice;
    const uint64_t fingerprint = wn_choice_parse(context, info->choice, &choice) ? choice.entry->fingerprint : 0;
    return wn_hash(hash, &fingerprint, sizeof fingerprint);
}

static bool add_picks(wn_pool *pool, const wn_plan *plan, size_t item, pick_list *picks, uint64_t *hash) {
    *hash = WN_HASH_SEED;
    for (size_t i = 0; i <= plan->children.count; i++) {
        const wn_plan_info *info = i < plan->children.count ? &plan->children.items[i] : &plan->info;
        const wn_pick pick = {copy_text(pool, info->key), copy_text(pool, info->problem), copy_text(pool, info->choice),
                              item};
        if (!pick.key || !pick.problem || !pick.choice || !WN_GROW(pool->allocator, picks))
            return false;
        picks->items[picks->count++] = pick;
        *hash = hash_plan(*hash, plan->context, info);
    }
    return true;
}

static wn_status gather_picks(const wn_drafter *drafter, const wn_context *context, const char *entries,
                              pick_list *picks, uint64_t *hashes, wn_error *error) {
    const wn_lineup lineup = wn_lineup_of(entries);
    for (size_t i = 0; i < drafter->problems->count; i++) {
        if (wn_worker_expired(&drafter->tuning->worker))
            return wn_fail(error, WN_ERROR_IO, "the budget ran out");
        const wn_workload_item *item = drafter->problems->items[i];
        const wn_plan_request request = {&item->problem, item->streamed, .lineup = entries ? &lineup : NULL,
                                         .side = WN_SIDE_NODE};
        wn_plan *draft;
        WN_TRY(wn_plan_build(context, &request, &draft, error));
        const bool granted = add_picks(drafter->pool, draft, i, picks, &hashes[i]);
        wn_plan_destroy(draft);
        if (!granted)
            return wn_out_of_memory(error);
    }
    return WN_OK;
}

static int by_key(const void *first, const void *second) {
    const wn_pick *a = first, *b = second;
    const int order = strcmp(a->key, b->key);
    return order ? order : (a->item > b->item) - (a->item < b->item);
}

static const char *own_choice(void *user, const wn_pick *pick, char text[WN_CHOICE_TEXT_SIZE]) {
    (void)user, (void)text;
    return pick->choice;
}

wn_status wn_draft_roster(const wn_drafter *drafter, const wn_context *context, const char *entries, wn_roster *roster,
                          wn_error *error) {
    wn_pool *pool = drafter->pool;
    const size_t items = drafter->problems->count;
    uint64_t *hashes = wn_pool_allocate(pool, items + 1, sizeof *hashes);
    pick_list picks = {0};
    const wn_status status =
        hashes ? gather_picks(drafter, context, entries, &picks, hashes, error) : wn_out_of_memory(error);
    wn_pick *kept = wn_pool_allocate(pool, picks.count + 1, sizeof *kept);
    if (kept && picks.items)
        memcpy(kept, picks.items, picks.count * sizeof *kept);
    wn_release(pool->allocator, picks.items);
    WN_TRY(status);
    if (!kept)
        return wn_out_of_memory(error);
    qsort(kept, picks.count, sizeof *kept, by_key);
    *roster = (wn_roster){kept, picks.count, NULL, hashes, wn_hash(WN_HASH_SEED, hashes, items * sizeof *hashes)};
    roster->entries = wn_roster_entries(roster, own_choice, NULL, "", pool);
    return roster->entries ? WN_OK : wn_out_of_memory(error);
}

/* Reading */

const wn_pick *wn_roster_pick(const wn_roster *roster, const char *key) {
    size_t low = 0, high = roster->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(roster->picks[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < roster->count && strcmp(roster->picks[low].key, key) == 0 ? &roster->picks[low] : NULL;
}

bool wn_is_first_pick(const wn_roster *roster, const wn_pick *pick) {
    return pick == roster->picks || strcmp(pick[-1].key, pick->key) != 0;
}

const char *wn_roster_entries(const wn_roster *roster, wn_choose_function *choose, void *user, const char *rest,
                              wn_pool *pool) {
    size_t bytes = strlen(rest) + 1;
    for (size_t i = 0; i < roster->count; i++)
        bytes += strlen(roster->picks[i].key) + WN_CHOICE_TEXT_SIZE + 1;
    char *entries = wn_pool_allocate(pool, bytes, 1);
    if (!entries)
        return NULL;
    wn_text text = wn_text_over(entries, bytes);
    for (const wn_pick *pick = roster->picks; pick < roster->picks + roster->count; pick++) {
        char room[WN_CHOICE_TEXT_SIZE];
        const char *choice = wn_is_first_pick(roster, pick) ? choose(user, pick, room) : NULL;
        if (choice)
            wn_print(&text, "%s\t%s\n", pick->key, choice);
    }
    wn_print(&text, "%s", rest);
    return entries;
}
