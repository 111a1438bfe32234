/* Commands and their options. One table per command drives both the parser and the help. */
#ifndef WN_TUNER_CLI_OPTIONS_H
#define WN_TUNER_CLI_OPTIONS_H

#include <stdio.h>

#include "core/memory.h"
#include "tuner/measure/json.h"

typedef struct wn_session wn_session;

typedef struct wn_words {
    const char **items;
    size_t count;
} wn_words;

/* What was not given is 0. */
typedef struct wn_arguments {
    bool help, json, untuned;
    const char *db, *output_dir, *profile, *require;
    wn_family family;
    int threads;
    int64_t loop_limit;
    double budget, time, timeout; /* seconds */
    wn_words dims, shapes, inputs, targets;
} wn_arguments;

typedef enum wn_option_kind {
    WN_OPTION_FLAG,     /* bool */
    WN_OPTION_TEXT,     /* const char * */
    WN_OPTION_REPEATED, /* wn_words */
    WN_OPTION_THREADS,  /* int */
    WN_OPTION_COUNT,    /* int64_t, above 0 */
    WN_OPTION_DURATION, /* double */
    WN_OPTION_FAMILY,   /* wn_family */
} wn_option_kind;

typedef struct wn_option {
    const char *name;
    const char *value; /* as the help shows it; NULL for a flag */
    wn_option_kind kind;
    size_t offset; /* in wn_arguments */
    const char *help;
} wn_option;

#define WN_OPTION(name, value, kind, field, help)                                                                      \
    { name, value, WN_OPTION_##kind, offsetof(wn_arguments, field), help }

#define WN_THREADS_OPTION                                                                                              \
    WN_OPTION("threads", "N", THREADS, threads, "the thread budget (default: the CPUs that the process may use)")

#define WN_TIMEOUT_OPTION                                                                                              \
    WN_OPTION("timeout", "TIME", DURATION, timeout, "when a choice counts as hung (default: 10s, more for large work)")

/* For each command that takes a model. */
#define WN_MODEL_OPTIONS                                                                                               \
    WN_OPTION("dim", "NAME=N[,N...]", REPEATED, dims, "bind a model's symbolic dimension"),                            \
        WN_OPTION("shape", "[NAME=]D,D...", REPEATED, shapes, "give the whole shape of a model's input"),              \
        WN_OPTION("input", "[NAME=]FILE", REPEATED, inputs,                                                            \
                  "a model's input, as .npy or .pb; it gives its shape too"),                                          \
        WN_OPTION("loop-limit", "N", COUNT, loop_limit, "the most iterations of a model's loop (default: 1000000)")

/* For each command that dispatches. */
#define WN_DISPATCH_OPTIONS                                                                                            \
    WN_OPTION("db", "FILE", TEXT, db, "take winners from this database (default: $WINNOW_DB, then winnow.db)"),        \
        WN_OPTION("untuned", NULL, FLAG, untuned, "use the defaults, and read no database"),                           \
        WN_OPTION("family", "FAMILY", FAMILY, family, "prefer this family wherever it accepts a problem"),             \
        WN_THREADS_OPTION

typedef struct wn_command {
    const char *name;
    const char *operands; /* as the help shows them */
    size_t min_targets, max_targets;
    const char *summary;
    const wn_option *options; /* besides --json and --help */
    size_t option_count;
    bool lists; /* its report is an array, not an object */
    /* Fills in the report, which is what --json prints. */
    wn_status (*run)(wn_session *session, json_t *report, wn_error *error);
    /* Puts the same report into words. */
    void (*print)(const json_t *report);
} wn_command;

extern const wn_command wn_command_doctor, wn_command_ops, wn_command_variants, wn_command_workload, wn_command_verify,
    wn_command_tune, wn_command_run, wn_command_bench, wn_command_explain;

/* argv[0] is the command's name. The arguments point into argv and the pool. */
wn_status wn_parse_arguments(const wn_command *command, int argc, char **argv, wn_pool *pool, wn_arguments *arguments,
                             wn_error *error);

void wn_print_help(const wn_command *command);

#endif
