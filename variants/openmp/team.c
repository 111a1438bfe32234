#include "variants/openmp/team.h"

#include <omp.h>

/* Inside an application's own parallel region the team may be smaller than asked for, so members are told its size. */
static void run(int size, void (*member)(void *argument, int number, int count), void *argument) {
#pragma omp parallel num_threads(size)
    member(argument, omp_get_thread_num(), omp_get_num_threads());
}

static void barrier(void) {
#pragma omp barrier
}

const wn_team wn_openmp_team = {run, barrier};
