/* Under reproducible numerics, nothing that tuning or deployment can change changes a bit. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <winnow/model.h>

#include "ops/testing.h"
#include "tests/dispatch/policy_fixture.h"
#include "tests/graph/onnx_writer.h"

#define REPRODUCIBLE .numerics = WN_NUMERICS_REPRODUCIBLE

static wn_random seeded = {1};
static wn_allocator allocator;
static wn_pool pool = {&allocator};

static void set_up(void) {
    clear_environment();
    assert_ok(wn_allocator_resolve(NULL, &allocator, &error));
}

static void tear_down(void) {
    wn_pool_release(&pool);
    release_all();
}

TestSuite(reproducible, .init = set_up, .fini = tear_down);

static void *zeroed(size_t bytes) {
    void *memory = wn_pool_allocate_aligned(&pool, bytes);
    if (!memory)
        abort();
    return memset(memory, 0, bytes);
}

/* All NaNs count as one. */
static uint64_t hash_values(uint64_t hash, const wn_operand *operand, const char *data) {
    const int64_t size = (int64_t)wn_dtype_size(operand->dtype);
    for (int64_t i = 0; i < wn_elements(operand); i++) {
        const char *element = data + wn_offset_of(operand, i) * size;
        const bool nan = wn_dtype_is_float(operand->dtype) && isnan(wn_load_float(operand->dtype, element, 0));
        hash = nan ? wn_hash(hash, "NaN", 3) : wn_hash(hash, element, (size_t)size);
    }
    return hash;
}

/* Problems */

typedef struct trial {
    wn_problem problem;
    void *inputs[WN_MAX_INPUTS], *outputs[WN_MAX_OUTPUTS];
    wn_constant constants[WN_MAX_INPUTS];
} trial;

static void *room_for(const wn_operand *operand) {
    const wn_span span = wn_span_of(operand);
    const int64_t size = (int64_t)wn_dtype_size(operand->dtype);
    return (char *)zeroed((size_t)((span.high - span.low) * size)) - span.low * size;
}

typedef enum values { ORDINARY, EXTREME, VANISHING } values;

/* Vanishing values have products that underflow to 0 or -0. */
static trial trial_of(const wn_problem *problem, values kind) {
    trial t = {*problem};
    for (int i = 0; i < problem->input_count; i++) {
        wn_operand dense = problem->inputs[i];
        if (!wn_is_present(&dense))
            continue;
        wn_make_dense(&dense);
        void *data = room_for(&dense);
        problem->op->make_input(problem, i, kind == EXTREME ? WN_ROUND_EXTREME : WN_ROUND_ORDINARY, &seeded, data);
        for (int64_t e = 0; kind == VANISHING && wn_dtype_is_float(dense.dtype) && e < wn_elements(&dense); e++)
            wn_store_float(dense.dtype, data, e, wn_load_float(dense.dtype, data, e) * 1e-30);
        t.inputs[i] = room_for(&problem->inputs[i]);
        wn_copy_elements(&dense, data, &problem->inputs[i], t.inputs[i], 0, wn_elements(&dense));
        t.constants[i] = (wn_constant){.id = (uint64_t)i, .data = t.inputs[i]};
    }
    for (int i = 0; i < problem->output_count; i++)
        t.outputs[i] = room_for(&problem->outputs[i]);
    return t;
}

/* Stands in for threads of any number: each step's units are cut at random places, and done last to first. */
static uint64_t bits_of_choice(const wn_context *context, const trial *t, const wn_choice *choice) {
    wn_plan *plan;
    const wn_plan_request request = {&t->problem, wn_one_in(&seeded, 2), choice, .constants = t->constants};
    assert_ok(wn_plan_build(context, &request, &plan, &error));
    const size_t own = plan->schedule.thread_scratch;
    char *scratch = wn_allocate(NULL, plan->shared_scratch + own);
    const wn_frame frame = {(const void *const *)t->inputs, t->outputs, scratch, scratch + plan->shared_scratch};
    wn_status status = WN_OK;
    for (const wn_task *task = plan->schedule.items; task && task < plan->schedule.items + plan->schedule.count; task++)
        for (int64_t end = task->units, begin; end > 0 && status == WN_OK; end = begin)
            status = wn_task_run(task, &frame, 0, own, begin = wn_random_int(&seeded, 0, end - 1), end);
    wn_release(NULL, scratch);
    wn_plan_destroy(plan);
    uint64_t hash = WN_HASH_SEED;
    for (int i = 0; i < t->problem.output_count && status == WN_OK; i++)
        hash = hash_values(hash, &t->problem.outputs[i], t->outputs[i]);
    return hash;
}

