#include "graph/model.h"

#include "graph/steps.h"

wn_status wn_model_create(const wn_context *context, wn_model **model, wn_error *error) {
    const wn_allocator *allocator = &context->allocator;
    *model = wn_allocate(allocator, sizeof **model);
    if (!*model)
        return wn_out_of_memory(error);
    **model = (wn_model){.context = context, .pool = {.allocator = allocator}, .store = wn_store_over(allocator)};
    (*model)->store.exact = context->max_memory > 0;
    return WN_OK;
}

wn_status wn_model_map(wn_model *model, const char *path, wn_mapping *mapping, wn_error *error) {
    if (!WN_GROW(&model->context->allocator, &model->mappings))
        return wn_out_of_memory(error);
    WN_TRY(wn_platform_map(path, mapping, error));
    model->mappings.items[model->mappings.count++] = *mapping;
    return WN_OK;
}

void wn_model_close(wn_model *model) {
    if (!model)
        return;
    const wn_allocator *allocator = &model->context->allocator;
    for (size_t i = 0; i < model->mappings.count; i++)
        wn_platform_unmap(&model->mappings.items[i]);
    wn_release(allocator, model->mappings.items);
    wn_script_release(&model->script);
    wn_store_release(&model->store);
    wn_pool_release(&model->pool);
    wn_release(allocator, model);
}

size_t wn_model_input_count(const wn_model *model) {
    return model->input_count;
}

size_t wn_model_output_count(const wn_model *model) {
    return model->output_count;
}

const wn_tensor_info *wn_model_input(const wn_model *model, size_t index) {
    return index < model->input_count ? &model->inputs[index] : NULL;
}

const wn_tensor_info *wn_model_output(const wn_model *model, size_t index) {
    return index < model->output_count ? &model->outputs[index] : NULL;
}

const wn_shape *wn_model_default_shape(const wn_model *model, size_t index) {
    return model->default_shapes && index < model->input_count ? &model->default_shapes[index] : NULL;
}

static wn_status refuse_shape(const wn_tensor_info *input, const wn_shape *given, wn_error *error) {
    char shapes[1024];
    wn_text text = wn_text_over(shapes, sizeof shapes);
    wn_print_shape(&text, given);
    wn_print(&text, ", but the model takes [");
    for (int i = 0; i < input->shape.rank; i++) {
        const char *comma = i > 0 ? "," : "";
        if (input->shape.dims[i] == WN_UNKNOWN)
            wn_print(&text, "%s%s", comma, input->dim_names[i] ? input->dim_names[i] : "?");
        else
            wn_print(&text, "%s%lld", comma, (long long)input->shape.dims[i]);
    }
    return wn_fail(error, WN_ERROR_ARGUMENT, "input \"%s\" was given the shape %s]", input->name, shapes);
}

wn_status wn_bind_input(const wn_tensor_info *input, const wn_shape *given, wn_shape *bound, wn_error *error) {
    const wn_shape *declared = &input->shape;
    *bound = given ? *given : *declared;
    if (bound->rank < 0 || bound->rank > WN_MAX_RANK)
        return wn_fail(error, WN_ERROR_ARGUMENT, "input \"%s\" needs a shape of 0 to %d dimensions", input->name,
                       WN_MAX_RANK);
    if (declared->rank != WN_UNKNOWN && declared->rank != bound->rank)
        return refuse_shape(input, bound, error);
    for (int i = 0; i < declared->rank; i++) {
        if (declared->dims[i] != WN_UNKNOWN && declared->dims[i] != bound->dims[i])
            return refuse_shape(input, bound, error);
        if (bound->dims[i] == WN_UNKNOWN && input->dim_names[i])
            return wn_fail(error, WN_ERROR_ARGUMENT, "input \"%s\" has the unbound dimension \"%s\"; give its shape",
                           input->name, input->dim_names[i]);
        if (bound->dims[i] == WN_UNKNOWN)
            return wn_fail(error, WN_ERROR_ARGUMENT, "dimension %d of input \"%s\" is unbound; give its shape", i,
                           input->name);
    }
    return WN_OK;
}
