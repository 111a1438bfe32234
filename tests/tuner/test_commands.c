/* What each command prints and writes when all goes well. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/tuner/command.h"

TestSuite(commands, .init = sandbox_enter, .fini = commands_leave, .timeout = 300);

#define SOFTMAX "softmax f32[3,50]"

/* Relu of [[0,1,2,3],[4,5,6,7]] times w, worked out by hand. */
static void assert_model_output(const char *path) {
    static const float expected[] = {14, 8, 2, 38, 16, 0};
    size_t size;
    const char *bytes = read_file(path, &size);
    cr_assert(size > sizeof expected + 10 && strncmp(bytes, "\x93NUMPY", 6) == 0);
    ASSERT_HAS(bytes + 10, "(1, 2, 3");
    cr_assert_arr_eq(bytes + size - sizeof expected, expected, sizeof expected);
}

static long long source_count(const json_t *report, const char *source) {
    return wn_count_at(json_object_get(report, "sources"), source);
}

Test(commands, each_has_help_words_and_json_with_its_fields) {
    write_model("m.onnx", "Relu", "y");
    write_input("x.npy", 4);
    const struct {
        const char *words[4], *fields[6];
    } cases[] = {
        {{"doctor"}, {"device", "topology", "usable_cpus", "counters", "warnings", "peak_gflops"}},
        {{"ops"}, {"op", "types", "families"}},
        {{"variants"}, {"name", "op", "family"}},
        {{"variants", SOFTMAX}, {"name", "op", "family", "accepts", "reason"}},
        {{"workload", SOFTMAX}, {"problem", "count"}},
        {{"verify", SOFTMAX}, {"checked", "failed"}},
        {{"tune", SOFTMAX}, {"problems", "tuned", "skipped", "default_us", "tuned_us"}},
        {{"run", "m.onnx", "--input=x.npy", "--output-dir=out"}, {"sources", "families", "outputs"}},
        {{"bench", SOFTMAX, "--time=1ms"}, {"median_us", "min_us", "sources", "families"}},
        {{"explain", SOFTMAX}, {"problem", "choice", "family", "source"}},
    };
    const char *overview = WINNOW("--help").out;
    for (size_t i = 0; i < WN_COUNT(cases); i++) {
        const char *const *w = cases[i].words;
        ASSERT_HAS(overview, w[0]);
        ASSERT_HAS(WINNOW(w[0], "--help").out, "--json");
        const outcome words = WINNOW(w[0], w[1], w[2], w[3]);
        cr_assert(*words.out && !words.json && !strstr(words.out, "(null)") && !strstr(words.out, " nan"), "%s",
                  words.out);
        const json_t *report = WINNOW(w[0], "--json", w[1], w[2], w[3]).json;
        const json_t *object = json_is_array(report) ? json_array_get(report, 0) : report;
        for (size_t f = 0; f < WN_COUNT(cases[i].fields) && cases[i].fields[f]; f++)
            cr_assert(json_object_get(object, cases[i].fields[f]), "%s has no %s", w[0], cases[i].fields[f]);
    }
    ASSERT_HAS(WINNOW("--version").out, wn_version());
}

Test(commands, run_reports_that_the_winners_ran) {
    write_model("m.onnx", "Relu", "y");
    write_input("x.npy", 4);
    WINNOW("tune", "m.onnx", "--input", "x.npy");
    const json_t *tuned = WINNOW("run", "m.onnx", "--input", "x=x.npy", "--output-dir", "a/b", "--json").json;
    cr_assert(source_count(tuned, "winner") == 1 && source_count(tuned, "default") == 0);
    assert_model_output("a/b/output_0.npy");

    const json_t *untuned = WINNOW("run", "m.onnx", "--input=x.npy", "--output-dir=c", "--untuned", "--json").json;
    cr_assert(source_count(untuned, "winner") == 0 && json_is_null(json_object_get(untuned, "database")));
    assert_model_output("c/output_0.npy");

    const json_t *plain =
        WINNOW("run", "m.onnx", "--input=x.npy", "--output-dir=d", "--family=portable", "--json").json;
    cr_assert_eq(wn_count_at(json_object_get(plain, "families"), "portable"), 1);
    assert_model_output("d/output_0.npy");
}

Test(commands, example_runs_a_model_with_its_winners) {
    write_model("m.onnx", "Relu", "y");
    WINNOW("tune", "m.onnx", "--shape", "1,1,4");
    WINNOW("export", "-o", "m.wtab");
    const char *said = expect_status(0, WORDS("run-model", "m.onnx", "m.wtab")).out;
    ASSERT_HAS(said, "1 of 1 plans are winners");
    ASSERT_HAS(said, "y: 3 elements, the first is 6");
}

