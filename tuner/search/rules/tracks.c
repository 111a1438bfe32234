#include "tuner/search/rules/tracks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A node's problem at one point. */
typedef struct sighting {
    size_t point; /* among those visited */
    const wn_workload_item *item;
    const int64_t *numbers;
    wn_sample *sample; /* NULL while the trail has no track, and outside that track's hull */
} sighting;

/* One node, for as long as its key keeps one skeleton. */
typedef struct wn_trail {
    const char *skeleton;
    int number_count;
    size_t base;
    double share; /* summed over its sightings */
    wn_track *track;
    struct {
        sighting *items;
        size_t count, capacity;
    } sightings;
    struct {
        const char **items; /* the choices whose children are followed */
        size_t count, capacity;
    } parents;
} trail;

/* What tells a trail from the others, besides its skeleton. */
typedef struct trail_name {
    uint64_t node; /* a hash of the node's name, or for a child of its parent and the choice */
    uint64_t skeleton;
    uint64_t ordinal; /* among those with the same two at one point */
} trail_name;

static uint64_t hash_text(uint64_t seed, const char *text) {
    return wn_hash(seed, text, strlen(text) + 1);
}

void wn_tracks_start(wn_tracks *tracks, const wn_ranges *ranges, const wn_context *context) {
    *tracks =
        (wn_tracks){ranges, context, .trails_by_name = {.allocator = ranges->allocator},
                    .problems = wn_workload_over(ranges->allocator, true), .pool = {.allocator = ranges->allocator}};
}

void wn_tracks_release(wn_tracks *tracks) {
    const wn_allocator *allocator = tracks->pool.allocator;
    for (size_t i = 0; i < tracks->count; i++) {
        wn_release(allocator, (void *)tracks->items[i]->samples.items);
        wn_release(allocator, (void *)tracks->items[i]->guides.items);
    }
    for (size_t i = 0; i < tracks->trails.count; i++) {
        wn_release(allocator, tracks->trails.items[i]->sightings.items);
        wn_release(allocator, (void *)tracks->trails.items[i]->parents.items);
    }
    wn_release(allocator, (void *)tracks->items);
    wn_release(allocator, (void *)tracks->trails.items);
    wn_release(allocator, tracks->visited.items);
    wn_map_release(&tracks->trails_by_name);
    wn_workload_release(&tracks->problems);
    wn_pool_release(&tracks->pool);
}

static const sighting *sighting_at(const trail *node, size_t point) {
    for (size_t i = node->sightings.count; i-- > 0;)
        if (node->sightings.items[i].point == point)
            return &node->sightings.items[i];
    return NULL;
}

/* The first trail of this node and skeleton that has not been sighted at the point. NULL if memory is refused. */
static trail *find_trail(wn_tracks *tracks, uint64_t node, const wn_place *place, size_t point) {
    trail_name name = {node, hash_text(WN_HASH_SEED, place->skeleton)};
    for (trail *found; (found = wn_map_get(&tracks->trails_by_name, &name, sizeof name)) != NULL; name.ordinal++)
        if (!sighting_at(found, point))
            return found;
    const void *kept_name = wn_pool_copy(&tracks->pool, &name, sizeof name);
    trail *added = wn_pool_allocate(&tracks->pool, 1, sizeof *added);
    if (!kept_name || !added || !WN_GROW(tracks->pool.allocator, &tracks->trails))
        return NULL;
    *added = (trail){wn_pool_copy(&tracks->pool, place->skeleton, strlen(place->skeleton)), place->count,
                     tracks->visited.items[point].base};
    if (!added->skeleton || !wn_map_put(&tracks->trails_by_name, kept_name, sizeof name, added))
        return NULL;
    return tracks->trails.items[tracks->trails.count++] = added;
}

