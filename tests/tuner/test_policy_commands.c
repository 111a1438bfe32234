/* Policy, as the command line and the environment give it. */
#include <stdlib.h>

#include "tests/tuner/command.h"

#define ROW "matmul f32[1,256] f32[256,192]:const"

TestSuite(policy_commands, .init = sandbox_enter, .fini = commands_leave);

static const char *text_at(const json_t *row, const char *field) {
    const char *text = json_string_value(json_object_get(row, field));
    return text ? text : "(null)";
}

Test(policy_commands, variants_give_their_numerics_and_why_policy_excludes_them) {
    const json_t *rows = WINNOW("variants", "--ban", "*_im2col", "--pin", "portable.gather_rows", "--json").json;
    const json_t *banned = row_with(rows, "name", "openmp.portable.conv2d_im2col");
    cr_assert_str_eq(text_at(banned, "excluded"), "is banned");
    cr_assert_str_eq(text_at(banned, "numerics"), "standard");
    const json_t *pinned = row_with(rows, "name", "portable.gather_rows");
    cr_assert(json_is_true(json_object_get(pinned, "pinned")) && json_is_null(json_object_get(pinned, "excluded")));
    ASSERT_HAS(text_at(row_with(rows, "numerics", "fast"), "excluded"), "only fast numerics");
}

Test(policy_commands, variants_say_why_policy_declines_them_for_a_problem) {
    const json_t *strict = WINNOW("variants", ROW, "--numerics", "reproducible", "--json").json;
    ASSERT_HAS(text_at(row_with(strict, "name", "portable.matmul"), "reason"), "other bits");
    const json_t *pinned = WINNOW("variants", ROW, "--pin", "*_dot", "--json").json;
    ASSERT_HAS(text_at(row_with(pinned, "name", "portable.matmul"), "reason"), "pinned");
}

Test(policy_commands, a_typo_in_a_flag_is_an_error_and_in_the_environment_a_warning) {
    ASSERT_HAS(expect_status(2, WORDS("winnow", "explain", ROW, "--untuned", "--ban", "*gemw")).err, "\"*gemw\"");
    setenv("WINNOW_BAN", "*gemw", 1);
    ASSERT_HAS(WINNOW("explain", ROW, "--untuned").err, "\"*gemw\" in WINNOW_BAN is ignored");
}

Test(policy_commands, nothing_is_tuned_while_the_environment_forces_references) {
    setenv("WINNOW_REFERENCE", "1", 1);
    ASSERT_HAS(expect_status(2, WORDS("winnow", "tune", ROW)).err, "WINNOW_REFERENCE");
    ASSERT_HAS(WINNOW("explain", ROW, "--untuned").out, "WINNOW_REFERENCE forces the reference");
}

Test(policy_commands, tuning_under_a_pin_finds_a_winner_and_does_not_pass_for_a_full_one) {
    WINNOW("tune", ROW, "--threads", "1", "--pin", "*_dot");
    const json_t *pinned = WINNOW("explain", ROW, "--threads", "1", "--pin", "*_dot", "--json").json;
    ASSERT_HAS(text_at(json_array_get(pinned, 0), "choice"), "matmul_dot");
    const json_t *again = WINNOW("tune", ROW, "--threads", "1", "--json").json;
    cr_assert_eq(json_integer_value(json_object_get(again, "tuned")), 1);
}
