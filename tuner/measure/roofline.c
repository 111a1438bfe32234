/* Measuring a roofline. Each figure is the best of several short bursts, so that one of them meets no interruption. */
#include "tuner/measure/roofline.h"

#include <math.h>
#include <sched.h>
#include <string.h>
#include <time.h>

#include "core/platform_sysfs.h"
#include "tuner/measure/clock.h"
#include "tuner/measure/service.h"
#include "variants/simd/peak.h"

#define BURST_SECONDS 0.5e-3
#define FIGURE_SECONDS 12e-3

/* Four times the last cache leaves little in it from the pass before. Where no cache is known, the least is a guess. */
#define LEAST_MEMORY_BYTES ((double)(32 << 20))
#define MOST_MEMORY_BYTES ((double)(512 << 20))

/* A whole pass through memory would seldom go uninterrupted on a busy machine, so a burst reads the next few pieces. */
#define PIECE_BYTES ((size_t)1 << 20)

typedef struct rig {
    const wn_context *context;
    const wn_peak_loops *loops;
    int threads;
    double deadline;
    int64_t repeats, done; /* in this burst, and before it */
    double (*multiply)(int64_t iterations);
    double operations; /* that one member did in the last burst */
    char *data;
    size_t stride, bytes;          /* each member has a part of its own, and reads so much of it */
    size_t piece;                  /* what one repeat reads */
    size_t filled[WN_MAX_THREADS]; /* how much of its part each member had time to write */
    wn_member_function *work;
    double worked[WN_MAX_THREADS]; /* each member's own seconds in the last burst */
    int cpus[WN_MAX_THREADS];
} rig;

static void on_each(rig *self, wn_member_function *function) {
    if (self->threads > 1)
        self->context->team->run(self->threads, function, self);
    else
        function(self, &(wn_member){0, 1});
}

static double thread_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void time_member(void *argument, const wn_member *member) {
    rig *self = argument;
    const double start = thread_seconds();
    self->work(self, member);
    self->worked[member->number] = thread_seconds() - start;
}

/* The seconds that one repeat takes; NAN if the time is up. On a machine so busy that the members never run at once,
 * their own time stands in for the clock's, which would measure the scheduler. */
static double best_seconds(rig *self, wn_member_function *work) {
    double together = NAN, apart = NAN;
    int bursts = 0;
    self->work = work;
    self->repeats = 1;
    self->done = 0;
    for (const double end = wn_now() + FIGURE_SECONDS;
         wn_now() < (bursts < 2 ? self->deadline : fmin(end, self->deadline));) {
        const double start = wn_now();
        on_each(self, time_member);
        const double seconds = wn_now() - start, repeats = (double)self->repeats;
        double longest = 1e-6;
        for (int member = 0; member < self->threads; member++)
            longest = fmax(longest, self->worked[member]);
        self->done += self->repeats;
        if (longest < BURST_SECONDS)
            self->repeats = (int64_t)ceil(repeats * fmin(1.5 * BURST_SECONDS / longest, 64));
        if (longest < BURST_SECONDS / 2)
            continue;
        bursts++;
        apart = fmin(apart, longest / repeats);
        if (seconds < 1.1 * longest)
            together = fmin(together, seconds / repeats);
    }
    return isnan(together) ? apart : together;
}

static void multiply(void *argument, const wn_member *member) {
    rig *self = argument;
    const double operations = self->multiply(256 * self->repeats);
    if (member->number == 0)
        self->operations = operations / (double)self->repeats;
}

static double measure_gflops(rig *self, double (*loop)(int64_t iterations)) {
    self->multiply = loop;
    const double seconds = best_seconds(self, multiply);
    return self->operations * self->threads / seconds * 1e-9;
}

static void note_cpu(void *argument, const wn_member *member) {
    ((rig *)argument)->cpus[member->number] = sched_getcpu();
}

/* NAN where the members had to wait for their CPUs each time. */
static double measure_team_us(rig *self) {
    double best = INFINITY;
    const double end = wn_now() + FIGURE_SECONDS;
    for (int i = 0; i < 200 && (i < 2 || wn_now() < end); i++) {
        const double start = wn_now();
        on_each(self, note_cpu);
        best = fmin(best, wn_now() - start);
    }
    return self->threads == 1 ? 0 : best < BURST_SECONDS ? best * 1e6 : NAN;
}

/* Adds up the caches of the members' CPUs, each cache once. */
static void size_caches(const rig *self, double total[WN_LEVEL_MEMORY]) {
    bool counted[WN_LEVEL_MEMORY][WN_MAX_CPUS] = {{false}};
    for (int member = 0; member < self->threads; member++) {
        int64_t bytes[WN_LEVEL_MEMORY] = {0};
        int sharer[WN_LEVEL_MEMORY] = {0};
        wn_sysfs_caches("", self->cpus[member], bytes, sharer);
        for (int level = 0; level < WN_LEVEL_MEMORY; level++) {
            bool *seen = &counted[level][(unsigned)sharer[level] % WN_MAX_CPUS];
            total[level] += *seen ? 0 : (double)bytes[level];
            *seen = true;
        }
    }
}

/* Pages that were never written are all one page of zeros. */
static void fill(void *argument, const wn_member *member) {
    rig *self = argument;
    char *part = self->data + self->stride * (size_t)member->number;
    size_t done = 0;
    for (; done < self->bytes && wn_now() < self->deadline - 3 * FIGURE_SECONDS; done += self->piece)
        memset(part + done, 1, self->piece);
    self->filled[member->number] = done;
}

