/* The inside of a context: its setting, and the registry of ops and variants. */
#ifndef WN_DISPATCH_CONTEXT_H
#define WN_DISPATCH_CONTEXT_H

#include <winnow/context.h>

#include "core/map.h"
#include "core/memory.h"
#include "dispatch/section.h"
#include "ops/variant.h"

typedef struct wn_patterns {
    const char **items;
    size_t count;
} wn_patterns;

/* A registered variant. Besides those of the catalogs, the registry derives "portable.OP_parts" for each op with parts,
 * and "openmp.NAME" from each serial variant, where "simd." is left out of NAME. */
typedef struct wn_entry {
    const char *name;
    const wn_op *op;
    const wn_variant *variant; /* an openmp entry shares that of its serial form */
    wn_family family;
    wn_dtype_set dtypes;
    uint64_t fingerprint;
    bool threaded;      /* it is derived, and has the extra knob "threads" */
    bool reference;     /* never set for a threaded entry */
    bool parts;         /* it is derived from the op's parts, which are the reference of an op that has no other */
    bool available;     /* this device has the features that it needs */
    const char *banned; /* the reason, or NULL */
} wn_entry;

typedef struct wn_entry_range {
    const wn_entry *items;
    size_t count;
} wn_entry_range;

/* Hears of each op, reader, importer and pass that models need, by the name of its symbol without "wn_". */
typedef struct wn_listener {
    void (*needs)(void *user, const char *kind, const char *name);
    void *user;
} wn_listener;

struct wn_context {
    wn_allocator allocator;
    wn_device device;
    wn_setting setting; /* it names a GPU only where that is being tuned */
    wn_family family;
    int64_t loop_limit;
    size_t max_memory; /* 0 for no limit */
    bool flush_denormals;
    wn_patterns pins, bans;   /* as the options gave them */
    struct wn_policy *policy; /* pins, and what the environment says: see dispatch/policy.h */
    const wn_catalog *catalog, **plugins;
    size_t plugin_count;
    const wn_table *table; /* change it with wn_context_use_table */
    wn_section section;
    const wn_table_status *table_status; /* of the table that it was created with */
    struct wn_tally *tally;              /* all that changes: see dispatch/tally.h */
    const wn_listener *listener;         /* or NULL */
    const wn_team *team;
    struct wn_gpu_link *gpu; /* see dispatch/gpu.h */
    const wn_op **ops;
    size_t op_count;
    wn_entry_range entries;     /* grouped by op */
    wn_entry_range *op_entries; /* one range per op */
    wn_map entries_by_name;
    const wn_custom_op **custom_ops;
    size_t custom_op_count;
    wn_pool pool;
};

/* A context that plans as another device would, as far as this one can run its variants. With NULL, for this one. */
wn_status wn_context_create_for(const wn_context_options *options, const wn_device *device, wn_context **context,
                                wn_error *error);

/* For a context, or a copy of one, that no other thread uses. `table` may be NULL. */
void wn_context_use_table(wn_context *context, const wn_table *table);

static inline void wn_context_needs(const wn_context *context, const char *kind, const char *name) {
    if (context->listener)
        context->listener->needs(context->listener->user, kind, name);
}

/* Options that make the same context again. They point into it. */
wn_context_options wn_context_options_of(const wn_context *context);

/* These give NULL if there is none. */
const wn_op *wn_context_op(const wn_context *context, const char *name);
const wn_custom_op *wn_context_custom_op(const wn_context *context, const char *domain, const char *name);

wn_entry_range wn_context_entries(const wn_context *context, const wn_op *op);

/* The entry that is the op's last resort. NULL only for an op from outside that came without one. */
const wn_entry *wn_reference_entry(const wn_context *context, const wn_op *op);

/* Fills in the ops, entries and policy of a new context. */
wn_status wn_registry_build(wn_context *context, const wn_context_options *options, wn_error *error);

#endif