typedef struct tally {
    int admitted, different;
    char culprit[WN_CHOICE_TEXT_SIZE];
} tally;

static tally compare_choices(const wn_context *context, const wn_problem *problem, values kind) {
    const trial t = trial_of(problem, kind);
    wn_choice canonical;
    cr_assert(wn_canonical_choice(context, problem, &canonical));
    const uint64_t expected = bits_of_choice(context, &t, &canonical);
    const wn_admission admission = wn_admission_of(context, problem, false);
    const wn_entry_range entries = wn_context_entries(context, problem->op);
    tally found = {0};
    for (const wn_entry *entry = entries.items; entry < entries.items + entries.count; entry++) {
        for (size_t i = 0; i < wn_choice_count(context, entry); i++) {
            const wn_choice choice = wn_choice_at(context, entry, i);
            if (wn_choice_refusal(&admission, &choice) || wn_plan_probe(context, problem, &choice, false).declined)
                continue;
            found.admitted++;
            if (bits_of_choice(context, &t, &choice) != expected && !found.different++)
                wn_choice_text(&choice, found.culprit);
        }
    }
    wn_pool_release(&pool);
    return found;
}

static int expect_one_result(const wn_context *context, const wn_problem *problem, values kind) {
    const tally found = compare_choices(context, problem, kind);
    char text[WN_PROBLEM_TEXT_SIZE];
    wn_problem_text(problem, text, sizeof text);
    if (found.different || !found.admitted)
        cr_expect_fail("%d admitted, and \"%s\" differs on values %d of %s", found.admitted, found.culprit, kind, text);
    return found.admitted;
}

Test(reproducible, all_admitted_choices_of_every_op_give_the_same_bits) {
    const wn_context *context = context_with(OPTIONS(.threads = 1, REPRODUCIBLE));
    for (size_t o = 0; o < context->op_count; o++) {
        const wn_op *op = context->ops[o];
        for (wn_dtype dtype = 0; dtype < WN_DTYPE_COUNT; dtype++) {
            const int count = !wn_dtype_in(dtype, wn_op_dtypes(op)) ? 0 : dtype == WN_F32 ? 18 : 3;
            for (int i = 0; i < count; i++) {
                wn_problem problem;
                assert_ok(wn_random_problem(op, dtype, &seeded, &problem, &error));
                expect_one_result(context, &problem, (values)(i % 3));
            }
        }
    }
}

Test(reproducible, tuning_has_room_on_problems_whose_choices_otherwise_differ) {
    static const char *const texts[] = {
        "matmul f32[30,1300] f32[1300,43]:const",
        "matmul f32[2,520] f32[520,70]:const f32[70]:const f32[2,70] act=gelu",
        "conv2d f32[1,9,9,7] f32[43,5,5,7]:const pad=2,2,2,2 act=silu",
        "depthwise_conv2d f32[1,15,15,20] f32[3,3,20]:const pad=1,1,1,1",
    };
    /* On some CPUs one of these would be canonical; their room is in their children, or they have no knobs. */
    const wn_context *strict = context_with(
        OPTIONS(.threads = 1, REPRODUCIBLE, BANS("*_parts", "*_im2col", "*_dot", "*_rows", "*_held", "*_narrow")));
    const wn_context *standard = context_with(OPTIONS(.threads = 1));
    for (size_t i = 0; i < WN_COUNT(texts); i++) {
        const wn_problem problem = problem_of(strict, texts[i]);
        cr_expect_gt(expect_one_result(strict, &problem, ORDINARY), 2, "%s", texts[i]);
        expect_one_result(strict, &problem, VANISHING);
        cr_expect_gt(compare_choices(standard, &problem, ORDINARY).different, 0, "%s", texts[i]);
    }
}

Test(reproducible, a_convolution_keeps_winograd_and_its_child_stays_tunable) {
    const wn_context *context = context_with(OPTIONS(.threads = 2, REPRODUCIBLE, BANS("*_blocked", "*_taps")));
    const wn_plan *plan = dispatched(context, "conv2d f32[1,28,28,128] f32[128,3,3,128]:const pad=1,1,1,1");
    assert_contains(plan->info.choice, "winograd");
    const wn_problem child = problem_of(context, plan->children.items[0].problem);
    const wn_admission admission = wn_admission_of(context, &child, false);
    wn_choice other = admission.canonical;
    cr_assert(wn_choice_set_knobs(context, ":vectors=1", &other));
    cr_assert_null(wn_choice_refusal(&admission, &other));
}

