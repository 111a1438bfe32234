/* check-damage ROUNDS MODEL...: opens, binds and runs copies of each FlatBuffers model in which a number or a byte is
 * changed. Any result will do but a crash, a failure without a message, and damage where there is none. Each copy lies
 * in a block of its own size, so a sanitizer sees every read past it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <winnow/op.h>

#include <winnow/model.h>

#define MAX_BYTES ((size_t)1 << 22)
#define MAX_INPUTS 8

/* A damaged size may ask for any amount of memory, and of time to fill it. */
static void *allocate(void *user, size_t bytes, size_t alignment) {
    (void)user;
    return bytes > MAX_BYTES ? NULL : aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

static void release(void *user, void *memory) {
    (void)user;
    free(memory);
}

static wn_status run(wn_model *model, wn_error *error) {
    static int64_t zeros[MAX_BYTES / sizeof(int64_t)];
    const void *inputs[MAX_INPUTS];
    wn_program *program = NULL;
    wn_status status = wn_program_create(model, NULL, &program, error);
    bool fits = status == WN_OK && wn_model_input_count(model) <= MAX_INPUTS;
    for (size_t i = 0; fits && i < wn_model_input_count(model); i++) {
        fits = (size_t)wn_shape_elements(&wn_program_input(program, i)->shape) <= WN_COUNT(zeros);
        inputs[i] = zeros;
    }
    if (fits)
        status = wn_program_run(program, inputs, NULL, error);
    wn_program_destroy(program);
    return status;
}

/* Most words that matter hold a small number: a size, an index, an option or an offset. */
static void damage(char *bytes, size_t size, wn_random *random) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 9, 77, 1 << 12, 1 << 20, INT32_MAX, -1, -2, -9, INT32_MIN};
    for (int32_t word = 0;;) {
        char *place = bytes + 4 * wn_random_int(random, 0, (int64_t)size / 4 - 1);
        memcpy(&word, place, sizeof word);
        if (wn_random_int(random, 0, 9) == 0) {
            place[wn_random_int(random, 0, 3)] = (char)wn_random_bits(random);
            return;
        }
        if (word > -100 && word < 100) {
            memcpy(place, &numbers[wn_random_int(random, 0, WN_COUNT(numbers) - 1)], sizeof word);
            return;
        }
    }
}

/* Round 0 is undamaged. */
static wn_status try_copy(const wn_context *context, const char *bytes, size_t size, long round, wn_error *error) {
    wn_random random = {(uint64_t)round};
    char *copy = malloc(size);
    if (!copy)
        abort();
    memcpy(copy, bytes, size);
    for (long count = round ? 1 + round % 2 : 0; count > 0; count--)
        damage(copy, size, &random);
    wn_model *model = NULL;
    wn_status status = wn_model_open_bytes(context, copy, size, &model, error);
    if (status == WN_OK)
        status = run(model, error);
    wn_model_close(model);
    free(copy);
    return status;
}

static bool check_file(const wn_context *context, const char *path, long rounds, long *refused) {
    static char bytes[MAX_BYTES];
    FILE *file = fopen(path, "rb");
    const size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    if (file)
        fclose(file);
    fprintf(stderr, "%s\n", path);
    for (long round = 0; round <= rounds && size >= 8; round++) {
        wn_error error = {0};
        const wn_status status = try_copy(context, bytes, size, round, &error);
        *refused += status != WN_OK;
        if (status != WN_OK && (!error.message[0] || (round == 0 && status == WN_ERROR_FORMAT))) {
            fprintf(stderr, "round %ld failed with \"%s\"\n", round, error.message);
            return false;
        }
    }
    return size >= 8;
}

int main(int count, char **words) {
    const wn_allocator allocator = {sizeof allocator, allocate, release};
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    options.allocator = &allocator;
    options.threads = 1;
    options.loop_limit = 20;
    wn_context *context = NULL;
    const long rounds = count > 2 ? strtol(words[1], NULL, 10) : 0;
    long refused = 0;
    bool passed = rounds > 0 && wn_context_create(&options, &context, NULL) == WN_OK;
    for (int i = 2; i < count && passed; i++)
        passed = check_file(context, words[i], rounds, &refused);
    wn_context_destroy(context);
    printf("%ld of %ld refused\n", refused, rounds * (count - 2));
    return !passed;
}
