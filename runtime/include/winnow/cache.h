/* A bounded cache of plans, for frameworks that pass shapes on every call. */
#ifndef WINNOW_CACHE_H
#define WINNOW_CACHE_H

#include <winnow/plan.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Any number of threads may share one. A hit locks nothing and allocates nothing. */
typedef struct wn_cache wn_cache;

#define WN_DEFAULT_CACHED_PLANS 256

typedef struct wn_cache_options {
    size_t size;
    size_t max_plans; /* 0 for WN_DEFAULT_CACHED_PLANS */
    size_t max_bytes; /* of packed constants; 0 for no limit */
} wn_cache_options;

/* `options` may be NULL. Past a limit, plans that have not been used lately make way. Those in use never do. */
wn_status wn_cache_create(const wn_context *context, const wn_cache_options *options, wn_cache **cache,
                          wn_error *error);

/* All plans must have been released. */
void wn_cache_destroy(wn_cache *cache);

typedef struct wn_cached_plan {
    const wn_plan *plan;
    const wn_problem *problem; /* gives the outputs' dtypes and shapes; do not destroy it */
} wn_cached_plan;

/* Finds or makes the plan, as wn_problem_create and wn_plan_create would. It stays valid until it is released.
 *
 * A constant is known by its address, and plans that have all the same constants share their packed forms. So before
 * changing a constant or freeing it, call wn_cache_forget. */
wn_status wn_cache_acquire(wn_cache *cache, const wn_problem_spec *spec, const void *const *constants,
                           const wn_cached_plan **cached, wn_error *error);
void wn_cache_release(wn_cache *cache, const wn_cached_plan *cached);

/* Drops the plans that were made from the constant at this address, or all for NULL. Those in use stay valid until they
 * are released, but are not found again. */
void wn_cache_forget(wn_cache *cache, const void *constant);

typedef enum wn_cache_counter {
    WN_CACHE_PLANS = 0,     /* held now */
    WN_CACHE_BYTES = 1,     /* of their packed constants */
    WN_CACHE_MISSES = 2,    /* plans made so far. Hits are not counted: threads would fight over the counter. */
    WN_CACHE_EVICTIONS = 3, /* plans that have made way; if this keeps growing, raise the limits */
} wn_cache_counter;

uint64_t wn_cache_count(wn_cache *cache, wn_cache_counter counter);

#ifdef __cplusplus
}
#endif

#endif