Test(reproducible, a_winner_of_looser_numerics_is_not_taken_even_with_the_same_bits) {
    const char *key = "matmul f32[64,64] f32[64,64]:const";
    const char *choice = dispatched(context_with(OPTIONS(.threads = 1, REPRODUCIBLE)), key)->info.choice;
    const wn_table *table = table_with(&(wn_table_row){key, choice, {1}}, 1);
    const wn_plan *plan = dispatched(context_with(OPTIONS(.threads = 1, .table = table, REPRODUCIBLE)), key);
    cr_assert_eq(plan->info.source, WN_SOURCE_DEFAULT);
}

/* Models */

#define MOST_ROWS 512

typedef struct subject {
    message bytes;
    wn_shape shape; /* of its one input, which is f32 */
    wn_table_row rows[MOST_ROWS];
    size_t row_count;
    int winners; /* in the last run */
} subject;

/* Notes a choice that accepts the problem under standard numerics as its winner: one that reproducible numerics
 * admit, so that it is really taken, or one that they must refuse. */
static void note_rival(subject *s, const wn_context *standard, const wn_plan_info *info, bool admitted) {
    const wn_problem problem = problem_of(standard, info->problem);
    const wn_entry_range entries = wn_context_entries(standard, problem.op);
    wn_admission admission = {standard, &problem};
    cr_assert(wn_canonical_choice(standard, &problem, &admission.canonical));
    for (int tries = 0; tries < 20000 && s->row_count < MOST_ROWS; tries++) {
        const wn_entry *entry = &entries.items[wn_random_int(&seeded, 0, (int64_t)entries.count - 1)];
        const int64_t count = (int64_t)wn_choice_count(standard, entry);
        if (!count || entry->reference) /* which would only be slow */
            continue;
        const wn_choice choice = wn_choice_at(standard, entry, (size_t)wn_random_int(&seeded, 0, count - 1));
        if (!wn_choice_refusal(&admission, &choice) != admitted ||
            wn_plan_probe(standard, &problem, &choice, false).declined)
            continue;
        char *text = zeroed(WN_CHOICE_TEXT_SIZE);
        wn_choice_text(&choice, text);
        s->rows[s->row_count++] = (wn_table_row){wn_pool_copy(&pool, info->key, strlen(info->key)), text};
        return;
    }
}

static void note_rivals(subject *s, const wn_context *standard, const wn_program *program) {
    for (size_t i = 0; i < wn_program_plan_count(program); i++) {
        wn_plan *plan = draft_of(standard, wn_program_plan(program, i)->problem, NULL);
        note_rival(s, standard, &plan->info, i % 2 == 0);
        for (size_t c = 0; c < plan->children.count; c++)
            note_rival(s, standard, &plan->children.items[c], (i + c) % 3 != 0);
        wn_plan_destroy(plan);
    }
}

#define TOO_LITTLE_MEMORY 0

/* The first run of a subject also makes up its rows. */
static uint64_t bits_of_model(subject *s, const wn_context *context) {
    wn_model *model;
    wn_program *program;
    assert_ok(wn_model_open_bytes(context, s->bytes.data, s->bytes.size, &model, &error));
    if (wn_program_create(model, &s->shape, &program, &error) != WN_OK) {
        cr_assert(context->max_memory, "%s", error.message);
        wn_model_close(model);
        return TOO_LITTLE_MEMORY;
    }
    const wn_operand input = wn_dense(WN_F32, s->shape.rank, s->shape.dims);
    void *data = room_for(&input);
    wn_fill_terms(&input, 1, &(wn_random){7}, data);
    assert_ok(wn_program_run(program, (const void *[]){data}, NULL, &error));
    uint64_t hash = WN_HASH_SEED;
    for (size_t i = 0; i < wn_model_output_count(model); i++) {
        const wn_result *result = wn_program_result(program, i);
        const wn_operand output = wn_dense(result->dtype, result->shape.rank, result->shape.dims);
        hash = hash_values(hash, &output, result->data);
    }
    s->winners = 0;
    for (size_t i = 0; i < wn_program_plan_count(program); i++)
        s->winners += wn_program_plan(program, i)->source == WN_SOURCE_WINNER;
    if (!s->row_count)
        note_rivals(s, context_with(OPTIONS(.threads = 1)), program);
    wn_program_destroy(program);
    wn_model_close(model);
    return hash;
}

