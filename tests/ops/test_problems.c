#include "tests/support/support.h"

static wn_context *context;

static void set_up(void) {
    context = make_context(1, NULL, NULL);
}

static void tear_down(void) {
    wn_context_destroy(context);
}

TestSuite(problems, .init = set_up, .fini = tear_down);

static const char *written(size_t (*write)(const wn_problem *, char *, size_t), const char *text) {
    static char result[WN_PROBLEM_TEXT_SIZE];
    const wn_problem problem = problem_of(context, text);
    write(&problem, result, sizeof result);
    return result;
}

Test(problems, text_is_canonical) {
    static const char *const pairs[][2] = {
        {"matmul f32[128,384] f32[384,1536]:const f32[1536]:const act=gelu"},
        {"matmul f32[4,8]:strides=16,1 f32[8,2] none f32[4,2] act=clamp act_args=0,6 out_strides=5,1"},
        {"cast i64[] out=f32"},
        {"  add\tf32[2, 3]   f32[3]:const\r\n", "add f32[2,3] f32[3]:const"},
        {"conv2d f32[1,8,8,4] f32[2,3,3,4] groups=1 pad=1,1,1,1 stride=2,2",
         "conv2d f32[1,8,8,4] f32[2,3,3,4] stride=2,2 pad=1,1,1,1"},
        {"relu f32[1,4]:strides=99,1 out=f32", "relu f32[1,4]"},
        {"softmax f32[2,3] axis=1", "softmax f32[2,3]"},
        {"reduce_sum f32[2,3,4] axes=-1,0", "reduce_sum f32[2,3,4] axes=0,2"},
        {"layer_norm f32[2,3] epsilon=0.000000000001", "layer_norm f32[2,3] epsilon=1e-12"},
    };
    for (size_t i = 0; i < WN_COUNT(pairs); i++)
        cr_expect_str_eq(written(wn_problem_text, pairs[i][0]), pairs[i][pairs[i][1] != NULL]);
}

Test(problems, keys_drop_what_cannot_change_the_best_choice) {
    static const char *const pairs[][2] = {
        {"relu f32[2,3,4]", "relu f32[24]"},
        {"add f32[8,1,1,64] f32[8,14,14,64]", "add f32[8,1,64] f32[8,196,64]"},
        {"add f32[2,5,3]:strides=15,1,5 f32[] out_strides=15,1,5", "add f32[30] f32[1]"},
        {"matmul f32[2,64,8] f32[8,4]:const", "matmul f32[128,8] f32[8,4]:const"},
        {"matmul f32[1,12,16,8] f32[1,12,8,16]", "matmul f32[12,16,8] f32[12,8,16]"},
        {"matmul f32[4,8] f32[8,2]:strides=1,8:const act=clamp act_args=0,6",
         "matmul f32[4,8] f32[8,2]:const act=clamp"},
        {"layer_norm f32[2,3,8] epsilon=1e-12", "layer_norm f32[6,8]"},
        {"softmax f32[1,12,16,16]", "softmax f32[192,16]"},
        {"reduce_mean f32[1,7,7,512] axes=1,2", "reduce_mean f32[49,512] axes=0"},
        {"gather f32[100,4,8] i64[2,3]", "gather f32[1,100,32] i64[6] axis=1"},
    };
    for (size_t i = 0; i < WN_COUNT(pairs); i++)
        cr_expect_str_eq(written(wn_problem_key, pairs[i][0]), pairs[i][1]);
}

Test(problems, random_ones_and_their_keys_read_back) {
    wn_random random = {1};
    for (size_t i = 0; i < 40 * context->op_count; i++) {
        const wn_op *op = context->ops[i % context->op_count];
        wn_problem problem;
        assert_ok(wn_random_problem(op, (wn_dtype)__builtin_ctzll(wn_op_dtypes(op)), &random, &problem, &error));
        char text[WN_PROBLEM_TEXT_SIZE], key[WN_PROBLEM_TEXT_SIZE], simple_key[WN_PROBLEM_TEXT_SIZE];
        wn_problem_text(&problem, text, sizeof text);
        wn_problem_key(&problem, key, sizeof key);
        cr_assert_str_eq(written(wn_problem_text, text), text);
        cr_assert_str_eq(written(wn_problem_key, text), key);
        const wn_problem of_key = problem_of(context, key);
        cr_assert_eq(wn_elements(of_key.outputs), wn_elements(problem.outputs), "%s", text);
        /* Dispatch looks up the key of the simplified problem. */
        wn_problem_simplify(&problem);
        wn_problem_key(&problem, simple_key, sizeof simple_key);
        cr_assert_str_eq(simple_key, key, "%s has the keys %s and %s", text, key, simple_key);
    }
}

