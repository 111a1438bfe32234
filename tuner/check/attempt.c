/* One run of a plan, with all the memory that it may touch under watch. */
#include "tuner/check/attempt.h"

#include <string.h>

void wn_reject(const wn_attempt *a, wn_outcome outcome, const char *format, ...) {
    static const char *const trials[WN_TRIAL_COUNT] = {"ordinary inputs",    "turned inputs",
                                                       "extreme inputs",     "other attribute values",
                                                       "inputs of one size", "turned inputs of one size"};
    a->verdict->outcome = outcome;
    wn_text text = wn_text_over(a->verdict->detail, sizeof a->verdict->detail);
    va_list arguments;
    va_start(arguments, format);
    wn_print_list(&text, format, arguments);
    va_end(arguments);
    wn_print(&text, " (%s%s)", a->bad_data ? "bad inputs" : trials[a->trial->kind], a->shared ? ", in place" : "");
}

/* Constant memory that the plan reads. */
typedef struct constant {
    wn_region region; /* where the plan has it */
    int input;        /* the one that it is, or -1 if it is packed */
    wn_guarded copy;  /* where this run has it, if it is moved */
    uint64_t checksum;
} constant;

typedef struct stage {
    const wn_attempt *a;
    wn_site site;
    const wn_guarded *inputs[WN_MAX_INPUTS]; /* NULL for one that is absent or constant */
    uint64_t checksums[WN_MAX_INPUTS];
    wn_guarded *outputs;
    wn_guarded own_inputs[WN_MAX_INPUTS], own_outputs[WN_MAX_OUTPUTS], scratch;
    constant *constants;
} stage;

/* Setting it */

static bool against_fence(const stage *s) {
    return s->site.fences && (s->site.placing == WN_PLACE_AT_START || s->site.placing == WN_PLACE_AT_END);
}

static bool is_to_move(const stage *s, const wn_guarded *input) {
    return against_fence(s) && input->site.placing != s->site.placing;
}

static bool set_input(stage *s, int index) {
    const wn_guarded *input = &s->a->trial->inputs[index];
    if (!input->block || input->operand.constant)
        return true;
    if (is_to_move(s, input)) {
        wn_guarded *copy = &s->own_inputs[index];
        if (!wn_guarded_create(&s->site, &input->operand, index, copy))
            return false;
        wn_copy_elements(&input->operand, input->data, &input->operand, copy->data, 0, wn_elements(&input->operand));
        input = copy;
    }
    s->inputs[index] = input;
    s->checksums[index] = wn_checksum(input->window, input->bytes);
    return true;
}

static const void *bytes_of(const constant *c) {
    return c->copy.block ? c->copy.data : c->region.data;
}

static bool set_constant(stage *s, wn_region region, constant *c) {
    const wn_guarded *inputs = s->a->trial->inputs;
    *c = (constant){region, -1};
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        if (inputs[i].block && (uintptr_t)region.data - (uintptr_t)inputs[i].window <= inputs[i].bytes)
            c->input = i;
    if (c->input < 0 ? against_fence(s) : is_to_move(s, &inputs[c->input])) {
        /* What is packed stays aligned, so the rest of its last cache line holds poison instead of a fence. */
        const int64_t bytes = (int64_t)(c->input < 0 ? wn_align(region.bytes) : region.bytes);
        const wn_operand operand = wn_dense(WN_U8, 1, &bytes);
        if (!wn_guarded_create(&s->site, &operand, 0, &c->copy))
            return false;
        memcpy(c->copy.data, region.data, region.bytes);
        wn_plan_move_constant(s->a->plan, region.data, c->copy.data);
    }
    c->checksum = wn_checksum(bytes_of(c), region.bytes);
    return true;
}

static bool set_outputs(stage *s) {
    const wn_attempt *a = s->a;
    const wn_problem *problem = a->trial->problem;
    const wn_site site = wn_case_site(a->subject, a->placing, a->output_poison);
    s->outputs = a->placing == WN_PLACE_ALIGNED ? a->subject->outputs : s->own_outputs;
    for (int i = 0; i < problem->output_count; i++) {
        if (s->outputs[i].block)
            wn_guarded_poison(&s->outputs[i], a->output_poison);
        else if (!wn_guarded_create(&site, &problem->outputs[i], 2, &s->outputs[i]))
            return false;
    }
    /* One byte past an aligned address, so that aligning uses up the slack and the scratch ends at its band. */
    const int64_t bytes = (int64_t)wn_plan_scratch_size(a->plan);
    const wn_operand scratch = wn_dense(WN_U8, 1, &bytes);
    const wn_site near = wn_case_site(a->subject, against_fence(s) ? a->placing : WN_PLACE_SHIFTED, a->scratch_poison);
    return wn_guarded_create(&near, &scratch, 0, &s->scratch);
}

/* Clear it even if this fails. */
static bool set_stage(stage *s) {
    const wn_plan *plan = s->a->plan;
    s->constants = wn_allocate_zeroed(s->site.allocator, plan->regions.count, sizeof *s->constants);
    bool set = s->constants && set_outputs(s);
    for (int i = 0; i < WN_MAX_INPUTS && set; i++)
        set = set_input(s, i);
    for (size_t i = 0; i < plan->regions.count && set; i++)
        set = set_constant(s, plan->regions.items[i], &s->constants[i]);
    return set;
}