static const wn_context *context_with_rows(subject *s, wn_setting setting) {
    for (size_t i = 0; i < s->row_count; i++)
        s->rows[i].setting = setting;
    const wn_table *table = table_with(s->rows, s->row_count);
    return context_with(OPTIONS(.threads = setting.threads, .table = table, .numerics = setting.numerics));
}

/* Returns whether the same table changes the bits under standard numerics. Frees the bytes. `folded` is the key of a
 * matmul that runs only while the model is bound, or NULL. */
static bool assert_one_result(message bytes, wn_shape shape, const char *folded) {
    subject *s = zeroed(sizeof *s);
    s->bytes = bytes;
    s->shape = shape;
    const uint64_t expected = bits_of_model(s, context_with(OPTIONS(.threads = 1, REPRODUCIBLE)));
    if (folded) {
        wn_table_row row = s->rows[s->row_count++] = (wn_table_row){folded, "portable.matmul", {1}};
        cr_assert_neq(bits_of_model(s, context_with(OPTIONS(.threads = 1))),
                      bits_of_model(s, context_with(OPTIONS(.threads = 1, .table = table_with(&row, 1)))));
    }
    for (int threads = 1; threads <= 3; threads++) {
        wn_context *untuned = context_with(OPTIONS(.threads = threads, REPRODUCIBLE));
        for (int level = 0; level < 3; level++) /* from caches that hold no weights to caches that hold all */
            untuned->device.cache_bytes[level] = INT64_C(16) << (level + 8 * threads - 4);
        cr_assert_eq(bits_of_model(s, untuned), expected, "untuned, on %d threads", threads);
        const wn_context *tuned = context_with_rows(s, (wn_setting){threads, REPRODUCIBLE});
        cr_assert_eq(bits_of_model(s, tuned), expected, "tuned, on %d threads", threads);
        cr_assert_gt(s->winners, 0);
    }
    for (size_t limit = 4 << 20; limit > 0; limit /= 2) {
        const uint64_t bits = bits_of_model(s, context_with(OPTIONS(.threads = 1, .max_memory = limit, REPRODUCIBLE)));
        if (bits == TOO_LITTLE_MEMORY && limit < 4 << 20)
            break;
        cr_assert_eq(bits, expected, "within %zu bytes", limit);
    }
    const bool differs = bits_of_model(s, context_with_rows(s, (wn_setting){1})) !=
                         bits_of_model(s, context_with(OPTIONS(.threads = 1)));
    free(bytes.data);
    return differs;
}

/* The product of two constants is too large to be folded by the reference. */
Test(reproducible, no_table_cache_limit_or_thread_count_changes_a_model_or_its_folded_weights) {
    message graph = {0};
    add_input(&graph, "x", SHAPE(1, 32, 12, 12));
    add_weight(&graph, "w", SHAPE(32, 32, 3, 3), NULL);
    add_weight(&graph, "a", SHAPE(144, 200), NULL);
    add_weight(&graph, "b", SHAPE(200, 24), NULL);
    add_node(&graph, "Conv x w -> c pads=1,1,1,1");
    add_node(&graph, "Flatten c -> rows axis:2");
    add_node(&graph, "MatMul a b -> folded");
    add_node(&graph, "MatMul rows folded -> y");
    add_output(&graph, "y");
    assert_one_result(finish_model(graph), SHAPE(1, 32, 12, 12), "matmul f32[144,200] f32[200,24]");
}

static message shared_model(const char *name) {
    char path[1024];
    wn_text text = wn_text_over(path, sizeof path);
    wn_print(&text, "%s/models/%s", WN_TEST_SHARED_DIR, name);
    message bytes = {malloc(4 << 20)};
    FILE *file = fopen(path, "rb");
    cr_assert(file && bytes.data, "cannot read %s", path);
    bytes.size = fread(bytes.data, 1, 4 << 20, file);
    cr_assert_eq(fclose(file), 0);
    return bytes;
}

Test(reproducible, no_table_cache_limit_or_thread_count_changes_a_real_model) {
    if (access(WN_TEST_SHARED_DIR, F_OK) != 0)
        cr_skip_test("%s is missing", WN_TEST_SHARED_DIR);
    int differing = assert_one_result(shared_model("onnx/mnist/model.onnx"), SHAPE(1, 1, 28, 28), NULL);
    differing += assert_one_result(shared_model("onnx/yunet_dynamic/model.onnx"), SHAPE(1, 3, 32, 32), NULL);
    differing += assert_one_result(shared_model("tflite/pretrainedResnet.tflite"), SHAPE(1, 32, 32, 3), NULL);
    cr_assert_gt(differing, 0, "these tables would not show a difference");
}
