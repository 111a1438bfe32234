/* Running the programs under test, in a sandbox. */
#ifndef WN_TESTS_TUNER_COMMAND_H
#define WN_TESTS_TUNER_COMMAND_H

#include <criterion/criterion.h>
#include <string.h>
#include <sys/types.h>

#include "tests/db/sandbox.h"
#include "tuner/measure/json.h"

/* All of it is valid until the test ends. */
typedef struct outcome {
    int status;
    const char *out, *err;
    json_t *json; /* NULL unless standard output is one JSON value */
} outcome;

/* For a suite's .fini, with sandbox_enter as its .init. All suites of a program need the same .timeout, or Criterion
 * itself leaks. */
void commands_leave(void);

/* The first word is a program of this build. Its streams go to ../out and ../err. */
pid_t start_program(const char *const *words);
outcome run_program(const char *const *words);

/* As run_program, and the exit status must be this one. */
outcome expect_status(int status, const char *const *words);

/* The JSON, which there must be. */
const json_t *report_of(outcome result);

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define WINNOW(...) expect_status(0, WORDS("winnow", __VA_ARGS__))
#define PLANTED(...) expect_status(0, WORDS("winnow-planted", __VA_ARGS__))

#define ASSERT_HAS(text, part) cr_assert(strstr(text, part), "no \"%s\" in: %s", part, text)

/* The first object of the array whose field has this text. There must be one. */
const json_t *row_with(const json_t *rows, const char *field, const char *text);

/* Writes an ONNX model that computes y = ACTIVATION(x * w), where x is f32[batch,rows,4] and w[i][j] is i - j for j up
 * to
 * 2. `output` is the name of y. */
void write_model(const char *path, const char *activation, const char *output);

/* The same with several activations in a row, and w times `scale`. */
void write_chain(const char *path, const char *const *ops, const char *output, float scale);

/* Writes an f32[1,2,columns] .npy file whose element i is i. */
void write_input(const char *path, int columns);

#endif
