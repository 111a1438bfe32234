#include "dispatch/section.h"

#include <math.h>
#include <string.h>

#include "core/checksum.h"

enum {
    KEY_AT = 0,
    VALUE_AT = 4,
    THREADS_AT = 8,
    CORE_KIND_AT = 10,
    NUMERICS_AT = 11,
    STREAMED_AT = 12,
    PACED_AT = 13,
    KIND_AT = 14,
    RESIDENT_AT = 15,
    GPU_AT = 16,
};

wn_table_row wn_section_row(const wn_section *section, size_t index) {
    const unsigned char *row = section->rows + index * WN_TABLE_ROW_BYTES;
    return (wn_table_row){
        .key = (const char *)section->table + wn_read_u32(row + KEY_AT),
        .value = (const char *)section->table + wn_read_u32(row + VALUE_AT),
        .setting = {.threads = row[THREADS_AT] | row[THREADS_AT + 1] << 8,
                    .core_kind = row[CORE_KIND_AT],
                    .numerics = (wn_numerics)((row[NUMERICS_AT] ^ 0x80) - 0x80),
                    .streamed = row[STREAMED_AT] != 0,
                    .paced = row[PACED_AT] != 0,
                    .resident = row[RESIDENT_AT] != 0,
                    .gpu = wn_read_u32(row + GPU_AT)},
        .kind = (wn_row_kind)row[KIND_AT],
    };
}

bool wn_section_has_faults(const wn_section *section) {
    return section->count && section->rows[(section->count - 1) * WN_TABLE_ROW_BYTES + KIND_AT] >= WN_ROW_FAULT;
}

/* The kind of core matters most, since it is another CPU; then the thread count, as a ratio; then idle time, where
 * constants are, and stricter numerics. */
double wn_setting_distance(const wn_setting *stored, const wn_setting *wanted) {
    if (stored->numerics > wanted->numerics || stored->gpu != wanted->gpu || stored->resident != wanted->resident)
        return INFINITY;
    const double ratio =
        (double)wn_max(stored->threads, wanted->threads) / (double)wn_max(wn_min(stored->threads, wanted->threads), 1);
    const double far = ratio - 1 + WN_MAX_THREADS * (stored->core_kind != wanted->core_kind);
    return far * 16 * WN_MAX_THREADS + 8 * (stored->paced != wanted->paced) +
           4 * (stored->streamed != wanted->streamed) + (wanted->numerics - stored->numerics);
}

/* The first row that is not before the key, or with `past` the first that is after it. */
static size_t bound_of(const wn_section *section, wn_row_kind kind, const char *key, bool past) {
    size_t low = 0, high = section->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        const wn_table_row row = wn_section_row(section, middle);
        const int order = row.kind != kind || !key ? (int)row.kind - (int)kind : strcmp(row.key, key);
        if (order < past)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

wn_row_range wn_section_rows(const wn_section *section, wn_row_kind kind, const char *key) {
    return (wn_row_range){bound_of(section, kind, key, false), bound_of(section, kind, key, true)};
}

bool wn_section_find(const wn_section *section, wn_row_kind kind, const char *key, const wn_setting *setting,
                     wn_table_row *row) {
    const wn_row_range rows = wn_section_rows(section, kind, key);
    double nearest = INFINITY;
    for (size_t i = rows.begin; i < rows.end; i++) {
        const wn_table_row candidate = wn_section_row(section, i);
        const double distance = wn_setting_distance(&candidate.setting, setting);
        if (distance < nearest) {
            *row = candidate;
            nearest = distance;
        }
    }
    return nearest < INFINITY;
}
