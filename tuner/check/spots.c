/* Where the reference looks when it cannot look everywhere: where kernels go wrong. */
#include "tuner/check/oracle.h"

/* Longer than any kernel's remainder along one axis. */
#define TAIL 64

/* Neighbours are cheap for a reference, and cover a vector's lanes. */
#define RUN 16

typedef struct picker {
    const wn_allocator *allocator;
    wn_shape shape;
    int64_t elements;
    wn_random random;
    wn_spots *spots;
    bool refused;
} picker;

bool wn_add_spot(const wn_allocator *allocator, wn_spots *spots, int64_t index, int64_t count) {
    if (!WN_GROW(allocator, spots))
        return false;
    spots->items[spots->count++] = ((double)index + 0.5) / (double)count;
    return true;
}

static void pick(picker *p, int64_t index) {
    p->refused |= !wn_add_spot(p->allocator, p->spots, index, p->elements);
}

/* A bit of `corner` puts its axis at the far end. The axis `along`, if there is one, is at `position` instead. */
static void pick_from_corner(picker *p, unsigned corner, int along, int64_t position) {
    int64_t index = 0;
    for (int axis = 0; axis < p->shape.rank; axis++) {
        const int64_t dim = p->shape.dims[axis];
        index = index * dim + (axis == along ? position : corner >> axis & 1 ? dim - 1 : 0);
    }
    pick(p, index);
}

/* The lines from corner to corner, from both ends inwards. */
static void pick_edges(picker *p, int64_t quota) {
    int64_t longest = 0;
    for (int axis = 0; axis < p->shape.rank; axis++)
        longest = wn_max(longest, p->shape.dims[axis]);
    for (int64_t step = 1; 2 * step < longest && (int64_t)p->spots->count < quota && !p->refused; step++)
        for (int axis = 0; axis < p->shape.rank; axis++)
            for (unsigned corner = 0; corner < 1U << p->shape.rank && 2 * step < p->shape.dims[axis]; corner++)
                pick_from_corner(p, corner, axis, corner >> axis & 1 ? p->shape.dims[axis] - 1 - step : step);
}

static void pick_run(picker *p, int64_t length) {
    int64_t index = 0;
    for (int axis = 0; axis < p->shape.rank; axis++) {
        const int64_t last = p->shape.dims[axis] - 1, kind = wn_random_int(&p->random, 0, 5);
        const int64_t low = kind == 0 ? last : kind == 1 ? wn_max(last - TAIL, 0) : 0;
        index = index * (last + 1) + wn_random_int(&p->random, low, kind == 2 ? 0 : last);
    }
    for (const int64_t end = wn_min(index + length, p->elements); index < end; index++)
        pick(p, index);
}

/* Without the axes of size 1, and those that lie within a unit. */
static wn_shape shape_of_units(wn_shape shape, int64_t units) {
    while (shape.rank > 0 && wn_shape_elements(&shape) / shape.dims[shape.rank - 1] >= units)
        shape.rank--;
    wn_shape kept = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] > 1)
            kept.dims[kept.rank++] = shape.dims[axis];
    return kept;
}

bool wn_pick_spots(const wn_allocator *allocator, wn_shape shape, int64_t units, int64_t quota, uint64_t seed,
                   wn_spots *spots) {
    if (wn_shape_elements(&shape) == 0)
        return true;
    picker p = {allocator, shape_of_units(shape, units), .random = {seed}, .spots = spots};
    p.elements = wn_shape_elements(&p.shape);
    for (unsigned corner = 0; corner < 1U << p.shape.rank; corner++)
        pick_from_corner(&p, corner, -1, 0);
    pick_edges(&p, quota * 3 / 4);
    while ((int64_t)spots->count < quota && !p.refused)
        pick_run(&p, wn_min(RUN, 1 + quota / 64));
    return !p.refused;
}