static void clear_stage(stage *s) {
    for (size_t i = 0; s->constants && i < s->a->plan->regions.count; i++) {
        constant *c = &s->constants[i];
        if (c->copy.block)
            wn_plan_move_constant(s->a->plan, c->copy.data, c->region.data);
        wn_guarded_release(&c->copy);
    }
    wn_release(s->site.allocator, s->constants);
    for (int i = 0; i < WN_MAX_INPUTS; i++)
        wn_guarded_release(&s->own_inputs[i]);
    for (int i = 0; i < WN_MAX_OUTPUTS; i++)
        wn_guarded_release(&s->own_outputs[i]);
    wn_guarded_release(&s->scratch);
}

/* Judging. Every fence is inspected, since that mends it, and a write outranks a read. */

static void note_trespass(const wn_attempt *a, wn_trespass trespass, const char *what, const char *name) {
    if (trespass.where && (wn_passing(a) || (trespass.written && !wn_outcome_corrupts(a->verdict->outcome))))
        wn_reject(a, trespass.written ? WN_OUTCOME_STRAY_WRITE : WN_OUTCOME_STRAY_READ, "it %s %s its %s%s",
                  trespass.written ? "wrote" : "read", trespass.where, what, name);
}

static void note_change(const wn_attempt *a, bool changed, const char *what, const char *name) {
    if (changed && !wn_outcome_corrupts(a->verdict->outcome))
        wn_reject(a, WN_OUTCOME_CHANGED_INPUT, "it changed its %s%s", what, name);
}

static void judge_inputs(const stage *s) {
    const wn_attempt *a = s->a;
    const wn_input_rule *rules = a->trial->problem->op->inputs;
    for (int i = 0; i < WN_MAX_INPUTS; i++) {
        /* A packing reads a constant where the trial has it. */
        note_trespass(a, wn_guarded_breach(&a->trial->inputs[i]), "input ", rules[i].name);
        note_trespass(a, wn_guarded_breach(&s->own_inputs[i]), "input ", rules[i].name);
        if (s->inputs[i])
            note_change(a, wn_checksum(s->inputs[i]->window, s->inputs[i]->bytes) != s->checksums[i], "input ",
                        rules[i].name);
    }
    for (const constant *c = s->constants; c < s->constants + a->plan->regions.count; c++) {
        const char *what = c->input < 0 ? "packed constants" : "input ",
                   *name = c->input < 0 ? "" : rules[c->input].name;
        if (c->copy.block)
            note_trespass(a, wn_guarded_trespass(&c->copy), what, name);
        note_change(a, wn_checksum(bytes_of(c), c->region.bytes) != c->checksum, what, name);
    }
}

static void perform(const stage *s) {
    const wn_attempt *a = s->a;
    const wn_problem *problem = a->trial->problem;
    const void *inputs[WN_MAX_INPUTS] = {0};
    void *outputs[WN_MAX_OUTPUTS];
    for (int i = 0; i < problem->input_count; i++)
        inputs[i] = a->shared & WN_INPUT_BIT(i) ? wn_trial_share(a->trial, i, s->outputs)
                    : s->inputs[i]              ? s->inputs[i]->data
                                                : NULL;
    for (int i = 0; i < problem->output_count; i++)
        outputs[i] = s->outputs[i].data;
    wn_error error;
    const wn_status status = wn_plan_run(a->plan, inputs, outputs, s->scratch.data, &error);
    for (int i = 0; i < problem->output_count; i++) {
        wn_guarded_read(&s->outputs[i], a->results[i]);
        note_trespass(a, wn_guarded_trespass(&s->outputs[i]), "output", "");
    }
    note_trespass(a, wn_guarded_trespass(&s->scratch), "scratch", "");
    judge_inputs(s);
    if (wn_passing(a) && a->bad_data && status != WN_ERROR_DATA)
        wn_reject(a, WN_OUTCOME_WRONG_VALUE, "it gave no error although %s", problem->op->bad_data);
    if (wn_passing(a) && !a->bad_data && status != WN_OK)
        wn_reject(a, WN_OUTCOME_FAILED, "%s", error.message);
}

static wn_status audit(const wn_attempt *a, wn_error *error) {
    if (!wn_plan_is_on_gpu(a->plan))
        return WN_OK;
    wn_problem simple = *a->trial->problem;
    wn_problem_simplify(&simple);
    return wn_plan_wrap(a->plan, &simple, &(wn_audit){a->shared, a->placing == WN_PLACE_SHIFTED}, error);
}

wn_status wn_attempt_run(const wn_attempt *a, wn_error *error) {
    WN_TRY(audit(a, error));
    stage s = {a, wn_case_site(a->subject, a->placing, WN_POISON)};
    const bool set = set_stage(&s);
    if (set)
        perform(&s);
    clear_stage(&s);
    return set ? WN_OK : wn_out_of_memory(error);
}
