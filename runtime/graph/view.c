#include "graph/view.h"

static int64_t magnitude(int64_t value) {
    return value < 0 ? -value : value;
}

bool wn_view_same(const wn_view *a, const wn_view *b) {
    return a->storage == b->storage && a->offset == b->offset && wn_same_layout(&a->layout, &b->layout);
}

bool wn_view_is_uniform(const wn_view *view) {
    return wn_view_elements(wn_view_shrunk(*view)) == 1;
}

bool wn_view_covers(const wn_view *view, int64_t elements) {
    int order[WN_MAX_RANK];
    wn_memory_order(view, 1, &view->layout.shape, order);
    const wn_operand sorted = wn_permuted(&view->layout, order);
    return view->offset == 0 && elements > 0 && wn_elements(&sorted) == elements && wn_is_dense(&sorted);
}

wn_view wn_view_permuted(wn_view view, const int *order) {
    view.layout = wn_permuted(&view.layout, order);
    return view;
}

wn_view wn_view_unpermuted(wn_view view, const int *order) {
    int inverse[WN_MAX_RANK] = {0};
    for (int i = 0; i < wn_view_rank(view); i++)
        inverse[order[i]] = i;
    return wn_view_permuted(view, inverse);
}

wn_view wn_view_shrunk(wn_view view) {
    for (int i = 0; i < wn_view_rank(view) && wn_view_elements(view) > 0; i++)
        if (view.layout.strides[i] == 0 && view.layout.shape.dims[i] > 1)
            view.layout.shape.dims[i] = 1;
    return view;
}

/* Positive if dimension a lies outside b in memory, negative if inside, and 0 if no view tells. */
static int compare_dimensions(const wn_view *views, size_t count, const wn_shape *shape, int a, int b) {
    if (shape->dims[a] == 1 || shape->dims[b] == 1)
        return shape->dims[b] == 1 ? -1 : 1;
    for (size_t i = 0; i < count; i++) {
        const int64_t *strides = views[i].layout.strides;
        if (wn_view_varies(&views[i], a) && wn_view_varies(&views[i], b))
            return magnitude(strides[a]) > magnitude(strides[b]) ? 1 : -1;
    }
    return 0;
}

void wn_memory_order(const wn_view *views, size_t count, const wn_shape *shape, int *order) {
    for (int next = 0; next < shape->rank; next++) {
        int place = next;
        for (int i = next - 1; i >= 0; i--) {
            const int comparison = compare_dimensions(views, count, shape, next, order[i]);
            if (comparison < 0)
                break;
            if (comparison > 0)
                place = i;
        }
        for (int i = next; i > place; i--)
            order[i] = order[i - 1];
        order[place] = next;
    }
}

/* An offset in a covered storage is a number in mixed radix. Pairing is linear as long as no digit carries. */
typedef struct digit {
    int64_t size, from_stride, to_stride;
    int64_t lowest, highest; /* the values that a view reaches */
} digit;

/* Outermost first, with neighbours merged where both views allow it. */
static int find_digits(const wn_view *from, const wn_view *to, digit *digits) {
    int order[WN_MAX_RANK] = {0};
    wn_memory_order(from, 1, &from->layout.shape, order);
    int count = 0;
    for (int i = 0; i < wn_view_rank(*from); i++) {
        const int axis = order[i];
        digit next = {from->layout.shape.dims[axis], from->layout.strides[axis], to->layout.strides[axis]};
        if (next.size == 1)
            continue;
        if (count > 0 && digits[count - 1].to_stride == next.to_stride * next.size)
            next.size *= digits[--count].size;
        digits[count++] = next;
    }
    return count;
}

bool wn_view_follow(const wn_view *view, const wn_view *from, const wn_view *to, wn_view *result) {
    digit digits[WN_MAX_RANK];
    const int count = find_digits(from, to, digits);
    wn_view moved = *to;
    moved.layout.shape = view->layout.shape;
    for (int d = 0; d < count; d++) {
        digits[d].lowest = digits[d].highest = view->offset / digits[d].from_stride % digits[d].size;
        moved.offset += digits[d].lowest * digits[d].to_stride;
    }
    for (int axis = 0; axis < wn_view_rank(*view); axis++) {
        moved.layout.strides[axis] = 0;
        if (!wn_view_varies(view, axis))
            continue;
        const int64_t stride = view->layout.strides[axis];
        int d = 0;
        while (d < count && digits[d].from_stride > magnitude(stride))
            d++;
        if (d == count || stride % digits[d].from_stride != 0)
            return false;
        const int64_t step = stride / digits[d].from_stride;
        *(step < 0 ? &digits[d].lowest : &digits[d].highest) += step * (view->layout.shape.dims[axis] - 1);
        if (digits[d].lowest < 0 || digits[d].highest >= digits[d].size)
            return false;
        moved.layout.strides[axis] = step * digits[d].to_stride;
    }
    *result = moved;
    return true;
}
