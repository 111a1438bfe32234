#include "variants/portable/ranking.h"

#include <math.h>
#include <string.h>

/* Runs up to this long are sorted by insertion. */
#define SHORT_RUN 16

int64_t wn_order_key(wn_order order, wn_dtype dtype, const void *data, int64_t index) {
    int64_t key;
    if (wn_dtype_is_float(dtype)) {
        const double value = wn_load_float(dtype, data, index), size = fabs(value);
        if (isnan(value))
            return order.nan_first ? INT64_MIN : INT64_MAX;
        memcpy(&key, &size, sizeof key);
        key = value < 0 ? -key : key;
    } else {
        key = wn_load_int(dtype, data, index) ^ (dtype == WN_U64 ? INT64_MIN : 0);
    }
    return order.falling ? ~key : key;
}

static inline bool precedes(wn_ranked a, wn_ranked b, wn_key_rows rows) {
    for (int64_t i = 0; i < rows.width && a.key == b.key; i++) {
        a.key = rows.keys[a.index * rows.width + i];
        b.key = rows.keys[b.index * rows.width + i];
    }
    return a.key < b.key;
}

void wn_merge_ranked(wn_ranked *items, wn_ranked *spare, int64_t middle, int64_t count, wn_key_rows rows) {
    memcpy(spare, items, (size_t)middle * sizeof *items);
    int64_t left = 0, right = middle;
    while (left < middle && right < count) {
        const bool from_right = precedes(items[right], spare[left], rows);
        items[left + right - middle] = *(from_right ? &items[right] : &spare[left]);
        right += from_right;
        left += !from_right;
    }
    memcpy(items + left + right - middle, spare + left, (size_t)(middle - left) * sizeof *items);
}

void wn_sort_ranked(wn_ranked *items, wn_ranked *spare, int64_t count, wn_key_rows rows) {
    if (count > SHORT_RUN) {
        wn_sort_ranked(items, spare, count / 2, rows);
        wn_sort_ranked(items + count / 2, spare, count - count / 2, rows);
        wn_merge_ranked(items, spare, count / 2, count, rows);
        return;
    }
    for (int64_t i = 1; i < count; i++) {
        const wn_ranked item = items[i];
        int64_t place = i;
        for (; place > 0 && precedes(item, items[place - 1], rows); place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

/* A group is known by its first slice, its leader. spare[i].key is the leader of slice i, and .index a leader's number.
 */
void wn_number_groups(const wn_problem *problem, const wn_ranked *items, wn_ranked *spare, wn_key_rows rows,
                      void *const *outputs) {
    const int64_t length = wn_dim(problem->inputs, 0);
    const wn_operand *layouts = problem->outputs;
    int64_t *count = outputs[0], *firsts = outputs[1], *inverse = outputs[2], *sizes = outputs[3];
    for (int64_t i = 0, leader = 0; i < length; i++) {
        leader = i == 0 || precedes(items[i - 1], items[i], rows) ? items[i].index : leader;
        spare[items[i].index].key = leader;
        firsts[i * layouts[1].strides[0]] = sizes[i * layouts[3].strides[0]] = 0;
    }
    *count = 0;
    for (int64_t i = 0; i < length; i++) {
        const int64_t slice = problem->attributes[0].ints[0] ? items[i].index : i;
        if (spare[slice].key == slice) {
            firsts[*count * layouts[1].strides[0]] = slice;
            spare[slice].index = (*count)++;
        }
    }
    for (int64_t i = 0; i < length; i++) {
        const int64_t group = inverse[i * layouts[2].strides[0]] = spare[spare[i].key].index;
        sizes[group * layouts[3].strides[0]]++;
    }
}