static wn_status attach(wn_tracks *tracks, wn_track *track, sighting *seen, wn_error *error) {
    for (size_t i = 0; i < track->samples.count && !seen->sample; i++)
        if (track->samples.items[i]->item == seen->item)
            seen->sample = track->samples.items[i];
    if (!seen->sample) {
        seen->sample = wn_pool_allocate(&tracks->pool, 1, sizeof *seen->sample);
        if (!seen->sample || !WN_GROW(tracks->pool.allocator, &track->samples))
            return wn_out_of_memory(error);
        *seen->sample = (wn_sample){seen->item, seen->numbers};
        track->samples.items[track->samples.count++] = seen->sample;
    }
    seen->sample->planned |= seen->point < tracks->ranges->point_count;
    seen->sample->landmark |= seen->point < tracks->ranges->landmark_count;
    return WN_OK;
}

typedef struct occurrence {
    uint64_t node;
    size_t point;
    const char *problem;
    bool streamed;
    double share;
} occurrence;

static wn_status sight_children(wn_tracks *tracks, const trail *parent, sighting seen, const char *choice,
                                wn_error *error);

static wn_status sight(wn_tracks *tracks, const occurrence *what, wn_error *error) {
    size_t index;
    WN_TRY(wn_workload_add(&tracks->problems, tracks->context, what->problem, what->streamed, 1, &index, error));
    const wn_workload_item *item = tracks->problems.items[index];
    wn_place place;
    if (wn_problem_is_empty(&item->problem) || !wn_range_place(item->key, &place))
        return WN_OK;
    trail *node = find_trail(tracks, what->node + what->streamed, &place, what->point);
    int64_t *numbers = wn_pool_allocate(&tracks->pool, (size_t)place.count + 1, sizeof *numbers);
    if (!node || !numbers || !WN_GROW(tracks->pool.allocator, &node->sightings))
        return wn_out_of_memory(error);
    memcpy(numbers, place.numbers, (size_t)place.count * sizeof *numbers);
    sighting *seen = &node->sightings.items[node->sightings.count++];
    *seen = (sighting){what->point, item, numbers};
    node->share += what->point < tracks->ranges->point_count ? what->share : 0;
    if (node->track && wn_box_holds(&node->track->hull, numbers))
        WN_TRY(attach(tracks, node->track, seen, error));
    for (size_t i = 0; node->track && i < node->parents.count; i++)
        WN_TRY(sight_children(tracks, node, *seen, node->parents.items[i], error));
    return WN_OK;
}

/* Children are taken to share their parent's time evenly. */
static wn_status sight_children(wn_tracks *tracks, const trail *parent, sighting seen, const char *choice,
                                wn_error *error) {
    wn_choice parsed;
    const bool is_default = strcmp(choice, WN_RULE_DEFAULT) == 0;
    if (!is_default && !wn_choice_parse(tracks->context, choice, &parsed))
        return WN_OK;
    const wn_plan_request request = {&seen.item->problem, seen.item->streamed, is_default ? NULL : &parsed};
    wn_plan *draft;
    wn_status status = wn_plan_build(tracks->context, &request, &draft, error);
    if (status != WN_OK)
        return wn_is_refusal(status) ? WN_OK : status;
    occurrence child = {hash_text(hash_text(WN_HASH_SEED + parent->base, parent->track->scope), choice), seen.point,
                        .streamed = request.streamed};
    for (size_t i = 0; status == WN_OK && i < draft->children.count; i++) {
        child.problem = draft->children.items[i].problem;
        child.share = parent->track->share / (double)draft->children.count;
        status = sight(tracks, &child, error);
    }
    wn_plan_destroy(draft);
    return status;
}

static double cycles_of(const wn_program *program, size_t index) {
    return fmax(wn_program_plan_at(program, index)->cycles, 1) * (double)wn_program_plan_runs(program, index);
}

static wn_status sight_program(wn_tracks *tracks, const wn_program *program, size_t point, wn_error *error) {
    double total = 0;
    for (size_t i = 0; i < wn_program_plan_count(program); i++)
        total += cycles_of(program, i);
    for (size_t i = 0; i < wn_program_plan_count(program); i++) {
        const char *name = wn_program_node_name(program, i);
        const occurrence what = {hash_text(WN_HASH_SEED + tracks->visited.items[point].base, name ? name : ""), point,
                                 wn_program_plan(program, i)->problem, wn_program_streamed(program),
                                 cycles_of(program, i) / fmax(total, 1)};
        WN_TRY(sight(tracks, &what, error));
    }
    return WN_OK;
}

