/* What a walk does with data itself: lists, calls of the host's functions, and variables. */
#include <string.h>

#include "graph/bound.h"

static wn_status find_data(const wn_walk *walk, wn_value value, const wn_live **live) {
    *live = wn_find_live(&walk->program->state, value);
    if (!*live || (*live)->view.storage)
        return wn_fail(walk->error, WN_ERROR_FORMAT, "it reads a value that nothing has written");
    return WN_OK;
}

static void copy_dense(const wn_live *from, char *target) {
    wn_operand dense = from->view.layout;
    wn_make_dense(&dense);
    if (from->data)
        wn_copy_elements(&from->view.layout, wn_live_data(from), &dense, target, 0, wn_elements(&dense));
}

static bool same_type(const wn_operand *a, const wn_operand *b) {
    return a->dtype == b->dtype && wn_same_shape(&a->shape, &b->shape);
}

static wn_status refuse_change(const char *what, const wn_operand *from, const wn_operand *to, wn_error *error) {
    char change[512];
    wn_text text = wn_text_over(change, sizeof change);
    wn_print(&text, "%s", wn_dtype_name(from->dtype));
    wn_print_shape(&text, &from->shape);
    wn_print(&text, " to %s", wn_dtype_name(to->dtype));
    wn_print_shape(&text, &to->shape);
    return wn_fail(error, WN_ERROR_DATA, "%s changed from %s, but must keep its dtype and shape", what, change);
}

wn_status wn_walk_append(const wn_walk *walk, const wn_script_step *step) {
    wn_list *list = &walk->program->lists[step->number];
    const wn_live *item;
    WN_TRY(find_data(walk, step->node.inputs[0], &item));
    if (list->count == 0)
        list->item = item->view.layout;
    if (!same_type(&list->item, &item->view.layout))
        return refuse_change("an output of each iteration", &list->item, &item->view.layout, walk->error);
    const size_t bytes = wn_dense_bytes(&list->item), used = bytes * (size_t)list->count;
    if (used + bytes > (size_t)WN_MAX_OPERAND_BYTES)
        return wn_fail(walk->error, WN_ERROR_MEMORY, "the outputs of its iterations are too large");
    if (used + bytes > wn_block_bytes(list->block)) {
        wn_block *larger;
        WN_TRY(wn_walk_take(walk, used + bytes, &larger));
        if (used > 0)
            memcpy(wn_block_data(larger), wn_block_data(list->block), used);
        wn_block_drop(&walk->program->blocks, list->block);
        list->block = larger;
    }
    if (bytes > 0)
        copy_dense(item, wn_block_data(list->block) + used);
    list->count++;
    return WN_OK;
}

wn_status wn_walk_collect(const wn_walk *walk, const wn_script_step *step) {
    wn_list *list = &walk->program->lists[step->number];
    const wn_dtype dtype = list->count > 0 ? list->item.dtype : step->item->dtype;
    const wn_shape *item = list->count > 0 ? &list->item.shape : &step->item->shape;
    if (dtype == WN_DTYPE_NONE)
        return wn_fail(walk->error, WN_ERROR_FORMAT, "it made no iteration, and its body leaves an output's type open");
    if (item->rank >= WN_MAX_RANK)
        return wn_fail(walk->error, WN_ERROR_UNSUPPORTED, "its result has more than %d dimensions", WN_MAX_RANK);
    wn_operand all = {dtype, .shape = {1, {list->count}}};
    for (int axis = 0; axis < item->rank; axis++)
        all.shape.dims[all.shape.rank++] = wn_max(item->dims[axis], 0);
    WN_TRY(wn_operand_check(&all, false, walk->error));
    wn_make_dense(&all);
    const wn_live result = {step->node.outputs[0], .view.layout = all, wn_block_data(list->block), list->block};
    *list = (wn_list){0};
    return wn_walk_set(walk, &result);
}

/* The outputs join the state only after the call, since one may replace an input. */
wn_status wn_walk_call(const wn_walk *walk, const wn_script_step *step) {
    wn_program *program = walk->program;
    const wn_script_call *call = step->call;
    for (size_t i = 0; i < call->input_count; i++) {
        const wn_live *input;
        WN_TRY(find_data(walk, step->node.inputs[i], &input));
        program->call.infos[i] = (wn_tensor_info){"", input->view.layout.dtype, input->view.layout.shape};
        program->call.inputs[i] = wn_live_data(input);
    }
    wn_live *results = program->call.results;
    wn_status status = WN_OK;
    size_t made = 0;
    for (; made < call->output_count && status == WN_OK; made++) {
        const wn_tensor_info *info = &call->output_infos[made];
        wn_live *result = &results[made];
        *result = (wn_live){step->node.outputs[made],
                            .view.layout = wn_dense(info->dtype, info->shape.rank, info->shape.dims)};
        status = wn_walk_take(walk, wn_dense_bytes(&result->view.layout), &result->block);
        program->call.outputs[made] = result->data = wn_block_data(result->block);
    }
    if (status == WN_OK && !walk->dry)
        status = call->run(call->user, program->call.infos, program->call.inputs, call->output_infos,
                           program->call.outputs, walk->error);
    for (size_t i = 0; i < made; i++) {
        if (status == WN_OK)
            status = wn_walk_set(walk, &results[i]);
        else
            wn_block_drop(&program->blocks, results[i].block);
    }
    return status;
}

/* The next run must find it dense, and not in the caller's memory. */
static wn_status settle_variable(const wn_walk *walk, const wn_variable *variable, wn_variable_data *data) {
    const wn_live *live;
    WN_TRY(find_data(walk, variable->value, &live));
    if (!same_type(&data->initial.view.layout, &live->view.layout))
        return refuse_change("it", &data->initial.view.layout, &live->view.layout, walk->error);
    data->next = data->initial;
    if (wn_is_dense(&live->view.layout) && (live->block || live->data == data->initial.data)) {
        data->next.data = wn_live_data(live);
        data->next.block = live->block;
        wn_block_share(live->block);
        return WN_OK;
    }
    WN_TRY(wn_walk_take(walk, wn_dense_bytes(&live->view.layout), &data->next.block));
    data->next.data = wn_block_data(data->next.block);
    if (!walk->dry)
        copy_dense(live, data->next.data);
    return WN_OK;
}

wn_status wn_walk_keep_variables(const wn_walk *walk) {
    wn_program *program = walk->program;
    const wn_script *script = &program->model->script;
    wn_status status = WN_OK;
    for (size_t i = 0; i < script->variables.count && status == WN_OK; i++) {
        status = settle_variable(walk, &script->variables.items[i], &program->variables[i]);
        if (status != WN_OK)
            wn_error_prefix(walk->error, "variable \"%s\"", script->variables.items[i].name);
    }
    for (wn_variable_data *data = program->variables; data < program->variables + script->variables.count; data++) {
        wn_block_drop(&program->blocks, status == WN_OK ? data->current.block : data->next.block);
        if (status == WN_OK)
            data->current = data->next;
        data->next.block = NULL;
    }
    return status;
}
