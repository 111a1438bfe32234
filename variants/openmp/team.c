#define _POSIX_C_SOURCE 200809L

#include "variants/openmp/team.h"

#include <omp.h>
#include <sched.h>
#include <stdatomic.h>

/* Some tens of microseconds: longer than members of a running team usually wait for each other. */
#define SPINS_BEFORE_YIELDING 1000

/* Each field has a cache line, so that arriving does not disturb those who wait. */
struct wn_meeting {
    _Alignas(WN_ALIGNMENT) atomic_int arrived;
    _Alignas(WN_ALIGNMENT) atomic_uint round;
};

/* Inside an application's own parallel region the team may be smaller than asked for, so members are told its size. */
static void run(int size, wn_member_function *function, void *argument) {
    wn_meeting meeting = {0, 0};
#pragma omp parallel num_threads(size)
    function(argument, &(wn_member){omp_get_thread_num(), omp_get_num_threads(), &meeting});
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* libgomp's own barrier spins for milliseconds. When the machine is busy, the member that it waits for often needs the
 * very CPU that it spins on, and a model with a hundred steps then takes a hundred time slices. */
static void barrier(const wn_member *member) {
    wn_meeting *meeting = member->meeting;
    const unsigned round = atomic_load_explicit(&meeting->round, memory_order_relaxed);
    if (atomic_fetch_add_explicit(&meeting->arrived, 1, memory_order_acq_rel) + 1 == member->count) {
        atomic_store_explicit(&meeting->arrived, 0, memory_order_relaxed);
        atomic_store_explicit(&meeting->round, round + 1, memory_order_release);
        return;
    }
    for (int spins = 0; atomic_load_explicit(&meeting->round, memory_order_acquire) == round;) {
        if (spins < SPINS_BEFORE_YIELDING) {
            spins++;
            relax();
        } else {
            sched_yield();
        }
    }
}

const wn_team wn_openmp_team = {run, barrier};
