#include "tuner/cli/session.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "tuner/cli/device.h"
#include "tuner/search/candidates.h"

void wn_session_release(wn_session *session) {
    wn_workload_release(&session->workload);
    for (size_t i = 0; i < session->target_count; i++)
        wn_target_release(session, &session->targets[i]);
    wn_context_destroy(session->context);
    wn_table_close(session->table);
    wn_db_close(session->db);
    wn_pool_release(&session->pool);
}

const char *wn_session_db_path(const wn_session *session) {
    const char *from_environment = getenv("WINNOW_DB");
    if (session->arguments.db)
        return session->arguments.db;
    return from_environment && *from_environment ? from_environment : "winnow.db";
}

wn_status wn_session_make_context(const wn_session *session, const wn_table *table, wn_family family,
                                  wn_context **context, wn_error *error) {
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    options.plugins = session->plugins;
    options.plugin_count = session->plugin_count;
    options.table = table;
    const wn_arguments *arguments = &session->arguments;
    options.threads = arguments->threads.count ? arguments->threads.items[arguments->threads.count - 1]
                                               : (int)wn_min(session->cores.count, WN_MAX_THREADS);
    options.core_kind = session->cores.kind;
    options.family = family;
    options.loop_limit = arguments->loop_limit;
    options.numerics = arguments->numerics;
    options.max_memory = arguments->max_memory;
    options.pins = arguments->pins.items;
    options.pin_count = arguments->pins.count;
    options.bans = arguments->bans.items;
    options.ban_count = arguments->bans.count;
    options.paced = arguments->period > 0;
    options.flush_denormals = arguments->flush_denormals;
    return wn_context_create(&options, context, error);
}

wn_status wn_session_start(wn_session *session, wn_error *error) {
    WN_TRY(wn_session_take_cores(session, error));
    WN_TRY(wn_session_make_context(session, NULL, WN_FAMILY_ANY, &session->context, error));
    return wn_targets_open(session, error);
}

static wn_status read_winners(wn_session *session, wn_error *error) {
    const char *path = wn_session_db_path(session);
    if (!session->arguments.db && access(path, F_OK) != 0 && errno == ENOENT) {
        session->missing_db = path;
        return WN_OK;
    }
    wn_device device;
    wn_device_detect(&device);
    WN_TRY(wn_db_open(&session->allocator, path, WN_DB_READ, &session->db, error));
    return wn_db_make_table(session->db, &device, &session->table, error);
}

wn_status wn_session_start_tuned(wn_session *session, wn_error *error) {
    if (session->arguments.untuned && session->arguments.db)
        return wn_fail(error, WN_ERROR_ARGUMENT, "--db and --untuned contradict each other; pass one of them");
    WN_TRY(wn_session_take_cores(session, error));
    if (!session->arguments.untuned)
        WN_TRY(read_winners(session, error));
    WN_TRY(wn_session_make_context(session, session->table, session->arguments.family, &session->context, error));
    WN_TRY(wn_warn_of_other_devices(session, error));
    return wn_targets_open(session, error);
}

wn_status wn_session_require_family(const wn_session *session, wn_error *error) {
    const wn_context *context = session->context;
    const wn_family family = session->arguments.family;
    if (family == WN_FAMILY_ANY)
        return WN_OK;
    for (size_t i = 0; i < context->entries.count; i++)
        if (wn_entry_competes(context, &context->entries.items[i], family))
            return WN_OK;
    if (family == WN_FAMILY_OPENMP && context->team)
        return wn_fail(error, WN_ERROR_ARGUMENT, "--family openmp needs more than one thread; pass --threads 2");
    return wn_fail(error, WN_ERROR_UNSUPPORTED, "--family %s: it has no variant here; winnow variants lists them",
                   wn_family_name(family));
}

wn_status wn_session_gather(wn_session *session, wn_error *error) {
    session->workload = wn_workload_over(&session->allocator, false);
    for (size_t i = 0; i < session->target_count; i++)
        WN_TRY(wn_target_add_problems(session, &session->targets[i], &session->workload, error));
    return WN_OK;
}
