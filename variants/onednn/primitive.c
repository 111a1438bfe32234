#include "variants/onednn/primitive.h"

#include <omp.h>
#include <stdlib.h>

/* Layouts are structs in interface 2, and handles in 3. Both are read through a pointer. */
#if DNNL_VERSION_MAJOR < 3

typedef dnnl_memory_desc_t *layout;
typedef const dnnl_memory_desc_t *const_layout;

static layout make_layout(const wn_dnnl_tensor *tensor, dnnl_format_tag_t format) {
    layout made = tensor->rank ? malloc(sizeof *made) : NULL;
    if (made && dnnl_memory_desc_init_by_tag(made, tensor->rank, tensor->dims, dnnl_f32, format) == dnnl_success)
        return made;
    free(made);
    return NULL;
}

static void free_layout(layout made) {
    free(made);
}

static dnnl_status_t describe(dnnl_primitive_desc_t *made, dnnl_engine_t engine, const wn_dnnl_work *work,
                              const layout *l, dnnl_primitive_attr_t attributes) {
    union {
        dnnl_convolution_desc_t convolution;
        dnnl_matmul_desc_t product;
    } op;
    const dnnl_status_t status = work->tensors->rank == 4
                                     ? dnnl_dilated_convolution_forward_desc_init(
                                           &op.convolution, dnnl_forward_inference, dnnl_convolution_direct, l[0], l[1],
                                           l[2], l[3], work->strides, work->gaps, work->before, work->after)
                                     : dnnl_matmul_desc_init(&op.product, l[0], l[1], l[2], l[3]);
    return status == dnnl_success ? dnnl_primitive_desc_create(made, &op, attributes, engine, NULL) : status;
}

#else

typedef dnnl_memory_desc_t layout;
typedef const_dnnl_memory_desc_t const_layout;

static layout make_layout(const wn_dnnl_tensor *tensor, dnnl_format_tag_t format) {
    layout made = NULL;
    if (tensor->rank)
        dnnl_memory_desc_create_with_tag(&made, tensor->rank, tensor->dims, dnnl_f32, format);
    return made;
}

static void free_layout(layout made) {
    dnnl_memory_desc_destroy(made);
}

static dnnl_status_t describe(dnnl_primitive_desc_t *made, dnnl_engine_t engine, const wn_dnnl_work *work,
                              const layout *l, dnnl_primitive_attr_t attributes) {
    if (work->tensors->rank != 4)
        return dnnl_matmul_primitive_desc_create(made, engine, l[0], l[1], l[2], l[3], attributes);
    return dnnl_convolution_forward_primitive_desc_create(made, engine, dnnl_forward_inference, dnnl_convolution_direct,
                                                          l[0], l[1], l[2], l[3], work->strides, work->gaps,
                                                          work->before, work->after, attributes);
}

#endif

typedef struct primitive {
    dnnl_engine_t engine;
    dnnl_primitive_desc_t description;
    dnnl_primitive_t kernel;
} primitive;

/* oneDNN would take every CPU, whatever the context's budget. The limit is the calling thread's own. */
static int limit_threads(int count) {
    const int before = omp_get_max_threads();
    omp_set_num_threads(count);
    return before;
}

static void release(const primitive *self) {
    dnnl_primitive_destroy(self->kernel);
    dnnl_primitive_desc_destroy(self->description);
    dnnl_engine_destroy(self->engine);
}

static bool describe_work(primitive *self, const wn_dnnl_work *work) {
    layout layouts[WN_DNNL_RESULT + 1];
    bool made = dnnl_engine_create(&self->engine, dnnl_cpu, 0) == dnnl_success;
    for (int i = 0; i <= WN_DNNL_RESULT; i++) {
        layouts[i] =
            make_layout(&work->tensors[i], i == WN_DNNL_WEIGHTS ? dnnl_format_tag_any : work->tensors[i].format);
        made &= layouts[i] || !work->tensors[i].rank;
    }
    dnnl_primitive_attr_t attributes = NULL;
    made = made && dnnl_primitive_attr_create(&attributes) == dnnl_success &&
           dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user) == dnnl_success &&
           describe(&self->description, self->engine, work, layouts, attributes) == dnnl_success;
    dnnl_primitive_attr_destroy(attributes);
    for (int i = 0; i <= WN_DNNL_RESULT; i++)
        free_layout(layouts[i]);
    return made;
}