Test(commands, with_no_database_they_run_untuned_say_so_and_write_nothing) {
    write_model("m.onnx", "Relu", "y");
    const uint64_t before = sandbox_state();
    const outcome bench = WINNOW("bench", "m.onnx", "--shape", "x=1,2,4", "--time=1ms", "--json");
    ASSERT_HAS(bench.err, "untuned");
    cr_assert(source_count(bench.json, "winner") == 0 && wn_figure_at(bench.json, "min_us") > 0);
    ASSERT_HAS(WINNOW("explain", SOFTMAX).err, "untuned");
    cr_assert_eq(sandbox_state(), before);
}

Test(commands, database_comes_from_the_flag_then_the_environment) {
    setenv("WINNOW_DB", "from environment.db", 1);
    WINNOW("tune", SOFTMAX);
    WINNOW("tune", "relu f32[9]", "--db", "flag.db");
    cr_assert(access("from environment.db", F_OK) == 0 && access("winnow.db", F_OK) != 0);
    const uint64_t before = sandbox_state();
    cr_assert_eq(source_count(WINNOW("bench", SOFTMAX, "--time=1ms", "--json").json, "winner"), 1);
    cr_assert_eq(source_count(WINNOW("bench", SOFTMAX, "--time=1ms", "--json", "--db=flag.db").json, "winner"), 0);
    cr_assert_eq(sandbox_state(), before);
}

Test(commands, workload_reads_back_what_it_prints) {
    write_model("m.onnx", "Relu", "y");
    write_text("a", "\xef\xbb\xbf# saved on another system\r\n\r\n2\trelu f32[5]  # two\r\n@constants streamed\r\n"
                    "relu f32[5]\r\n@constants cached\r\n3 relu f32[5]");
    const char *printed = WINNOW("workload", "a", "m.onnx", "--dim", "batch=1", "--dim=rows=16,128", SOFTMAX).out;
    ASSERT_HAS(printed, "@version 1\n5   relu f32[5]\n@constants streamed\n1   relu f32[5]\n@constants cached\n");
    write_text("b", printed);
    cr_assert_str_eq(WINNOW("workload", "b").out, printed);
    cr_assert_eq(json_array_size(WINNOW("workload", "b", "--json").json), 5);
}

Test(commands, shipped_workload_is_valid) {
    const char *path = WN_TEST_SOURCE_DIR "/examples/transformer.workload";
    const json_t *rows = WINNOW("workload", path, "--json").json;
    cr_assert_gt(json_array_size(rows), 8);
}

Test(commands, variants_say_why_they_decline) {
    const json_t *rows = WINNOW("variants", "conv2d f32[1,9,9,8] f32[8,3,3,4]:const groups=2", "--json").json;
    cr_assert(wn_flag_at(row_with(rows, "name", "portable.conv2d"), "accepts"));
    const json_t *declined = row_with(rows, "name", "portable.conv2d_im2col");
    cr_assert(!wn_flag_at(declined, "accepts"));
    ASSERT_HAS(wn_text_at(declined, "reason"), "group");
}

Test(commands, odd_bytes_in_names_break_neither_json_nor_the_terminal) {
    write_model("m\xff\"\n.onnx", "Relu", "y\xc3\xa9\xed\xa0\x80\\\033[2J");
    write_input("x.npy", 4);
    setenv("WINNOW_DB", "d\xfe'.db", 1);
    setenv("PLANTED", "sum", 1); /* its child makes the worker open the database too */
    const json_t *tuned = PLANTED("tune", "m\xff\"\n.onnx", "twice f32[9]", "--input=x.npy", "--json").json;
    cr_assert_eq(wn_count_at(tuned, "tuned"), 2);
    row_with(json_object_get(tuned, "targets"), "name", "m\xef\xbf\xbd\"\n.onnx");
    const json_t *ran = WINNOW("run", "m\xff\"\n.onnx", "--input=x.npy", "--output-dir=o", "--json").json;
    row_with(json_object_get(ran, "outputs"), "name", "y\xc3\xa9\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd\\\033[2J");
    cr_assert_null(strchr(WINNOW("run", "m\xff\"\n.onnx", "--input=x.npy", "--output-dir=o").out, '\033'));
}

Test(commands, doctor_warns_of_what_disturbs_timing) {
    setenv("OMP_WAIT_POLICY", "passive", 1);
    setenv("HWLOC_SYNTHETIC", "pack:1 core:3 pu:2", 1);
    const char *said = WINNOW("doctor").out;
    ASSERT_HAS(said, "cores 3, CPUs 6");
    ASSERT_HAS(said, "--threads 3");
    ASSERT_HAS(said, "describes another machine");
    ASSERT_HAS(said, "OMP_WAIT_POLICY");
}