static size_t index_of(const wn_tracks *tracks, const wn_point *point) {
    size_t at = 0;
    while (at < tracks->visited.count && memcmp(&tracks->visited.items[at], point, sizeof *point) != 0)
        at++;
    return at;
}

wn_status wn_tracks_visit(wn_tracks *tracks, const wn_point *point, wn_error *error) {
    const size_t index = index_of(tracks, point);
    if (index < tracks->visited.count)
        return WN_OK;
    if (!WN_GROW(tracks->pool.allocator, &tracks->visited))
        return wn_out_of_memory(error);
    tracks->visited.items[tracks->visited.count++] = *point;
    wn_instance instance;
    wn_status status = wn_ranges_survey(tracks->ranges, point, &instance, error);
    if (status == WN_OK)
        status = sight_program(tracks, instance.program, index, error);
    else if (wn_is_refusal(status))
        status = WN_OK;
    wn_instance_release(&instance);
    return status;
}

/* Only the planned points count, so that a scope is the same in every tuning. False if it was at none. */
static bool find_hull(const wn_tracks *tracks, const trail *node, wn_box *hull) {
    bool found = false;
    hull->count = node->number_count;
    for (const sighting *seen = node->sightings.items; seen < node->sightings.items + node->sightings.count; seen++) {
        if (seen->point >= tracks->ranges->point_count)
            continue;
        for (int i = 0; i < hull->count; i++) {
            hull->low[i] = found ? wn_min(hull->low[i], seen->numbers[i]) : seen->numbers[i];
            hull->high[i] = found ? wn_max(hull->high[i], seen->numbers[i]) : seen->numbers[i];
        }
        found = true;
    }
    return found;
}

/* NULL if memory is refused. */
static wn_track *find_track(wn_tracks *tracks, const trail *node, const wn_box *hull) {
    char scope[WN_SKELETON_SIZE + WN_BOX_TEXT_SIZE];
    wn_text text = wn_text_over(scope, sizeof scope);
    wn_print_box(&text, node->skeleton, hull);
    const bool streamed = node->sightings.items[0].item->streamed;
    for (size_t i = 0; i < tracks->count; i++)
        if (tracks->items[i]->streamed == streamed && strcmp(tracks->items[i]->scope, scope) == 0)
            return tracks->items[i];
    wn_track *added = wn_pool_allocate(&tracks->pool, 1, sizeof *added);
    if (!added || !WN_GROW(tracks->pool.allocator, tracks))
        return NULL;
    *added = (wn_track){node->skeleton, wn_pool_copy(&tracks->pool, scope, strlen(scope)), *hull, .streamed = streamed};
    if (!added->scope)
        return NULL;
    return tracks->items[tracks->count++] = added;
}

static wn_status join_track(wn_tracks *tracks, trail *node, const wn_box *hull, wn_error *error) {
    wn_track *track = node->track = find_track(tracks, node, hull);
    if (!track || !WN_GROW(tracks->pool.allocator, &track->guides))
        return wn_out_of_memory(error);
    track->share += node->share / (double)tracks->ranges->point_count;
    bool guided = false;
    for (size_t i = 0; i < track->guides.count; i++)
        guided |= track->guides.items[i]->base == node->base;
    if (!guided)
        track->guides.items[track->guides.count++] = node;
    for (size_t i = 0; i < node->sightings.count; i++)
        if (wn_box_holds(hull, node->sightings.items[i].numbers))
            WN_TRY(attach(tracks, track, &node->sightings.items[i], error));
    return WN_OK;
}

wn_status wn_tracks_gather(wn_tracks *tracks, wn_error *error) {
    wn_box hull;
    for (size_t i = 0; i < tracks->trails.count; i++)
        if (!tracks->trails.items[i]->track && find_hull(tracks, tracks->trails.items[i], &hull))
            WN_TRY(join_track(tracks, tracks->trails.items[i], &hull, error));
    return WN_OK;
}

