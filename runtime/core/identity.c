#include "core/identity.h"

#include <string.h>

#include "core/map.h"

/* The bits that each field has in an id, from the first. */
static const int widths[] = {[WN_FIELD_CPU] = 24,
                             [WN_FIELD_FEATURES] = 4,
                             [WN_FIELD_CACHES] = 12,
                             [WN_FIELD_BOARD] = 16,
                             [WN_FIELD_FREQUENCY] = 8};

/* Never 0, which stands for unknown. */
static uint64_t digest(const char *text, wn_device_field field) {
    return 1 + wn_hash(WN_HASH_SEED, text, strlen(text)) % ((UINT64_C(1) << widths[field]) - 1);
}

/* Eight steps to a doubling. In integers, so that every build counts alike. */
static uint64_t frequency_step(int mhz) {
    uint64_t step = 0;
    for (int64_t hz = 1000000; hz <= mhz * INT64_C(1000000); hz += hz * 905 / 10000)
        step++;
    return step;
}

void wn_device_identify(wn_device *device) {
    char cpu[sizeof device->architecture + sizeof device->cpu], caches[64];
    wn_text text = wn_text_over(cpu, sizeof cpu);
    wn_print(&text, "%s|%s", device->architecture, device->cpu);
    text = wn_text_over(caches, sizeof caches);
    wn_print_ints(&text, WN_LIST(device->cache_bytes));
    const uint64_t parts[] = {[WN_FIELD_CPU] = digest(cpu, WN_FIELD_CPU),
                              [WN_FIELD_FEATURES] = device->features & WN_IDENTIFYING_FEATURES,
                              [WN_FIELD_CACHES] = digest(caches, WN_FIELD_CACHES),
                              [WN_FIELD_BOARD] = *device->board ? digest(device->board, WN_FIELD_BOARD) : 0,
                              [WN_FIELD_FREQUENCY] = frequency_step(device->top_mhz)};
    uint64_t id = 0;
    for (size_t field = WN_FIELD_CPU; field < WN_COUNT(parts); field++)
        id = id << widths[field] | parts[field];
    text = wn_text_over(device->id, sizeof device->id);
    wn_print(&text, "%016llx", (unsigned long long)id);
}

static bool read_id(const char *text, uint64_t *id) {
    *id = 0;
    for (int i = 0; i < 16; i++) {
        const char c = text[i];
        if ((c < '0' || c > '9') && (c < 'a' || c > 'f'))
            return false;
        *id = *id << 4 | (uint64_t)(c <= '9' ? c - '0' : c - 'a' + 10);
    }
    return !text[16];
}

static bool agree(wn_device_field field, uint64_t a, uint64_t b) {
    if (field >= WN_FIELD_BOARD && (!a || !b))
        return true;
    return field == WN_FIELD_FREQUENCY ? a + 1 >= b && b + 1 >= a : a == b;
}

wn_device_field wn_device_difference(const char *id, const char *other) {
    uint64_t a, b;
    if (!read_id(id, &a) || !read_id(other, &b))
        return WN_FIELD_CPU;
    for (wn_device_field field = WN_FIELD_CPU; field <= WN_FIELD_FREQUENCY; field++) {
        if (!agree(field, a >> (64 - widths[field]), b >> (64 - widths[field])))
            return field;
        a <<= widths[field];
        b <<= widths[field];
    }
    return WN_FIELD_NONE;
}

int wn_device_likeness(const char *id, const char *other) {
    const wn_device_field field = wn_device_difference(id, other);
    return field == WN_FIELD_NONE ? WN_FIELD_FREQUENCY + 1 + (strcmp(id, other) == 0) : (int)field;
}

const char *wn_table_refusal(wn_device_field field) {
    static const char *const reasons[] = {
        [WN_FIELD_CPU] = "the table is for another device: its CPU differs",
        [WN_FIELD_FEATURES] = "the table is for another device: its instruction sets differ",
        [WN_FIELD_CACHES] = "the table is for another device: its caches differ",
        [WN_FIELD_BOARD] = "the table is for another device: its board differs",
        [WN_FIELD_FREQUENCY] = "the table is for another device: its top frequency differs",
    };
    return reasons[field];
}
