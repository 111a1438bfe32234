#include "tuner/search/workload.h"

#include <string.h>

#define MAX_COUNT INT64_C(1000000000000)

typedef struct stored_item {
    wn_workload_item item;
    size_t index;
} stored_item;

wn_workload wn_workload_over(const wn_allocator *allocator, bool by_key) {
    return (wn_workload){.by_key = by_key,
                         .index = {{.allocator = allocator}, {.allocator = allocator}},
                         .pool = {.allocator = allocator}};
}

void wn_workload_release(wn_workload *workload) {
    if (!workload->pool.allocator)
        return;
    wn_release(workload->pool.allocator, (void *)workload->items);
    wn_map_release(&workload->index[0]);
    wn_map_release(&workload->index[1]);
    wn_pool_release(&workload->pool);
}

static const char *name_of(const wn_workload *workload, const wn_workload_item *item) {
    return workload->by_key ? item->key : item->text;
}

static stored_item *find(const wn_workload *workload, const wn_workload_item *item) {
    const char *name = name_of(workload, item);
    return wn_map_get(&workload->index[item->streamed], name, strlen(name));
}

size_t wn_workload_index(const wn_workload *workload, const wn_workload_item *item) {
    const stored_item *stored = find(workload, item);
    return stored ? stored->index : workload->count;
}

static stored_item *append(wn_workload *workload, const wn_workload_item *item) {
    stored_item *stored = wn_pool_allocate(&workload->pool, 1, sizeof *stored);
    if (!stored || !WN_GROW(workload->pool.allocator, workload))
        return NULL;
    *stored = (stored_item){*item, workload->count};
    stored->item.text = wn_pool_copy(&workload->pool, item->text, strlen(item->text));
    stored->item.key = wn_pool_copy(&workload->pool, item->key, strlen(item->key));
    const char *name = name_of(workload, &stored->item);
    if (!stored->item.text || !stored->item.key ||
        !wn_map_put(&workload->index[item->streamed], name, strlen(name), stored))
        return NULL;
    workload->items[workload->count++] = &stored->item;
    return stored;
}

wn_status wn_workload_add(wn_workload *workload, const wn_context *context, const char *text, bool streamed,
                          int64_t count, size_t *index, wn_error *error) {
    char canonical[WN_PROBLEM_TEXT_SIZE], key[WN_PROBLEM_TEXT_SIZE];
    wn_workload_item item = {.text = canonical, .key = key, .streamed = streamed};
    WN_TRY(wn_problem_scan(context->ops, context->op_count, text, &item.problem, error));
    wn_problem_text(&item.problem, canonical, sizeof canonical);
    wn_problem_key(&item.problem, key, sizeof key);

    stored_item *stored = find(workload, &item);
    if (!stored)
        stored = append(workload, &item);
    if (!stored)
        return wn_out_of_memory(error);
    stored->item.count = wn_min(stored->item.count + count, MAX_COUNT);
    if (index)
        *index = stored->index;
    return WN_OK;
}

wn_status wn_workload_add_program(wn_workload *workload, const wn_context *context, const wn_program *program,
                                  wn_error *error) {
    const bool streamed = wn_program_streamed(program);
    for (size_t i = 0; i < wn_program_plan_count(program); i++)
        WN_TRY(wn_workload_add(workload, context, wn_program_plan(program, i)->problem, streamed,
                               wn_program_plan_runs(program, i), NULL, error));
    return WN_OK;
}

static const char *skip_spaces(const char *cursor) {
    return cursor + strspn(cursor, " ");
}

static wn_status read_directive(const char *line, bool *streamed, wn_error *error) {
    const char *cursor = line;
    int64_t version;
    if (wn_scan_literal(&cursor, "@version ")) {
        cursor = skip_spaces(cursor);
        if (!wn_scan_int(&cursor, &version) || *cursor || version < 1)
            return wn_fail(error, WN_ERROR_FORMAT, "\"%s\" gives no version; write @version %d", line,
                           WN_WORKLOAD_VERSION);
        if (version > WN_WORKLOAD_VERSION)
            return wn_fail(error, WN_ERROR_UNSUPPORTED,
                           "the workload has version %lld, and this release reads up to %d; use a newer Winnow",
                           (long long)version, WN_WORKLOAD_VERSION);
        return WN_OK;
    }
    if (!wn_scan_literal(&cursor, "@constants "))
        return wn_fail(error, WN_ERROR_FORMAT, "\"%s\" is neither @version N nor @constants streamed|cached", line);
    cursor = skip_spaces(cursor);
    *streamed = strcmp(cursor, "streamed") == 0;
    if (!*streamed && strcmp(cursor, "cached") != 0)
        return wn_fail(error, WN_ERROR_FORMAT, "@constants is \"streamed\" or \"cached\", not \"%s\"", cursor);
    return WN_OK;
}

static wn_status read_problem(wn_workload *workload, const wn_context *context, const char *line, bool streamed,
                              wn_error *error) {
    int64_t count = 1;
    if (strchr("-0123456789", *line) && (!wn_scan_int(&line, &count) || count < 1 || count > MAX_COUNT || *line != ' '))
        return wn_fail(error, WN_ERROR_FORMAT, "a count is a whole number from 1 to %lld, followed by a problem",
                       (long long)MAX_COUNT);
    return wn_workload_add(workload, context, skip_spaces(line), streamed, count, NULL, error);
}

static wn_status read_line(wn_workload *workload, const wn_context *context, const char *start, size_t length,
                           bool *streamed, wn_error *error) {
    char line[WN_PROBLEM_TEXT_SIZE];
    const char *comment = memchr(start, '#', length);
    if (comment)
        length = (size_t)(comment - start);
    if (length >= sizeof line)
        return wn_fail(error, WN_ERROR_FORMAT, "the line is longer than %zu bytes, so it is no problem's text",
                       sizeof line - 1);
    for (size_t i = 0; i < length; i++)
        line[i] = (char)(start[i] == '\t' || start[i] == '\r' ? ' ' : start[i]);
    while (length && line[length - 1] == ' ')
        length--;
    line[length] = '\0';
    const char *content = skip_spaces(line);
    if (!*content)
        return WN_OK;
    return *content == '@' ? read_directive(content, streamed, error)
                           : read_problem(workload, context, content, *streamed, error);
}

wn_status wn_workload_parse(wn_workload *workload, const wn_context *context, const char *bytes, size_t size,
                            wn_error *error) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t at = size >= 3 && memcmp(bytes, byte_order_mark, 3) == 0 ? 3 : 0;
    bool streamed = false;
    for (size_t number = 1; at < size; number++) {
        const char *end = memchr(bytes + at, '\n', size - at);
        const size_t length = end ? (size_t)(end - bytes) - at : size - at;
        const wn_status status = read_line(workload, context, bytes + at, length, &streamed, error);
        if (status != WN_OK) {
            wn_error_prefix(error, "line %zu", number);
            return status;
        }
        at += length + 1;
    }
    return WN_OK;
}
