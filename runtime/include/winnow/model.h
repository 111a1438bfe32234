/* Models, and programs: a model bound to input shapes. Link libwinnow-graph. */
#ifndef WINNOW_MODEL_H
#define WINNOW_MODEL_H

#include <winnow/plan.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Threads may share a model, and create programs from it at once. It must outlive its programs. */
typedef struct wn_model wn_model;

/* Serves one caller at a time. */
typedef struct wn_program wn_program;

#define WN_UNKNOWN (-1)

typedef struct wn_tensor_info {
    const char *name;
    wn_dtype dtype;
    wn_shape shape;                     /* the rank or a dimension is WN_UNKNOWN where the model leaves it open */
    const char *dim_names[WN_MAX_RANK]; /* NULL for a dimension with no name */
} wn_tensor_info;

/* Maps the file, which must not change while the model is open. The format is told from the content. */
wn_status wn_model_open(const wn_context *context, const char *path, wn_model **model, wn_error *error);

/* Uses the bytes in place: they must outlive the model. */
wn_status wn_model_open_bytes(const wn_context *context, const void *bytes, size_t size, wn_model **model,
                              wn_error *error);

void wn_model_close(wn_model *model);

/* The results live as long as the model. An index past the last gives NULL. */
size_t wn_model_input_count(const wn_model *model);
size_t wn_model_output_count(const wn_model *model);
const wn_tensor_info *wn_model_input(const wn_model *model, size_t index);
const wn_tensor_info *wn_model_output(const wn_model *model, size_t index);

/* input_shapes has one shape per input; it may be NULL if the model fixes them all. Weights are packed once per model,
 * so a second program costs little. */
wn_status wn_program_create(wn_model *model, const wn_shape *input_shapes, wn_program **program, wn_error *error);
void wn_program_destroy(wn_program *program);

/* As wn_model_input and wn_model_output, with the shapes that were bound. These live as long as the program. */
const wn_tensor_info *wn_program_input(const wn_program *program, size_t index);
const wn_tensor_info *wn_program_output(const wn_program *program, size_t index);

/* The plans in the order in which they run. */
size_t wn_program_plan_count(const wn_program *program);
const wn_plan_info *wn_program_plan(const wn_program *program, size_t index);

/* Takes one dense row-major buffer per input and per output, in the model's order and aligned to its dtype. Outputs
 * must overlap nothing else. Allocates nothing. */
wn_status wn_program_run(wn_program *program, const void *const *inputs, void *const *outputs, wn_error *error);

#ifdef __cplusplus
}
#endif

#endif
