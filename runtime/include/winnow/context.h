/* A context holds what dispatch needs: the variants, the tuned table, the thread budget and the allocator. */
#ifndef WINNOW_CONTEXT_H
#define WINNOW_CONTEXT_H

#include <winnow/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Winners, lineups and rules, read-only. Any number of threads and contexts may share one. wn_db_load_table makes one.
 */
typedef struct wn_table wn_table;

/* Call this after destroying the contexts that use the table. */
void wn_table_close(wn_table *table);

/* A constant list of ops and variants. */
typedef struct wn_catalog wn_catalog;

/* Every op and variant of this build. */
const wn_catalog *wn_builtin_catalog(void);

#define WN_DEFAULT_LOOP_LIMIT 1000000

/* An op that the application implements; see winnow/custom.h. */
typedef struct wn_custom_op wn_custom_op;

typedef struct wn_context_options {
    size_t size;
    const wn_catalog *catalog;        /* required */
    const wn_catalog *const *plugins; /* further catalogs */
    size_t plugin_count;
    const wn_table *table;         /* NULL runs untuned */
    const wn_allocator *allocator; /* copied */
    int threads;                   /* the most that one run may use; 0 for the CPUs that the process may use */
    wn_family family;              /* prefer this family wherever it accepts a problem */
    int64_t loop_limit; /* a model's loop that makes more iterations is an error; 0 for WN_DEFAULT_LOOP_LIMIT */
    const wn_custom_op *const *custom_ops; /* copied */
    size_t custom_op_count;
    wn_numerics numerics;
    int core_kind;        /* as winnow doctor numbers them; 0 tells it from the affinity mask */
    bool paced;           /* runs come with idle time between them, as with winnow tune --period */
    bool flush_denormals; /* during a run; each thread has its own mode back afterwards */
    size_t max_memory;    /* a model's packed weights plus one program's scratch, or a plan's; 0 for no limit */
    /* Patterns of variants' names, in which * is any text; copied. A pinned variant runs wherever it accepts a problem,
     * and a banned one never does. */
    const char *const *pins;
    size_t pin_count;
    const char *const *bans;
    size_t ban_count;
} wn_context_options;

/* The starting point for options: wn_context_options options = WN_CONTEXT_OPTIONS_INIT; */
#define WN_CONTEXT_OPTIONS_INIT                                                                                        \
    {                                                                                                                  \
        sizeof(wn_context_options), wn_builtin_catalog(), NULL, 0, NULL, NULL, 0, WN_FAMILY_ANY, 0, NULL, 0,           \
            WN_NUMERICS_STANDARD, 0, false, false, 0, NULL, 0, NULL, 0                                                 \
    }

/* Immutable, so threads may share one. It must outlive all that is made from it. */
typedef struct wn_context wn_context;

/* The catalogs and the table must outlive the context. The environment may override: see docs/policy.md. */
wn_status wn_context_create(const wn_context_options *options, wn_context **context, wn_error *error);
void wn_context_destroy(wn_context *context);

/* The thread budget in force. */
int wn_context_threads(const wn_context *context);

#ifdef __cplusplus
}
#endif

#endif
