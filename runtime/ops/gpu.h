/* What GPU variants and the runtime know of each other: launches in place of steps, and the driver that runs them. */
#ifndef WN_OPS_GPU_H
#define WN_OPS_GPU_H

#include "ops/variant.h"

typedef enum wn_gpu_kind { WN_GPU_DISCRETE, WN_GPU_INTEGRATED, WN_GPU_VIRTUAL, WN_GPU_SOFTWARE } wn_gpu_kind;

static inline const char *wn_gpu_kind_name(wn_gpu_kind kind) {
    static const char *const names[] = {"discrete", "integrated", "virtual", "software"};
    return names[kind];
}

/* What a subgroup multiplies at once; all 0 where the GPU cannot. */
typedef struct wn_matrix_shape {
    int rows, columns, depth;
} wn_matrix_shape;

typedef struct wn_gpu_info {
    uint32_t id; /* of its model and its driver's version, and never 0: results are stored under it */
    char name[256], driver[256];
    wn_gpu_kind kind;
    const char *unusable; /* what it lacks, or NULL */
    bool unified;         /* the host reads and writes its memory directly */
    bool timestamps;
    int threads;      /* the most in a workgroup */
    int subgroup;     /* threads that can add up among themselves; 0 if none can */
    int shared_bytes; /* per workgroup */
    int64_t slot_bytes;
    int64_t loops;                            /* the most iterations of one thread, in all its loops together */
    wn_matrix_shape half_matrix, byte_matrix; /* f16 into f32, and i8 into i32 */
} wn_gpu_info;

/* Launches */

typedef struct wn_shader wn_shader;

#define WN_MAX_SLOTS 9
#define WN_MAX_CONSTANTS 20
#define WN_MAX_ARGUMENT_BYTES 320

/* The memory behind one of a shader's operands. */
typedef struct wn_slot {
    wn_buffer buffer; /* of the element at index 0 */
    wn_dtype dtype;   /* WN_DTYPE_NONE where it is absent */
    wn_span span;
    bool written;
    bool quads; /* every access is to four neighbours, a multiple of four from index 0 */
} wn_slot;

typedef struct wn_launch {
    const wn_shader *shader;
    int threads; /* per workgroup */
    int64_t groups;
    int32_t constants[WN_MAX_CONSTANTS]; /* the shader is compiled for these, and is given the arguments as data */
    wn_slot slots[WN_MAX_SLOTS];
    bool may_fail; /* on bad data */
    bool copies;   /* slot 1 to slot 0, so it is left out where they are the same memory */
    double cycles;
    int32_t arguments[WN_MAX_ARGUMENT_BYTES / sizeof(int32_t)];
} wn_launch;

/* The builder that a GPU variant's prepare function is given. Its children are on the GPU too, and it has no steps. */
typedef struct wn_gpu_builder {
    wn_plan_builder base;
    const wn_gpu_info *gpu;
    wn_status (*add_launch)(wn_plan_builder *plan, const wn_launch *launch);
} wn_gpu_builder;

static inline const wn_gpu_info *wn_gpu_of(const wn_plan_builder *plan) {
    return ((const wn_gpu_builder *)plan)->gpu;
}

/* Drivers */

typedef struct wn_gpu wn_gpu;
typedef struct wn_gpu_commands wn_gpu_commands;

/* The start of what a driver allocates. Its size is a multiple of WN_ALIGNMENT. */
typedef struct wn_gpu_memory {
    char *host; /* the same memory on a unified GPU, or else the mirror of a staged one; otherwise NULL */
    size_t bytes;
} wn_gpu_memory;

typedef struct wn_gpu_place {
    wn_gpu_memory *memory;
    int64_t offset;
} wn_gpu_place;

typedef struct wn_gpu_command {
    const wn_launch *launch;
    wn_gpu_place places[WN_MAX_SLOTS];
    bool waits; /* for all commands before it */
} wn_gpu_command;

/* The first word of a script's memory. A command that meets bad data lowers it to its own index. */
#define WN_NO_FAULT UINT32_MAX

/* Ranges are bytes of its memory, in rising order and apart. They cross between that and its mirror. */
typedef struct wn_gpu_script {
    wn_gpu_memory *memory;
    const wn_span *uploads, *downloads;
    size_t upload_count, download_count;
    const wn_gpu_command *commands;
    size_t command_count;
} wn_gpu_script;

typedef struct wn_gpu_options {
    bool validates;  /* a message of the driver's validation fails the call that it comes from */
    double patience; /* seconds after which commands count as hung */
} wn_gpu_options;

/* Threads may share a wn_gpu. Failures are WN_ERROR_MEMORY or WN_ERROR_DEVICE. */
struct wn_gpu_driver {
    /* Loads the system's library, and lists the GPUs. None is started yet. */
    wn_status (*open)(const wn_allocator *allocator, const wn_gpu_options *options, wn_gpu **gpu,
                      const wn_gpu_info **infos, size_t *count, wn_error *error);
    /* The one that the calls below start and use. */
    void (*pick)(wn_gpu *gpu, size_t index);
    void (*close)(wn_gpu *gpu);

    wn_status (*allocate)(wn_gpu *gpu, int64_t bytes, bool staged, wn_gpu_memory **memory, wn_error *error);
    void (*release)(wn_gpu *gpu, wn_gpu_memory *memory);
    wn_status (*copy)(wn_gpu *gpu, const void *data, size_t bytes, wn_gpu_place to, wn_error *error);

    /* With `timed`, the GPU notes when each command ends. */
    wn_status (*record)(wn_gpu *gpu, const wn_gpu_script *script, bool timed, wn_gpu_commands **commands,
                        wn_error *error);
    /* Submits them and waits, for one caller at a time. Timed ones give the seconds of each command. */
    wn_status (*run)(wn_gpu *gpu, wn_gpu_commands *commands, double *seconds, wn_error *error);
    void (*discard)(wn_gpu *gpu, wn_gpu_commands *commands);
};

#endif
