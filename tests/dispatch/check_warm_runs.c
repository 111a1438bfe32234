/* Warm runs create no thread and allocate nothing, in Winnow or in the OpenMP library, and on one thread they make no
 * system call. This takes over the process's allocation functions, so it is a program of its own. */
#define _GNU_SOURCE

#include <dirent.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <winnow/model.h>

#include "tests/graph/onnx_writer.h"
#include "tuner/check/check.h"

#define THREADS 4

static long allocations;

static void *counted(void *memory) {
    __atomic_fetch_add(&allocations, 1, __ATOMIC_RELAXED);
    return memory;
}

#ifdef __SANITIZE_ADDRESS__

void __sanitizer_malloc_hook(void *memory, size_t bytes);
void __sanitizer_malloc_hook(void *memory, size_t bytes) {
    (void)bytes;
    counted(memory);
}

#else

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void *memalign(size_t alignment, size_t size);

void *malloc(size_t size) {
    return counted(__libc_malloc(size));
}

void *calloc(size_t nmemb, size_t size) {
    return counted(__libc_calloc(nmemb, size));
}

void *realloc(void *ptr, size_t size) {
    return counted(__libc_realloc(ptr, size));
}

void *memalign(size_t alignment, size_t size) {
    return counted(__libc_memalign(alignment, size));
}

void *aligned_alloc(size_t alignment, size_t size) {
    return memalign(alignment, size);
}

int posix_memalign(void **memptr, size_t alignment, size_t size) {
    *memptr = memalign(alignment, size);
    return *memptr == NULL;
}

#endif

static wn_error error;

static void must(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "FAILED: %s. %s\n", what, error.message);
        _Exit(1);
    }
}

/* Ids only grow, so a thread that was replaced changes their sum. */
static long sum_of_thread_ids(int *count) {
    DIR *tasks = opendir("/proc/self/task");
    must(tasks != NULL, "threads can be listed");
    long sum = 0;
    *count = 0;
    for (const struct dirent *task; (task = readdir(tasks)) != NULL; *count += task->d_name[0] != '.')
        sum += strtol(task->d_name, NULL, 10);
    closedir(tasks);
    return sum;
}

/* Plans that take one, two and all threads, which must not change the team, and models without and with loops. */
typedef struct subjects {
    wn_plan *plans[3];
    wn_model *model, *looping_model;
    wn_program *program, *looping_program;
} subjects;

static void run_all(const subjects *s) {
    static float input[1 << 14], output[1 << 14];
    const void *inputs[] = {input};
    void *outputs[] = {output};
    for (size_t i = 0; i < WN_COUNT(s->plans); i++)
        must(wn_plan_run(s->plans[i], inputs, outputs, NULL, &error) == WN_OK, "a plan runs");
    must(wn_program_run(s->program, inputs, outputs, &error) == WN_OK, "the program runs");
    must(wn_program_run(s->looping_program, inputs, NULL, &error) == WN_OK, "the looping program runs");
}

static subjects make_subjects(const wn_context *context, const message *bytes, const message *looping) {
    static const char *const choices[] = {"openmp.portable.relu:threads=2", "portable.relu",
                                          "openmp.portable.relu:threads=4"};
    subjects s;
    wn_problem problem;
    must(wn_problem_scan(context->ops, context->op_count, "relu f32[4096]", &problem, &error) == WN_OK, "it parses");
    for (size_t i = 0; i < WN_COUNT(choices); i++) {
        wn_choice choice;
        must(wn_choice_parse(context, choices[i], &choice) &&
                 wn_plan_build(context, &(wn_plan_request){&problem, .choice = &choice}, &s.plans[i], &error) == WN_OK,
             choices[i]);
    }
    must(wn_model_open_bytes(context, bytes->data, bytes->size, &s.model, &error) == WN_OK &&
             wn_program_create(s.model, &SHAPE(1, 4, 64, 6), &s.program, &error) == WN_OK,
         "the model loads");
    must(wn_model_open_bytes(context, looping->data, looping->size, &s.looping_model, &error) == WN_OK &&
             wn_program_create(s.looping_model, &SHAPE(40), &s.looping_program, &error) == WN_OK,
         "the looping model loads");
    must(wn_program_plan(s.program, 0)->family == WN_FAMILY_OPENMP, "the model runs on threads");
    return s;
}

/* Runs a model in a child that any system call but its exit kills. Returns the wait status. */
static int run_without_calls(const message *bytes, const wn_shape *shape, bool make_one) {
    static float input[1 << 14];
    static struct sock_filter only_exit[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                             BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                             BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    const pid_t child = fork();
    int status = -1;
    if (child != 0)
        return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
    const wn_context_options options = {sizeof options, wn_builtin_catalog(), .threads = 1};
    wn_context *context;
    wn_model *model;
    wn_program *program;
    must(wn_context_create(&options, &context, &error) == WN_OK &&
             wn_model_open_bytes(context, bytes->data, bytes->size, &model, &error) == WN_OK &&
             wn_program_create(model, shape, &program, &error) == WN_OK &&
             wn_program_run(program, (const void *[]){input}, NULL, &error) == WN_OK,
         "the model runs on one thread");
    must(prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
             prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){WN_COUNT(only_exit), only_exit}) == 0,
         "system calls can be forbidden");
    const long before = allocations;
    bool ran = true;
    for (int i = 0; i < 50; i++)
        ran &= wn_program_run(program, (const void *[]){input}, NULL, &error) == WN_OK;
    if (make_one)
        syscall(SYS_getppid);
    return (int)syscall(SYS_exit_group, !ran || allocations != before);
}

int main(void) {
    const message bytes = small_network(), looping = looping_network();
    must(run_without_calls(&bytes, &SHAPE(1, 4, 64, 6), false) == 0, "warm runs make no system call");
    must(run_without_calls(&looping, &SHAPE(40), false) == 0, "warm loops make no system call");
    const int caught = run_without_calls(&looping, &SHAPE(40), true);
    must(WIFSIGNALED(caught) && WTERMSIG(caught) == SIGSYS, "a system call would be noticed");

    const wn_context_options options = {sizeof options, wn_builtin_catalog(), .threads = THREADS,
                                        .family = WN_FAMILY_OPENMP};
    wn_context *context;
    must(wn_context_create(&options, &context, &error) == WN_OK, "a context is made");
    const subjects s = make_subjects(context, &bytes, &looping);
    must(allocations > 0, "allocations are counted");
    run_all(&s);

    int count;
    const long ids = sum_of_thread_ids(&count), before = allocations;
    must(count == THREADS, "the team has the budget's size");
    for (int i = 0; i < 50; i++)
        run_all(&s);
    must(allocations == before, "warm runs allocate nothing");
    must(sum_of_thread_ids(&count) == ids, "warm runs create no thread");

    for (size_t i = 0; i < WN_COUNT(s.plans); i++)
        wn_plan_destroy(s.plans[i]);
    wn_program_destroy(s.program);
    wn_program_destroy(s.looping_program);
    wn_model_close(s.model);
    wn_model_close(s.looping_model);
    wn_context_destroy(context);
    free(bytes.data);
    free(looping.data);
    return 0;
}
