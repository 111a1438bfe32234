/* Bad input gets one message, exit status 2 and no output, and changes no file. */
#include "tests/tuner/command.h"

static void prepare_files(void) {
    sandbox_enter();
    write_model("m.onnx", "Relu", "y");
    write_input("x.npy", 4);
}

TestSuite(bad_input, .init = prepare_files, .fini = commands_leave, .timeout = 300);

static void assert_refused(const char *part, const char *const *words) {
    const uint64_t before = sandbox_state();
    const outcome result = expect_status(2, words);
    ASSERT_HAS(result.err, part);
    cr_assert(strncmp(result.err, "winnow: ", 8) == 0 && strcmp(strchr(result.err, '\n'), "\n") == 0, "%s", result.err);
    cr_assert_str_empty(result.out);
    cr_assert_eq(sandbox_state(), before, "a file changed: %s", result.err);
}

#define REFUSED(part, ...) assert_refused(part, WORDS("winnow", __VA_ARGS__))
#define RELU "relu f32[8]"

/* A good target comes first where several are taken, and must not have been tuned. */
static void assert_all_refuse(const char *part, const char *target, const char *option) {
    static const char *const commands[][2] = {
        {"tune", RELU},        {"verify", RELU},       {"workload", RELU},         {"bench", "--json"},
        {"explain", "--json"}, {"variants", "--json"}, {"run", "--output-dir=out"}};
    for (size_t i = 0; i < WN_COUNT(commands); i++)
        REFUSED(part, commands[i][0], commands[i][1], target, option);
}

Test(bad_input, truncated_model) {
    size_t size;
    const char *bytes = read_file("m.onnx", &size);
    write_file("cut.onnx", bytes, size / 2);
    assert_all_refuse("cut.onnx", "cut.onnx", "--input=x.npy");
    write_file("empty.onnx", "", 0);
    assert_all_refuse("empty.onnx", "empty.onnx", NULL);
    assert_all_refuse("missing.onnx", "missing.onnx", NULL);
}

Test(bad_input, unknown_op) {
    write_model("odd.onnx", "Frobnicate", "y");
    assert_all_refuse("Frobnicate", "odd.onnx", "--input=x.npy");
    assert_all_refuse("frobnicate", "frobnicate f32[3]", NULL);
}

Test(bad_input, unbound_dimensions) {
    assert_all_refuse("pass --dim batch=N --dim rows=N ", "m.onnx", NULL);
    assert_all_refuse("pass --dim batch=N with", "m.onnx", "--dim=rows=2");
}

Test(bad_input, wrong_input) {
    write_input("wide.npy", 5);
    assert_all_refuse("f32[batch,rows,4], but wide.npy gives f32[1,2,5]", "m.onnx", "--input=wide.npy");
    assert_all_refuse("--shape gives f32[1,4]", "m.onnx", "--shape=x=1,4");
    assert_all_refuse("the inputs are \"x\"", "m.onnx", "--input=z=x.npy");
    assert_all_refuse("missing.npy", "m.onnx", "--input=x=missing.npy");
    REFUSED("no input is left", "bench", "m.onnx", "--input=x.npy", "--input=x.npy");
    REFUSED("more than one --input", "bench", "m.onnx", "--input=x=x.npy", "--input=x=x.npy");
    REFUSED("disagrees with x.npy", "tune", "m.onnx", "--input=x.npy", "--dim=rows=3");
    REFUSED("pass --input x=FILE", "run", "m.onnx", "--shape=1,2,4", "--output-dir=out");
}

Test(bad_input, bad_dimensions) {
    REFUSED("no dimension has that name", "tune", "m.onnx", "--input=x.npy", "--dim=row=2");
    REFUSED("write NAME=128", "tune", "m.onnx", "--dim=rows=-1");
    REFUSED("write NAME=128", "tune", "m.onnx", "--dim=rows");
    REFUSED("twice", "tune", "m.onnx", "--dim=rows=1", "--dim=rows=2");
    REFUSED("one value", "bench", "m.onnx", "--dim=batch=1", "--dim=rows=2,3");
    REFUSED("apply to models", "tune", RELU, "--dim=rows=1");
    REFUSED("m.onnx", "tune", "m.onnx", "--dim=batch=9999999999", "--dim=rows=9999999999");
}

Test(bad_input, bad_workload) {
    static const char *const cases[][2] = {
        {RELU "\n\nrelu f32[", "w: line 3"},     {"0 " RELU, "a count is"},
        {"@version 2\nnew things", "version 2"}, {"@constants hot", "\"streamed\" or"},
        {"@threads 4", "\"@threads 4\""},        {"# nothing\n", "no problem"},
    };
    for (size_t i = 0; i < WN_COUNT(cases); i++) {
        write_text("w", cases[i][0]);
        REFUSED(cases[i][1], "tune", "w");
    }
}

Test(bad_input, file_that_is_no_database) {
    query("foreign.db", "CREATE TABLE recipes (name)");
    WINNOW("tune", RELU, "--db=newer.db");
    query("newer.db", "PRAGMA user_version = 99");
    static const char *const cases[][2] = {
        {"--db=x.npy", "x.npy: not a database"}, {"--db=foreign.db", "not Winnow's"}, {"--db=newer.db", "version 99"}};
    for (size_t i = 0; i < WN_COUNT(cases); i++) {
        REFUSED(cases[i][1], "tune", RELU, cases[i][0]);
        REFUSED(cases[i][1], "bench", RELU, cases[i][0]);
        REFUSED(cases[i][1], "explain", RELU, cases[i][0]);
        REFUSED(cases[i][1], "run", "m.onnx", "--input=x.npy", "--output-dir=out", cases[i][0]);
    }
    REFUSED("no such database", "explain", RELU, "--db=missing.db");
    REFUSED("its folder", "tune", RELU, "--db=missing/a.db");
    write_text("winnow.db", "at the default path");
    REFUSED("winnow.db: not a database", "bench", RELU);
}

Test(bad_input, bad_usage) {
    assert_refused("no command", WORDS("winnow"));
    REFUSED("\"tun\" is not a command", "tun");
    REFUSED("bench needs TARGET", "bench");
    REFUSED("needs quotes", "bench", "relu", "f32[8]");
    REFUSED("no option --fast", "tune", RELU, "--fast");
    REFUSED("no option -x", "tune", RELU, "-x");
    REFUSED("--db needs a value", "tune", RELU, "--db");
    REFUSED("--db: the value is empty", "tune", RELU, "--db=");
    REFUSED("--threads: \"0\"", "tune", RELU, "--threads=0");
    REFUSED("--budget: \"soon\"", "tune", RELU, "--budget=soon");
    REFUSED("--time: \"-1s\"", "bench", RELU, "--time=-1s");
    REFUSED("portable, simd", "tune", RELU, "--family=avx");
    REFUSED("no variant here", "tune", RELU, "--family=plugin");
    REFUSED("contradict", "bench", RELU, "--untuned", "--db=a.db");
    REFUSED("--output-dir", "run", "m.onnx", "--input=x.npy");
    REFUSED("not a model", "run", RELU, "--output-dir=out");
    REFUSED("output folder", "run", "m.onnx", "--input=x.npy", "--output-dir=x.npy/out");
    REFUSED("not by hand", "internal-worker");
}
