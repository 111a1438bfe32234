/* The builder's gather, which is only a view where its indices are constant and regular, and moves whole blocks where
 * they come in runs. */
#include "graph/build.h"

/* Longer lists of indices are not searched for a pattern. */
#define MOST_INDICES 65536

#define MOST_LEVELS 3

/* A gather moves shorter runs about as quickly as a copy does. */
#define LEAST_RUN 8

/* The indices that nested loops with constant steps give, from the innermost loop outwards. */
typedef struct lattice {
    int64_t start;
    int levels;
    int64_t counts[MOST_LEVELS], steps[MOST_LEVELS];
} lattice;

typedef struct index_list {
    wn_dtype dtype;
    const void *data;
    int64_t count, size; /* size is that of the axis */
} index_list;

static int64_t index_at(const index_list *list, int64_t i) {
    const int64_t index = wn_load_int(list->dtype, list->data, i);
    return index < 0 ? index + list->size : index;
}

/* Guesses each loop from its first run, and then tries all the indices. */
static bool find_lattice(const index_list *list, lattice *found) {
    *found = (lattice){index_at(list, 0)};
    for (int64_t inner = 1; inner < list->count; inner *= found->counts[found->levels++]) {
        const int64_t step = index_at(list, inner) - found->start;
        int64_t count = 2;
        while (count * inner < list->count &&
               index_at(list, count * inner) - index_at(list, (count - 1) * inner) == step)
            count++;
        if (found->levels == MOST_LEVELS || list->count % (count * inner) != 0)
            return false;
        found->counts[found->levels] = count;
        found->steps[found->levels] = step;
    }
    for (int64_t i = 0; i < list->count; i++) {
        int64_t index = found->start, rest = i;
        for (int level = 0; level < found->levels; rest /= found->counts[level++])
            index += rest % found->counts[level] * found->steps[level];
        if (index != index_at(list, i))
            return false;
    }
    return true;
}

/* The axis becomes one for each loop. */
static wn_view view_of(wn_graph *graph, wn_view data, int axis, const lattice *found) {
    const int64_t stride = data.layout.strides[axis];
    data = wn_graph_slice(graph, data, axis, found->start, 1, 1);
    data = wn_graph_regroup(graph, data, axis, axis + 1, (const int64_t[MOST_LEVELS]){1, 1, 1}, found->levels);
    for (int level = 0; level < found->levels && graph->status == WN_OK; level++) {
        data.layout.shape.dims[axis + found->levels - 1 - level] = found->counts[level];
        data.layout.strides[axis + found->levels - 1 - level] = found->steps[level] * stride;
    }
    return data;
}

/* False unless the indices are constant, few enough and in range. */
static bool read_indices(wn_graph *graph, wn_view data, wn_view indices, int axis, index_list *list) {
    *list = (index_list){wn_view_dtype(indices), NULL, wn_view_elements(indices), wn_view_dim(data, axis)};
    if (!wn_is_constant(indices) || !wn_dtype_in(list->dtype, WN_DTYPES_INDEX) || list->count == 0 ||
        list->count > MOST_INDICES || wn_view_elements(data) == 0)
        return false;
    list->data = wn_graph_read(graph, indices);
    for (int64_t i = 0; list->data && i < list->count; i++)
        if (index_at(list, i) < 0 || index_at(list, i) >= list->size)
            return false;
    return list->data != NULL;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* The longest blocks that both the axis and the list fall into, each of which is taken whole. */
static int64_t block_length(const index_list *list) {
    int64_t length = common_divisor(list->size, list->count);
    for (int64_t i = 0; i < list->count && length > 1; i++)
        if (i == 0 || index_at(list, i) != index_at(list, i - 1) + 1)
            length = common_divisor(common_divisor(length, i), index_at(list, i));
    return length;
}

static wn_view gather_blocks(wn_graph *graph, wn_view data, const index_list *list, int axis, int64_t length) {
    const wn_shape shape = {1, {list->count / length}};
    int64_t *blocks = wn_graph_allocate(graph, (size_t)shape.dims[0], sizeof *blocks);
    if (!blocks)
        return WN_NO_VIEW;
    for (int64_t i = 0; i < shape.dims[0]; i++)
        blocks[i] = index_at(list, i * length) / length;
    data = wn_graph_regroup(graph, data, axis, axis + 1, (const int64_t[]){list->size / length, length}, 2);
    return wn_graph_gather(graph, data, wn_graph_literal(graph, WN_I64, &shape, blocks), axis);
}

wn_view wn_graph_gather(wn_graph *graph, wn_view data, wn_view indices, int axis) {
    if (graph->status != WN_OK)
        return WN_NO_VIEW;
    index_list list;
    lattice found;
    if (read_indices(graph, data, indices, axis, &list)) {
        const int room = WN_MAX_RANK - wn_view_rank(data);
        const wn_shape *shape = &indices.layout.shape;
        if (find_lattice(&list, &found) &&
            (found.levels <= 1 || (found.counts[0] >= LEAST_RUN && found.levels <= room + 1)))
            return wn_graph_regroup(graph, view_of(graph, data, axis, &found), axis, axis + found.levels, shape->dims,
                                    shape->rank);
        const int64_t length = room > 0 ? block_length(&list) : 1;
        if (length >= LEAST_RUN)
            return wn_graph_regroup(graph, gather_blocks(graph, data, &list, axis, length), axis, axis + 2, shape->dims,
                                    shape->rank);
    }
    if (wn_view_rank(indices) != 1 || wn_is_constant(data))
        return wn_graph_add(graph, (wn_call){"gather", WN_OF(data, indices), WN_WITH(WN_INT("axis", axis))});
    int order[WN_MAX_RANK] = {0}, place = 0;
    wn_memory_order(&data, 1, &data.layout.shape, order);
    while (order[place] != axis)
        place++;
    const wn_call call = {"gather", WN_OF(wn_view_permuted(data, order), indices), WN_WITH(WN_INT("axis", place))};
    return wn_view_unpermuted(wn_graph_add(graph, call), order);
}
