/* Stands between PAPI and the kernel in the planted `winnow`, so that tests decide which counters the machine has.
 *   PLANTED_PERF=none  no event can be opened
 *   PLANTED_PERF=most  hardware events count the task clock instead, except branch misses, which do not exist */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* Declared here because the C library's header names the parameter differently. */
long syscall(long number, ...);

typedef long syscall_function(long number, ...);

static syscall_function *real_syscall(void) {
    syscall_function *function;
    const void *symbol = dlsym(RTLD_NEXT, "syscall");
    memcpy((void *)&function, (const void *)&symbol, sizeof function);
    return function;
}

static long open_event(const char *mode, struct perf_event_attr event, const long *rest) {
    const int hardware = event.type != PERF_TYPE_SOFTWARE;
    const int offered = event.type == PERF_TYPE_HARDWARE && event.config != PERF_COUNT_HW_BRANCH_MISSES;
    if (strcmp(mode, "none") == 0 || (hardware && !offered)) {
        errno = strcmp(mode, "none") == 0 ? EACCES : ENOENT;
        return -1;
    }
    if (hardware) {
        event.type = PERF_TYPE_SOFTWARE;
        event.config = PERF_COUNT_SW_TASK_CLOCK;
    }
    return real_syscall()(SYS_perf_event_open, &event, rest[0], rest[1], rest[2], rest[3]);
}

/* As the real one does, it takes six arguments whether or not they were passed. */
__attribute__((no_sanitize("address"))) long syscall(long number, ...) {
    va_list list;
    va_start(list, number);
    void *first = va_arg(list, void *);
    long rest[5];
    for (int i = 0; i < 5; i++)
        rest[i] = va_arg(list, long);
    va_end(list);
    const char *mode = number == SYS_perf_event_open ? getenv("PLANTED_PERF") : NULL;
    if (mode)
        return open_event(mode, *(const struct perf_event_attr *)first, rest);
    return real_syscall()(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
