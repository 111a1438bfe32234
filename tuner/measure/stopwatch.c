#include "tuner/measure/stopwatch.h"

#include <errno.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "tuner/measure/clock.h"

/* A lap this long gets over what a switch does to its caches, so only the time that it lost matters. Few such laps see
 * no switch at all. */
#define LONG_LAP_SECONDS 1e-3

/* Time off the CPU that does not disturb a lap: a share of it, and what the clocks may disagree by. */
#define HARMLESS_SHARE 0.01
#define HARMLESS_SECONDS 2e-6

/* No try starts once the earlier ones have taken this long. */
#define RETAKE_SECONDS 10e-3

enum { MAX_TRIES = 4, PACE_TRIES = 3, PACE_STEPS = 6000 };

/* What the kernel knows of one thread at one moment. */
typedef struct mark {
    double wall, cpu;
    long preemptions, sleeps;
    int core;
} mark;

/* A team keeps its threads from one run to the next. */
static _Thread_local mark begun;

static atomic_uint resumptions;

static void note_resumption(int number) {
    (void)number;
    atomic_fetch_add(&resumptions, 1);
}

void wn_notice_resumptions(void) {
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = note_resumption, .sa_flags = SA_RESTART}, NULL);
}

/* Some sandboxes count a thread's time in whole ticks, which says nothing about one lap. */
static bool cpu_clock_is_fine(void) {
    static atomic_int known; /* 1 if it is, -1 if not */
    if (!known) {
        int moves = 0;
        for (int i = 0; i < 4; i++) {
            const double before = wn_seconds_of(CLOCK_THREAD_CPUTIME_ID);
            for (const double end = wn_now() + 2e-6; wn_now() < end;)
                continue;
            moves += wn_seconds_of(CLOCK_THREAD_CPUTIME_ID) > before;
        }
        known = moves > 2 ? 1 : -1;
    }
    return known > 0;
}

static void count_switches(mark *at) {
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    at->preemptions = usage.ru_nivcsw;
    at->sleeps = usage.ru_nvcsw;
    at->core = sched_getcpu();
}

typedef struct lap {
    const wn_timed *timed;
    double seconds;
    atomic_bool disturbed;
    _Atomic double least; /* of those seconds and the sharers' times on the CPU */
} lap;

static void begin(void *argument, const wn_member *member) {
    (void)argument, (void)member;
    count_switches(&begun);
    begun.cpu = wn_seconds_of(CLOCK_THREAD_CPUTIME_ID);
    begun.wall = wn_now();
}

/* Time off the CPU is also how a hypervisor's theft shows, which is no switch of ours. For a thread that chose to sleep
 * it cannot be told from the sleep. */
static void end(void *argument, const wn_member *member) {
    lap *self = argument;
    mark ended = {.wall = wn_now()};
    ended.cpu = wn_seconds_of(CLOCK_THREAD_CPUTIME_ID);
    count_switches(&ended);
    const double on_cpu = ended.cpu - begun.cpu, off_cpu = ended.wall - begun.wall - on_cpu;
    const bool accounted = ended.sleeps == begun.sleeps && cpu_clock_is_fine();
    const bool preempted = ended.preemptions != begun.preemptions;
    if (ended.core != begun.core || (preempted && (!accounted || self->seconds < LONG_LAP_SECONDS)) ||
        (accounted && off_cpu > fmax(HARMLESS_SHARE * self->seconds, HARMLESS_SECONDS)))
        self->disturbed = true;
    /* Sharers wait for each other by spinning, so the one that was on the CPU least comes closest to the work itself.
     */
    if (accounted && on_cpu > 0 && member->number < wn_max(self->timed->sharers, 1))
        for (double least = self->least; on_cpu < least && !atomic_compare_exchange_weak(&self->least, &least, on_cpu);)
            continue;
}

/* After idling, asking the other members would wake them, and that is part of what is timed. */
static void on_each_thread(lap *self, wn_member_function *function) {
    const wn_timed *timed = self->timed;
    if (timed->waits)
        return;
    if (timed->threaded && timed->period <= 0)
        timed->context->team->run(timed->context->setting.threads, function, self);
    else
        function(self, &(wn_member){0, 1});
}

/* Seconds in all, as they were and with the time off the CPU taken out. */
typedef struct tally {
    double seconds, estimate;
    bool disturbed;
} tally;

static wn_status time_lap(const wn_timed *timed, int calls, tally *sum, wn_error *error) {
    lap self = {timed};
    const unsigned resumed = resumptions;
    on_each_thread(&self, begin);
    const double start = wn_now();
    WN_TRY(timed->run(timed->user, calls, error));
    self.seconds = wn_now() - start;
    self.least = self.seconds;
    on_each_thread(&self, end);
    const bool stopped = resumptions != resumed;
    if (stopped && !timed->waits && cpu_clock_is_fine())
        self.least = fmin(self.least, wn_seconds_of(CLOCK_THREAD_CPUTIME_ID) - begun.cpu);
    sum->seconds += self.seconds;
    sum->estimate += self.disturbed || stopped ? self.least : self.seconds;
    sum->disturbed |= self.disturbed || stopped;
    return WN_OK;
}

static wn_status try_sample(const wn_timed *timed, int laps, int batch, tally *sum, wn_error *error) {
    const double start = timed->period > 0 ? wn_now() : 0;
    if (timed->warm_up || timed->period > 0)
        WN_TRY(timed->run(timed->user, 1, error));
    for (int i = 0; i < laps; i++) {
        if (timed->prepare)
            WN_TRY(timed->prepare(timed->user, error));
        if (timed->period > 0)
            wn_idle_until(start + timed->period);
        WN_TRY(time_lap(timed, batch, sum, error));
    }
    return WN_OK;
}

wn_status wn_stopwatch(const wn_timed *timed, wn_reading *reading, wn_error *error) {
    const int laps = timed->period > 0 ? 1 : (int)wn_max(timed->laps, 1);
    const int batch = timed->period > 0 ? 1 : (int)wn_max(timed->batch, 1);
    double spent = 0;
    *reading = (wn_reading){INFINITY, true};
    for (int tries = 0; reading->disturbed && tries < MAX_TRIES && spent < RETAKE_SECONDS; tries++) {
        tally sum = {0};
        WN_TRY(try_sample(timed, laps, batch, &sum, error));
        const double seconds = fmax(sum.estimate, 1e-9) / laps / batch;
        *reading = (wn_reading){sum.disturbed ? fmin(reading->seconds, seconds) : seconds, sum.disturbed};
        spent += sum.seconds;
    }
    return WN_OK;
}

double wn_pace(void) {
    double least = INFINITY;
    for (int tries = 0; tries < PACE_TRIES; tries++) {
        const double start = wn_now();
        uint64_t value = 3;
        for (int i = 0; i < PACE_STEPS; i++) {
            value = value * value + 1;
            __asm__ volatile("" : "+r"(value)); /* so that each step is made, and waits for the last */
        }
        least = fmin(least, wn_now() - start);
    }
    return fmax(least, 1e-9);
}

double wn_clock_step(void) {
    double least = INFINITY;
    for (int tries = 0; tries < 8; tries++) {
        const double start = wn_now();
        double step = 0;
        while (step <= 0)
            step = wn_now() - start;
        least = fmin(least, step);
    }
    return least;
}

void wn_idle_until(double time) {
    const struct timespec until = {(time_t)time, (long)((time - floor(time)) * 1e9)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}
