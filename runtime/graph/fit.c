/* Fits a segment into the context's memory limit, before anything is packed for it. */
#include "graph/fit.h"

#include <string.h>

#include "graph/bound.h"

typedef struct fitting {
    const wn_program *program;
    const wn_segment *segment;
    wn_menu menu;
    wn_map lines; /* by problem and constants */
    wn_menu_line **of_node;
    wn_error *error;
} fitting;

/* Nodes with one problem and the same constants, as in a loop that was unrolled, share a line. */
static wn_status add_node(fitting *f, const wn_node *node, const wn_stage *stage, wn_menu_line **line) {
    wn_problem problem;
    WN_TRY(wn_node_problem(node, true, &problem, f->error));
    char name[WN_PROBLEM_TEXT_SIZE + WN_MAX_INPUTS * 20];
    wn_problem_text(&problem, name, WN_PROBLEM_TEXT_SIZE);
    wn_text ids = wn_text_over(name + strlen(name), sizeof name - strlen(name));
    for (int i = 0; stage->constants && i < node->input_count; i++)
        wn_print(&ids, " %llx", (unsigned long long)stage->constants[i].id);
    *line = wn_map_get(&f->lines, name, strlen(name));
    if (*line) {
        wn_member_plan *plan = (*line)->user;
        (*line)->line.items[0].cycles *= (plan->weight + 1) / plan->weight;
        plan->weight++;
        return WN_OK;
    }
    wn_pool *pool = &f->menu.pool;
    const char *key = wn_pool_copy(pool, name, strlen(name));
    const wn_problem *kept = wn_pool_copy(pool, &problem, sizeof problem);
    wn_member_plan *plan = wn_pool_allocate(pool, 1, sizeof *plan);
    if (!key || !kept || !plan)
        return wn_out_of_memory(f->error);
    *plan = (wn_member_plan){wn_stage_request(f->program, stage, kept), stage->store == &f->segment->store, 1};
    WN_TRY(wn_menu_add(&f->menu, plan, 1, plan, line, f->error));
    return wn_map_put(&f->lines, key, strlen(key), *line) ? WN_OK : wn_out_of_memory(f->error);
}

static bool has_open_shapes(const wn_model *model) {
    for (const wn_tensor_info *input = model->inputs; input < model->inputs + model->input_count; input++) {
        bool open = input->shape.rank == WN_UNKNOWN;
        for (int axis = 0; axis < input->shape.rank; axis++)
            open |= input->shape.dims[axis] == WN_UNKNOWN;
        if (open)
            return true;
    }
    return false;
}

/* Packings are never dropped, so the weights of segments that are yet to be bound get their room now. Where the limit
 * is below the weights, some will be repacked, for which each is gathered and packed in scratch, beside the
 * kernel's own. */
static void leave_room(const wn_program *program, wn_allowance *allowance) {
    const wn_script *script = &program->model->script;
    int64_t all = 0, largest = 0;
    for (size_t i = 0; i < script->values.count; i++) {
        all += wn_weight_bytes(script->values.items[i].weight);
        largest = wn_max(largest, wn_weight_bytes(script->values.items[i].weight));
    }
    const size_t spare = allowance->limit / WN_SPARE_PART;
    allowance->later_bytes = (size_t)program->unseen_weights + spare;
    allowance->later_scratch = (size_t)all + spare > allowance->limit ? 2 * (size_t)largest + spare : 0;
}

static wn_status pick(fitting *f) {
    const wn_program *program = f->program;
    wn_model *model = program->model;
    wn_allowance allowance = {model->context->max_memory, wn_store_bytes(&model->store), program->constant_bytes,
                              program->scratch_bytes, model->program_bytes};
    const bool alone = !program->first && f->segment->last;
    if (!alone)
        leave_room(program, &allowance);
    if (wn_knapsack_has_room(f->menu.lines.items, f->menu.lines.count, &allowance))
        return WN_OK;
    if (alone && has_open_shapes(model))
        allowance.later_bytes = allowance.limit / WN_SPARE_PART;
    return wn_menu_solve(&f->menu, &allowance, f->error);
}

static wn_status fit(fitting *f, const wn_graph *graph, wn_change *changes) {
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const wn_status status = add_node(f, graph->nodes.items[n], &f->segment->stages[n], &f->of_node[n]);
        if (status != WN_OK) {
            wn_error_prefix(f->error, "node \"%s\"", graph->nodes.items[n]->name);
            return status;
        }
    }
    WN_TRY(pick(f));
    for (size_t n = 0; n < graph->nodes.count; n++)
        changes[n] = wn_change_of(f->of_node[n]);
    return WN_OK;
}

wn_status wn_fit_segment(wn_graph *graph, const wn_program *program, const wn_segment *segment, wn_change **changes) {
    fitting f = {program,
                 segment,
                 wn_menu_over(graph->context),
                 {.allocator = &graph->context->allocator},
                 wn_graph_allocate(graph, graph->nodes.count, sizeof(wn_menu_line *)),
                 graph->error};
    *changes = wn_graph_allocate(graph, graph->nodes.count, sizeof **changes);
    const wn_status status = f.of_node && *changes ? fit(&f, graph, *changes) : wn_out_of_memory(graph->error);
    wn_map_release(&f.lines);
    wn_menu_release(&f.menu);
    return status;
}

wn_member_plan wn_program_member(const wn_program *program, size_t index, const wn_problem *problem) {
    wn_segment *const *segment = program->used.items;
    for (; index >= (*segment)->stage_count; segment++)
        index -= (*segment)->stage_count;
    const wn_stage *stage = &(*segment)->stages[index];
    return (wn_member_plan){wn_stage_request(program, stage, problem), stage->store == &(*segment)->store,
                            (double)(*segment)->runs};
}
