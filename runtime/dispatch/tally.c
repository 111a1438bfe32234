#include "dispatch/tally.h"

#include <string.h>

/* An application may plan without end, so neither its memory nor its file grows past these. */
enum { MOST_PROBLEMS = 10000, MOST_LINES_EACH = 100 };

typedef struct miss {
    struct miss *next;
    const char *problem;
    uint64_t counts[2]; /* with cached constants, and with streamed ones */
} miss;

struct wn_tally {
    wn_lock lock;
    uint64_t counts[WN_SOURCE_REFERENCE + 1];
    bool recording;
    wn_pool pool;
    wn_map misses;
    miss *first, **last;
    uint64_t dropped;

    const char *path;    /* NULL unless the environment names one */
    const char *failure; /* after which no more is written */
    int64_t file_end;    /* as we left it */
    bool file_streamed;  /* what it said there */
};

wn_status wn_tally_start(wn_context *context, bool record, wn_error *error) {
    const char *path = wn_platform_environment("WINNOW_RECORD");
    wn_tally *tally = context->tally = wn_pool_allocate(&context->pool, 1, sizeof *tally);
    if (!tally)
        return wn_out_of_memory(error);
    *tally = (wn_tally){.recording = record || (path && *path),
                        .pool.allocator = &context->allocator,
                        .misses.allocator = &context->allocator,
                        .last = &tally->first,
                        .file_end = -1};
    if (path && *path && !(tally->path = wn_pool_copy(&tally->pool, path, strlen(path))))
        return wn_out_of_memory(error);
    return WN_OK;
}

void wn_tally_release(wn_tally *tally) {
    if (!tally)
        return;
    wn_map_release(&tally->misses);
    wn_pool_release(&tally->pool);
}

static miss *find_or_add(wn_tally *tally, const char *problem) {
    const size_t length = strlen(problem);
    miss *found = wn_map_get(&tally->misses, problem, length);
    if (found || tally->misses.count == MOST_PROBLEMS)
        return found;
    miss *added = wn_pool_allocate(&tally->pool, 1, sizeof *added);
    if (!added || !(added->problem = wn_pool_copy(&tally->pool, problem, length)) ||
        !wn_map_put(&tally->misses, added->problem, length, added))
        return NULL;
    *tally->last = added;
    tally->last = &added->next;
    return added;
}

static const char *directive(bool streamed) {
    return streamed ? "@constants streamed\n" : "@constants cached\n";
}

/* A slip of the hand must not cost a model or a table. What cannot be read is left for the write to refuse. */
static wn_status check_file(const char *path, wn_error *error) {
    static const char start[] = "@version";
    wn_mapping file;
    if (wn_platform_map(path, &file, NULL) != WN_OK)
        return WN_OK;
    const char *text = file.data;
    const size_t skipped = file.size && text[0] == '\n', length = file.size - skipped;
    const bool ours = !length || memcmp(text + skipped, start, length < strlen(start) ? length : strlen(start)) == 0;
    wn_platform_unmap(&file);
    return ours ? WN_OK : wn_fail(error, WN_ERROR_FORMAT, "%s: it exists, and does not start with %s", path, start);
}

/* At once, since a program may never destroy its context. Where another has written since we did, the line comes with
 * all that it depends on. */
static void append(wn_tally *tally, const char *problem, bool streamed) {
    char lines[WN_PROBLEM_TEXT_SIZE + 64];
    wn_text text = wn_text_over(lines, sizeof lines);
    wn_print(&text, "\n@version 1\n%s", directive(streamed));
    const size_t known = text.length - (streamed == tally->file_streamed ? 0 : strlen(directive(streamed)));
    wn_print(&text, "%s\n", problem);
    wn_error error;
    if ((tally->file_end < 0 && check_file(tally->path, &error) != WN_OK) ||
        wn_platform_append(tally->path, lines, known, &tally->file_end, &error) != WN_OK) {
        const char *copy = wn_pool_copy(&tally->pool, error.message, strlen(error.message));
        tally->failure = copy ? copy : "out of memory";
    }
    tally->file_streamed = streamed;
}

void wn_tally_plan(const wn_plan *plan, bool streamed) {
    wn_tally *tally = plan->context->tally;
    wn_lock_acquire(&tally->lock);
    tally->counts[plan->info.source]++;
    if (tally->recording && plan->info.source >= WN_SOURCE_DEFAULT && plan->schedule.count > 0) {
        miss *missed = find_or_add(tally, plan->info.problem);
        tally->dropped += !missed;
        if (missed && missed->counts[streamed]++ < MOST_LINES_EACH && tally->path && !tally->failure)
            append(tally, missed->problem, streamed);
    }
    wn_lock_release(&tally->lock);
}

const char *wn_tally_failure(const wn_context *context) {
    wn_lock_acquire(&context->tally->lock);
    const char *failure = context->tally->failure;
    wn_lock_release(&context->tally->lock);
    return failure;
}

uint64_t wn_context_plan_count(const wn_context *context, wn_source source) {
    if (!context || (size_t)source >= WN_COUNT(context->tally->counts))
        return 0;
    wn_lock_acquire(&context->tally->lock);
    const uint64_t count = context->tally->counts[source];
    wn_lock_release(&context->tally->lock);
    return count;
}

static void print_misses(const wn_tally *tally, wn_text *text) {
    wn_print(text, "@version 1\n");
    if (!tally->recording)
        wn_print(text, "# Nothing is recorded: set the context's record_misses.\n");
    if (tally->dropped)
        wn_print(text, "# There was no room for %llu more.\n", (unsigned long long)tally->dropped);
    if (tally->failure)
        wn_print(text, "# WINNOW_RECORD: %.*s\n", (int)strcspn(tally->failure, "\r\n"), tally->failure);
    for (int streamed = 0; streamed <= 1; streamed++) {
        const char *heading = streamed ? directive(true) : "";
        for (const miss *missed = tally->first; missed; missed = missed->next) {
            if (!missed->counts[streamed])
                continue;
            wn_print(text, "%s%llu %s\n", heading, (unsigned long long)missed->counts[streamed], missed->problem);
            heading = "";
        }
    }
}

size_t wn_context_misses(const wn_context *context, char *text, size_t capacity) {
    wn_text out = wn_text_over(text, text ? capacity : 0);
    if (!context)
        return 0;
    wn_lock_acquire(&context->tally->lock);
    print_misses(context->tally, &out);
    wn_lock_release(&context->tally->lock);
    return out.length;
}
