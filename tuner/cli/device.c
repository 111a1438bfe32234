#include "tuner/cli/device.h"

#include "core/identity.h"

wn_status wn_session_take_cores(wn_session *session, wn_error *error) {
    WN_TRY(wn_restrict_cores(session->arguments.cores, &session->cores, error));
    const wn_thread_counts *threads = &session->arguments.threads;
    const int most = threads->count ? threads->items[threads->count - 1] : 0, cpus = session->cores.count;
    if (most > cpus)
        fprintf(stderr,
                "winnow: --threads %d is more than the %d CPU%s that the affinity mask and the cgroup's quota allow, "
                "so threads will wait for each other; pass --threads %d\n",
                most, cpus, cpus == 1 ? "" : "s", cpus);
    return WN_OK;
}

static void print_caches(wn_text *text, const int64_t bytes[3]) {
    wn_print_ints(text, (const int64_t[]){bytes[0] >> 10, bytes[1] >> 10, bytes[2] >> 10}, 3);
    wn_print(text, " KiB");
}

static wn_phrase difference_phrase(const wn_stored_device *there, const wn_device *here) {
    wn_phrase phrase;
    wn_text text = wn_text_over(phrase.text, sizeof phrase.text);
    switch (wn_device_difference(there->id, here->id)) {
    case WN_FIELD_CPU:
        wn_print(&text, "its CPU is %s on %s, and this one's is %s on %s", there->cpu, there->architecture, here->cpu,
                 here->architecture);
        break;
    case WN_FIELD_FEATURES:
        wn_print(&text, "its instruction sets are \"%s\", and this one's are \"", there->features);
        wn_print_features(&text, here->features);
        wn_print(&text, "\"");
        break;
    case WN_FIELD_CACHES:
        wn_print(&text, "its caches are ");
        print_caches(&text, there->cache_bytes);
        wn_print(&text, ", and this one's are ");
        print_caches(&text, here->cache_bytes);
        break;
    case WN_FIELD_BOARD: wn_print(&text, "its board is %s, and this one's is %s", there->board, here->board); break;
    case WN_FIELD_FREQUENCY:
        wn_print(&text, "its top frequency is %d MHz, and this one's is %d MHz", there->top_mhz, here->top_mhz);
        break;
    case WN_FIELD_NONE:
        wn_print(&text, "its board is %s, and this one's cannot be read and might be another's", there->board);
        break;
    }
    return phrase;
}

wn_status wn_session_stored_device(const wn_session *session, wn_stored_device *stored, wn_error *error) {
    *stored = (wn_stored_device){""};
    return session->db ? wn_db_find_device(session->db, &session->context->device, stored, error) : WN_OK;
}

wn_status wn_warn_of_other_devices(const wn_session *session, wn_error *error) {
    if (!session->db)
        return WN_OK;
    const wn_device *here = &session->context->device;
    wn_stored_device own, nearest;
    WN_TRY(wn_session_stored_device(session, &own, error));
    WN_TRY(wn_db_nearest_device(session->db, here, &nearest, error));
    if (*nearest.id && (!*own.id || wn_device_difference(nearest.id, here->id) != WN_FIELD_NONE))
        wn_say(stderr,
               "winnow: %s: its winners are for other devices, so defaults are used. The nearest is %s: %s. Run winnow "
               "tune here\n",
               wn_db_path(session->db), *nearest.name ? nearest.name : nearest.id,
               difference_phrase(&nearest, here).text);
    return WN_OK;
}
