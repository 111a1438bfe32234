#include "tuner/search/lineups/siblings.h"

#include <string.h>

#include "tuner/search/lineups/thrift.h"

static wn_status survey(wn_siblings *siblings, size_t member, const char *entries, wn_instance *instance,
                        wn_error *error) {
    const wn_bound_model *bound = &siblings->members[member];
    return wn_instance_survey_lineup(instance, siblings->pool.allocator, siblings->model, bound->shapes, bound->files,
                                     entries, error);
}

static wn_status replace(wn_siblings *siblings, size_t member, const char *entries, wn_error *error) {
    wn_instance_release(&siblings->surveys[member]);
    const char *kept = wn_pool_copy(&siblings->pool, entries, strlen(entries));
    if (!kept)
        return wn_out_of_memory(error);
    WN_TRY(survey(siblings, member, kept, &siblings->surveys[member], error));
    siblings->programs[member] = siblings->surveys[member].program;
    return WN_OK;
}

static wn_status survey_all(wn_siblings *siblings, const wn_worker *worker, wn_error *error) {
    for (size_t i = 0; i < siblings->count; i++) {
        if (wn_worker_expired(worker))
            return wn_fail(error, WN_ERROR_IO, "the budget ran out");
        WN_TRY(replace(siblings, i, siblings->bases[i], error));
    }
    return WN_OK;
}

wn_status wn_siblings_start(wn_siblings *siblings, wn_drafter *drafter, const wn_bound_model *members, size_t count,
                            size_t limit, wn_error *error) {
    wn_tuning *tuning = drafter->tuning;
    *siblings = (wn_siblings){members, count, limit, .pool = {.allocator = &tuning->context->allocator}};
    siblings->bases = wn_pool_allocate(&siblings->pool, count, sizeof *siblings->bases);
    siblings->surveys = wn_pool_allocate(&siblings->pool, count, sizeof *siblings->surveys);
    siblings->programs = wn_pool_allocate(&siblings->pool, count, sizeof *siblings->programs);
    if (!siblings->bases || !siblings->surveys || !siblings->programs)
        return wn_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        siblings->bases[i] = "";
    if (!limit && count == 1)
        return WN_OK;
    WN_TRY(wn_model_open(&drafter->tuned, members[0].path, &siblings->model, error));
    WN_TRY(survey_all(siblings, &tuning->worker, error));
    WN_TRY(wn_thrift_lineups(tuning, siblings->programs, count, limit, &siblings->pool, siblings->bases, error));
    WN_TRY(wn_drafter_read_table(drafter, error));
    return limit ? survey_all(siblings, &tuning->worker, error) : WN_OK;
}

wn_status wn_siblings_fit(wn_siblings *siblings, size_t member, const char *entries, bool *fits, wn_error *error) {
    *fits = true;
    if (!siblings->limit)
        return WN_OK;
    wn_instance instance;
    size_t bytes = 0;
    wn_status status = survey(siblings, member, entries, &instance, error);
    siblings->programs[member] = instance.program;
    if (status == WN_OK)
        status = wn_thrift_bytes(siblings->programs, siblings->count, &bytes, error);
    siblings->programs[member] = siblings->surveys[member].program;
    wn_instance_release(&instance);
    *fits = bytes <= siblings->limit;
    return status;
}

wn_status wn_siblings_settle(wn_siblings *siblings, size_t member, const char *entries, wn_error *error) {
    return siblings->limit && member + 1 < siblings->count ? replace(siblings, member, entries, error) : WN_OK;
}

void wn_siblings_release(wn_siblings *siblings) {
    for (size_t i = 0; siblings->surveys && i < siblings->count; i++)
        wn_instance_release(&siblings->surveys[i]);
    wn_model_close(siblings->model);
    wn_pool_release(&siblings->pool);
}