static void read_part(void *argument, const wn_member *member) {
    const rig *self = argument;
    const char *part = self->data + self->stride * (size_t)member->number;
    size_t at = (size_t)self->done * self->piece % self->bytes;
    for (int64_t i = 0; i < self->repeats; i++) {
        self->loops->read(part + at, self->piece);
        at = at + self->piece < self->bytes ? at + self->piece : 0;
    }
}

/* Fresh pages are slow to come by, so fewer bytes will do, down to `least_bytes`. */
static double measure_gbps(rig *self, double team_bytes, double least_bytes) {
    const size_t share = (size_t)(team_bytes / self->threads);
    self->piece = share < PIECE_BYTES ? share - share % WN_PEAK_READ_BYTES : PIECE_BYTES;
    self->bytes = self->piece ? share - share % self->piece : 0;
    self->stride = (size_t)wn_round_up((int64_t)self->bytes, 4096);
    const wn_allocator *allocator = &self->context->allocator;
    self->data = self->bytes ? allocator->allocate(allocator->user, self->stride * (size_t)self->threads, 4096) : NULL;
    if (!self->data)
        return NAN;
    on_each(self, fill);
    for (int member = 0; member < self->threads; member++)
        self->bytes = self->filled[member] < self->bytes ? self->filled[member] : self->bytes;
    const double seconds = (double)self->bytes * self->threads > least_bytes ? best_seconds(self, read_part) : NAN;
    wn_release(allocator, self->data);
    return (double)self->piece * self->threads / seconds * 1e-9;
}

/* A level is read through data that fills at most half of it, and overflows those before it. */
static void measure_levels(rig *self, wn_roofline *roofline) {
    double before = 0;
    for (int level = 0; level < WN_LEVEL_MEMORY; level++) {
        const double size = roofline->cache_bytes[level], bytes = before > 0 ? fmin(size / 2, 4 * before) : size / 2;
        if (bytes > before)
            roofline->gbps[level] = measure_gbps(self, bytes, before);
        before = fmax(before, size);
    }
    const double bytes = fmin(fmax(4 * before, LEAST_MEMORY_BYTES), MOST_MEMORY_BYTES);
    if (bytes > 2 * before)
        roofline->gbps[WN_LEVEL_MEMORY] = measure_gbps(self, bytes, fmax(2 * before, LEAST_MEMORY_BYTES / 4));
}

void wn_measure_roofline(const wn_context *context, bool whole_team, wn_roofline *roofline) {
    /* The rest of the time is for the last burst, and for giving the memory back. */
    rig self = {context, wn_simd_peak_loops(context->device.features),
                whole_team && context->team ? context->setting.threads : 1, wn_now() + 0.85 * WN_ROOFLINE_SECONDS};
    *roofline = (wn_roofline){self.threads, context->setting.core_kind, NAN, NAN, .gbps = {NAN, NAN, NAN, NAN}};
    roofline->team_us = measure_team_us(&self);
    size_caches(&self, roofline->cache_bytes);
    if (!self.loops)
        return;
    /* This one goes first and again last, by when a governor has raised the clock. */
    const double early = measure_gflops(&self, self.loops->f32);
    roofline->f64_gflops = measure_gflops(&self, self.loops->f64);
    measure_levels(&self, roofline);
    roofline->f32_gflops = fmax(early, measure_gflops(&self, self.loops->f32));
}

const char *wn_level_name(int level) {
    static const char *const names[WN_LEVEL_COUNT] = {"l1", "l2", "l3", "memory"};
    return names[level];
}

json_t *wn_roofline_json(const wn_roofline *roofline) {
    json_t *json = json_pack("{s:i, s:i, s:o, s:o, s:o, s:{}, s:{}}", "threads", roofline->threads, "core_kind",
                             roofline->core_kind, "f32_gflops", wn_json_figure(roofline->f32_gflops), "f64_gflops",
                             wn_json_figure(roofline->f64_gflops), "team_us", wn_json_figure(roofline->team_us), "gbps",
                             "cache_bytes");
    int failed = 0;
    for (int level = 0; level < WN_LEVEL_COUNT; level++) {
        const char *name = wn_level_name(level);
        failed |= json_object_set_new(json_object_get(json, "gbps"), name, wn_json_figure(roofline->gbps[level]));
        if (level < WN_LEVEL_MEMORY)
            failed |= json_object_set_new(json_object_get(json, "cache_bytes"), name,
                                          roofline->cache_bytes[level] > 0
                                              ? json_integer((json_int_t)roofline->cache_bytes[level])
                                              : json_null());
    }
    if (failed)
        json_decref(json);
    return failed ? NULL : json;
}

wn_roofline wn_roofline_of(const json_t *json) {
    wn_roofline roofline = {(int)wn_count_at(json, "threads"), (int)wn_count_at(json, "core_kind"),
                            wn_figure_at(json, "f32_gflops"), wn_figure_at(json, "f64_gflops"),
                            .team_us = wn_figure_at(json, "team_us")};
    for (int level = 0; level < WN_LEVEL_COUNT; level++) {
        roofline.gbps[level] = wn_figure_at(json_object_get(json, "gbps"), wn_level_name(level));
        if (level < WN_LEVEL_MEMORY)
            roofline.cache_bytes[level] = wn_figure_at(json_object_get(json, "cache_bytes"), wn_level_name(level));
    }
    return roofline;
}

static wn_status serve(const wn_server *server, void **state, const json_t *request, json_t *answer, wn_error *error) {
    (void)state, (void)request;
    wn_roofline roofline;
    wn_measure_roofline(server->context, true, &roofline);
    return wn_json_set(answer, "roofline", wn_roofline_json(&roofline), error);
}

const wn_service wn_roofline_service = {"roofline", serve};