wn_status wn_tracks_add_children(wn_tracks *tracks, const wn_track *track, const char *choice, wn_error *error) {
    for (size_t g = 0; g < track->guides.count; g++) {
        trail *guide = track->guides.items[g];
        bool followed = false;
        for (size_t i = 0; i < guide->parents.count; i++)
            followed |= strcmp(guide->parents.items[i], choice) == 0;
        if (followed)
            continue;
        const char *kept = wn_pool_copy(&tracks->pool, choice, strlen(choice));
        if (!kept || !WN_GROW(tracks->pool.allocator, &guide->parents))
            return wn_out_of_memory(error);
        guide->parents.items[guide->parents.count++] = kept;
        for (size_t i = 0; i < guide->sightings.count; i++)
            WN_TRY(sight_children(tracks, guide, guide->sightings.items[i], choice, error));
    }
    return wn_tracks_gather(tracks, error);
}

static bool is_used(const sighting *seen) {
    return seen->sample && seen->sample->role != WN_SAMPLE_UNUSED;
}

/* Whether there is a gap from this sighting to the next one in use along the axis. */
static bool find_gap(const wn_tracks *tracks, const trail *guide, const sighting *from, int axis, wn_gap *gap) {
    *gap = (wn_gap){guide, axis, {tracks->visited.items[from->point]}, {from->sample}};
    const int64_t start = gap->points[0].sizes[axis];
    for (const sighting *to = guide->sightings.items; to < guide->sightings.items + guide->sightings.count; to++) {
        const wn_point *point = &tracks->visited.items[to->point];
        wn_point in_line = gap->points[0];
        const int64_t size = in_line.sizes[axis] = point->sizes[axis];
        if (is_used(to) && memcmp(point, &in_line, sizeof in_line) == 0 && size > start &&
            (!gap->ends[1] || size < gap->points[1].sizes[axis])) {
            gap->points[1] = *point;
            gap->ends[1] = to->sample;
            gap->octaves = log2((double)size / fmax((double)start, 1));
        }
    }
    return gap->ends[1] && gap->ends[1] != gap->ends[0] &&
           gap->points[1].sizes[axis] - start > tracks->ranges->axes[axis].step;
}

static int widest_first(const void *first, const void *second) {
    const wn_gap *a = first, *b = second;
    const int order = (a->octaves < b->octaves) - (a->octaves > b->octaves);
    return order ? order : memcmp(a->points, b->points, sizeof a->points);
}

wn_status wn_track_gaps(const wn_tracks *tracks, const wn_track *track, wn_pool *pool, wn_gap **gaps, size_t *count,
                        wn_error *error) {
    *count = 0;
    *gaps = wn_pool_allocate(pool, tracks->visited.count * (size_t)tracks->ranges->axis_count, sizeof **gaps);
    if (!*gaps)
        return wn_out_of_memory(error);
    for (size_t g = 0; g < track->guides.count; g++) {
        const trail *guide = track->guides.items[g];
        for (size_t i = 0; i < guide->sightings.count; i++)
            for (int axis = 0; axis < tracks->ranges->axis_count && is_used(&guide->sightings.items[i]); axis++)
                *count += find_gap(tracks, guide, &guide->sightings.items[i], axis, *gaps + *count);
    }
    qsort(*gaps, *count, sizeof **gaps, widest_first);
    return WN_OK;
}

wn_status wn_gap_sample(wn_tracks *tracks, const wn_gap *gap, double share, wn_sample **sample, wn_error *error) {
    wn_point point = gap->points[0];
    *sample = NULL;
    if (!wn_axis_between(&tracks->ranges->axes[gap->axis], point.sizes[gap->axis], gap->points[1].sizes[gap->axis],
                         share, &point.sizes[gap->axis]))
        return WN_OK;
    WN_TRY(wn_tracks_visit(tracks, &point, error));
    const sighting *seen = sighting_at(gap->guide, index_of(tracks, &point));
    *sample = seen && !is_used(seen) ? seen->sample : NULL;
    return WN_OK;
}