static const_layout layout_of(const primitive *self, int argument) {
    return dnnl_primitive_desc_query_md(self->description, dnnl_query_exec_arg_md, argument);
}

/* A packing is told by numbers alone, so the format needs its name. */
static dnnl_format_tag_t name_format(const wn_dnnl_tensor *tensor, const_layout wanted) {
    for (int format = dnnl_format_tag_any + 1; format < dnnl_format_tag_last; format++) {
        layout tried = make_layout(tensor, (dnnl_format_tag_t)format);
        const bool same = tried && dnnl_memory_desc_equal(tried, wanted);
        free_layout(tried);
        if (same)
            return (dnnl_format_tag_t)format;
    }
    return dnnl_format_tag_undef;
}

bool wn_dnnl_ask(const wn_dnnl_work *work, wn_dnnl_needs *needs) {
    const int threads = limit_threads(1);
    primitive asked = {0};
    *needs = (wn_dnnl_needs){dnnl_format_tag_undef};
    if (describe_work(&asked, work)) {
        const_layout weights = layout_of(&asked, DNNL_ARG_WEIGHTS);
        *needs =
            (wn_dnnl_needs){name_format(&work->tensors[WN_DNNL_WEIGHTS], weights), dnnl_memory_desc_get_size(weights),
                            dnnl_memory_desc_get_size(layout_of(&asked, DNNL_ARG_SCRATCHPAD))};
    }
    release(&asked);
    limit_threads(threads);
    return needs->weight_format != dnnl_format_tag_undef;
}

void *wn_dnnl_create(const void *work) {
    const int threads = limit_threads(1);
    primitive *made = calloc(1, sizeof *made);
    if (made &&
        !(describe_work(made, work) && dnnl_primitive_create(&made->kernel, made->description) == dnnl_success)) {
        wn_dnnl_destroy(made);
        made = NULL;
    }
    limit_threads(threads);
    return made;
}

void wn_dnnl_destroy(void *object) {
    release(object);
    free(object);
}

/* A stream and its memory objects serve one caller, and a plan many, so they are made for each run. */
static bool execute(const primitive *self, const int *roles, void *const *buffers, int count) {
    dnnl_exec_arg_t arguments[WN_DNNL_BUFFERS] = {0};
    dnnl_stream_t stream = NULL;
    bool done = dnnl_stream_create(&stream, self->engine, dnnl_stream_default_flags) == dnnl_success;
    int given = 0;
    for (int i = 0; done && i < count; i++) {
        if (!buffers[i])
            continue;
        arguments[given].arg = roles[i];
        done = dnnl_memory_create(&arguments[given++].memory, layout_of(self, roles[i]), self->engine, buffers[i]) ==
               dnnl_success;
    }
    done = done && dnnl_primitive_execute(self->kernel, stream, given, arguments) == dnnl_success &&
           dnnl_stream_wait(stream) == dnnl_success;
    for (int i = 0; i < given; i++)
        dnnl_memory_destroy(arguments[i].memory);
    dnnl_stream_destroy(stream);
    return done;
}

bool wn_dnnl_run(const void *object, void *const buffers[WN_DNNL_BUFFERS]) {
    static const int roles[] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};
    const int threads = limit_threads(1);
    const bool done = execute(object, roles, buffers, WN_DNNL_BUFFERS);
    limit_threads(threads);
    return done;
}

bool wn_dnnl_reorder(const wn_dnnl_tensor *tensor, const void *source, dnnl_format_tag_t format, void *target) {
    const int threads = limit_threads(1);
    layout from = make_layout(tensor, tensor->format), to = make_layout(tensor, format);
    primitive copy = {0};
    const bool done =
        from && to && dnnl_engine_create(&copy.engine, dnnl_cpu, 0) == dnnl_success &&
        dnnl_reorder_primitive_desc_create(&copy.description, from, copy.engine, to, copy.engine, NULL) ==
            dnnl_success &&
        dnnl_primitive_create(&copy.kernel, copy.description) == dnnl_success &&
        execute(&copy, (const int[]){DNNL_ARG_FROM, DNNL_ARG_TO}, (void *const[]){(void *)source, target}, 2);
    release(&copy);
    free_layout(from);
    free_layout(to);
    limit_threads(threads);
    return done;
}