Test(problems, bad_text_is_refused_with_its_cause) {
    static const char *const pairs[][2] = {
        {"", "expected an op"},
        {"matmull f32[2,2]", "no op \"matmull\""},
        {"relu f31[2]", "expected a dtype"},
        {"relu f32[2", "but the text ends"},
        {"relu f32[-2]", "dimension 0 is negative"},
        {"relu f32[99999999999999999999]", "an integer of 64 bits"},
        {"relu f32[4000000000,4000000000,4000000000]", "larger than the limit"},
        {"relu f32[2]:strides=9223372036854775807", "larger than the limit"},
        {"relu f32[1,1,1,1,1,1,1,1,1]", "more than 8"},
        {"relu f32[2] f32[2]", "at most 1 operand"},
        {"relu f32[2,2]:strides=1", "1 strides are given for an operand of rank 2"},
        {"relu f32[2,2] out_strides=1,1", "overlap"},
        {"relu f32[2] out=i32", "cannot be i32"},
        {"gelu i32[2]", "the op takes f32, f64"},
        {"add f32[2]", "input b: it is missing"},
        {"layer_norm f32[2] f64[2]", "must be f32 like x"},
        {"add f32[2] f32[3]", "[2] and [3] do not broadcast"},
        {"cast f32[2]", "out=f32"},
        {"softmax f32[2] axes=0", "no attribute \"axes\"; it has axis"},
        {"softmax f32[2] axis=1", "no axis 1"},
        {"softmax f32[2] axis=0 axis=0", "given twice"},
        {"transpose f32[2,3] perm=0,0", "each of the 2 dimensions once"},
        {"layer_norm f32[2,3] epsilon=-1", "must not be negative"},
        {"qkv_prep f32[1,1,3] epsilon=-1", "must not be negative"},
        {"attention f32[1,1,1,1] f32[1,1,1,1] f32[1,1,1,1] scale=inf", "must be finite"},
        {"rnn f32[1,1,2] f32[2,2] reverse=2", "must be 0 or 1"},
        {"quantize f32[2] f32[] saturate=-1 out=f8e5m2", "must be 0 or 1"},
        {"fft2d f32[1,2,2] f32[1,2,2] inverse=7", "must be 0 or 1"},
        {"matmul f32[2,3] f32[4,5]", "3 columns, but b has 4 rows"},
        {"matmul f32[2,3] f32[3,5] f32[4]", "bias must have the shape [5]"},
        {"matmul f32[2,3] f32[3,5] act=swish", "must be one of none, relu"},
        {"matmul f32[2,3] f32[3,5] act=relu act_args=1", "takes 0 act_args"},
        {"conv2d f32[1,2,2,4] f32[8,3,3,4]", "padded input's is only 2"},
        {"conv2d f32[1,8,8,4] f32[8,3,3,4] stride=0,1", "must be from 1"},
        {"conv2d f32[1,8,8,4] f32[8,3,3,4] pad=1", "pad takes 4 integers"},
        {"conv2d f32[1,8,8,4] f32[8,3,3,4] groups=3", "must divide"},
    };
    for (size_t i = 0; i < WN_COUNT(pairs); i++) {
        wn_problem *problem;
        cr_assert_neq(wn_problem_parse(context, pairs[i][0], &problem, &error), WN_OK, "%s", pairs[i][0]);
        cr_assert_null(problem);
        assert_contains(error.message, pairs[i][1]);
    }
}

Test(problems, one_built_field_by_field_equals_its_text) {
    const wn_operand_spec inputs[] = {
        {sizeof inputs[0], WN_F32, {4, {1, 8, 8, 4}}, .strides = (const int64_t[]){256, 8, 1, 64}},
        {sizeof inputs[0], WN_F32, {4, {2, 3, 3, 4}}, .flags = WN_OPERAND_CONSTANT}};
    const wn_attribute_spec attributes[] = {
        {sizeof attributes[0], "stride", .ints = (const int64_t[]){2, 2}, .count = 2},
        {sizeof attributes[0], "act", .word = "leaky_relu"},
        {sizeof attributes[0], "act_args", .floats = (const float[]){0.1F}, .count = 1}};
    const wn_problem_spec spec = {
        sizeof spec,
        "conv2d",
        WN_LIST(inputs),
        WN_LIST(attributes),
        .outputs = &(wn_output_spec){sizeof(wn_output_spec), .strides = (const int64_t[]){54, 18, 6, 1}},
        .output_count = 1};
    wn_problem *problem;
    assert_ok(wn_problem_create(context, &spec, &problem, &error));
    const char *expected = "conv2d f32[1,8,8,4]:strides=256,8,1,64 f32[2,3,3,4]:const stride=2,2 act=leaky_relu "
                           "act_args=0.1 out_strides=18,18,6,1";
    char text[200];
    cr_assert_eq(wn_problem_text(problem, NULL, 0), strlen(expected));
    wn_problem_text(problem, text, sizeof text);
    cr_assert_str_eq(text, expected);
    cr_assert(wn_same_shape(wn_problem_output_shape(problem, 0), &(wn_shape){4, {1, 3, 3, 2}}));
    cr_assert_null(wn_problem_output_shape(problem, 1));
    wn_problem_destroy(problem);
}
