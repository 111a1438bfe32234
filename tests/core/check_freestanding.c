/* Plans and runs a problem with no C library and no operating system, on an allocator that never frees. The one system
 * call is the exit. */
#include <winnow/winnow.h>

void start(void);

typedef struct heap {
    _Alignas(64) char bytes[1 << 18];
    size_t used;
} heap;

static void *allocate(void *user, size_t bytes, size_t alignment) {
    heap *h = user;
    const size_t first = (h->used + alignment - 1) & ~(alignment - 1);
    if (first + bytes > sizeof h->bytes)
        return NULL;
    h->used = first + bytes;
    return h->bytes + first;
}

static bool multiplies(void) {
    static heap memory;
    const wn_allocator allocator = {sizeof allocator, allocate, NULL, &memory};
    wn_context_options options = WN_CONTEXT_OPTIONS_INIT;
    wn_context *context;
    if (wn_context_create(&options, &context, NULL) != WN_ERROR_ARGUMENT)
        return false; /* there is no heap to fall back on */
    options.allocator = &allocator;

    const float a[] = {1, 2, 3, 4}, b[] = {5, -6, 7, -8};
    float product[4], scratch[64];
    const void *inputs[] = {a, b, NULL, NULL};
    void *outputs[] = {product};
    wn_problem *problem;
    wn_plan *plan;
    return wn_context_create(&options, &context, NULL) == WN_OK &&
           wn_problem_parse(context, "matmul f32[2,2] f32[2,2]:const act=relu", &problem, NULL) == WN_OK &&
           wn_plan_create(context, problem, inputs, &plan, NULL) == WN_OK &&
           wn_plan_scratch_size(plan) <= sizeof scratch && wn_plan_run(plan, inputs, outputs, scratch, NULL) == WN_OK &&
           product[0] == 19 && product[1] == 0 && product[2] == 43 && product[3] == 0;
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer)) void start(void) {
    __asm__ volatile("syscall" : : "a"(60L), "D"((long)!multiplies()));
}
#else
void start(void) {
    __asm__ volatile("mov x0, %0\n mov x8, 93\n svc 0" : : "r"((long)!multiplies()) : "x0", "x8");
}
#endif
