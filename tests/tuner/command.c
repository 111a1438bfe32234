#include "tests/tuner/command.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static json_t *parsed; /* holds every report until the test ends */

void commands_leave(void) {
    json_decref(parsed);
    sandbox_leave();
}

pid_t start_program(const char *const *words) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", WN_TEST_BIN_DIR, words[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "../out", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "../err", O_WRONLY | O_CREAT | O_TRUNC, 0666);
    pid_t process;
    cr_assert_eq(posix_spawn(&process, path, &actions, NULL, (char *const *)words, environ), 0, "cannot run %s", path);
    posix_spawn_file_actions_destroy(&actions);
    return process;
}

outcome run_program(const char *const *words) {
    int status;
    const pid_t process = start_program(words);
    cr_assert_eq(waitpid(process, &status, 0), process);
    outcome result = {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file("../out", NULL),
                      read_file("../err", NULL)};
    result.json = json_loads(result.out, JSON_REJECT_DUPLICATES, NULL);
    parsed = parsed ? parsed : json_array();
    json_array_append_new(parsed, result.json);
    return result;
}

outcome expect_status(int status, const char *const *words) {
    const outcome result = run_program(words);
    cr_assert_eq(result.status, status, "%s %s exited with %d:\n%s%s", words[0], words[1] ? words[1] : "",
                 result.status, result.out, result.err);
    return result;
}

const json_t *report_of(outcome result) {
    cr_assert(result.json, "no JSON: %s", result.out);
    return result.json;
}

const json_t *row_with(const json_t *rows, const char *field, const char *text) {
    const json_t *found = NULL;
    for (size_t i = 0; i < json_array_size(rows) && !found; i++) {
        const char *value = wn_text_at(json_array_get(rows, i), field);
        found = value && strcmp(value, text) == 0 ? json_array_get(rows, i) : NULL;
    }
    cr_assert(found, "no row has the %s \"%s\"", field, text);
    return found;
}
