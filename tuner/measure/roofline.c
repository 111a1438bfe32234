/* Measuring a roofline. Each figure is the best of several short bursts, so that one of them meets no interruption. */
#include "tuner/measure/roofline.h"

#include <math.h>
#include <sched.h>
#include <string.h>
#include <time.h>

#include "core/platform_sysfs.h"
#include "tuner/measure/clock.h"
#include "tuner/measure/evict.h"
#include "tuner/measure/service.h"
#include "variants/simd/peak.h"

#define BURST_SECONDS 0.5e-3
#define FIGURE_SECONDS 12e-3

/* Memory is read through this much for each thread, within these bounds for all. */
#define MEMORY_BYTES ((double)(8 << 20))
#define LEAST_MEMORY_BYTES ((double)(16 << 20))
#define MOST_MEMORY_BYTES ((double)(128 << 20))

typedef struct rig {
    const wn_context *context;
    const wn_peak_loops *loops;
    int threads;
    double deadline;
    int64_t repeats; /* in a burst */
    double (*multiply)(int64_t iterations);
    double operations; /* that one member did in the last burst */
    char *data;
    size_t bytes;        /* of each member's part of it */
    wn_evictor *evictor; /* NULL unless the data is to come from memory */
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

/* As the constants of a streamed problem are. This needs no buffer of several times the last cache, whose fresh pages
 * alone could take all the time. */
static bool evict_data(const rig *self) {
    wn_region region = {self->data, self->bytes * (size_t)self->threads};
    return wn_evict(self->evictor, &(wn_plan){.context = self->context, .regions = {&region, 1}}, NULL) == WN_OK;
}

/* The seconds that one repeat takes; NAN if the time is up. On a machine so busy that the members never run at once,
 * their own time stands in for the clock's, which would measure the scheduler. */
static double best_seconds(rig *self, wn_member_function *work) {
    double together = NAN, apart = NAN;
    int bursts = 0;
    self->work = work;
    self->repeats = 1;
    const double begun = wn_now();
    while (wn_now() < self->deadline && (!bursts || wn_now() - begun < (bursts < 3 ? 3 : 1) * FIGURE_SECONDS)) {
        if (self->evictor && !evict_data(self))
            break;
        const double start = wn_now();
        on_each(self, time_member);
        const double seconds = wn_now() - start, repeats = (double)self->repeats;
        double longest = 1e-6;
        for (int member = 0; member < self->threads; member++)
            longest = fmax(longest, self->worked[member]);
        if (!self->evictor && longest < BURST_SECONDS)
            self->repeats = (int64_t)ceil(repeats * fmin(1.5 * BURST_SECONDS / longest, 64));
        if (!self->evictor && longest < BURST_SECONDS / 2)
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

/* Pages that were never written are all one page of zeros. If this runs out of time, so has the measurement. */
static void fill(void *argument, const wn_member *member) {
    enum { PIECE = 1 << 20 };
    const rig *self = argument;
    char *part = self->data + self->bytes * (size_t)member->number;
    for (size_t done = 0; done < self->bytes && wn_now() < self->deadline; done += PIECE)
        memset(part + done, 1, self->bytes - done < PIECE ? self->bytes - done : PIECE);
}

static void read_part(void *argument, const wn_member *member) {
    const rig *self = argument;
    for (int64_t i = 0; i < self->repeats; i++)
        self->loops->read(self->data + self->bytes * (size_t)member->number, self->bytes);
}

static double measure_gbps(rig *self, double team_bytes) {
    self->bytes = (size_t)(team_bytes / self->threads / WN_PEAK_READ_BYTES) * WN_PEAK_READ_BYTES;
    self->data = self->bytes ? wn_allocate(&self->context->allocator, self->bytes * (size_t)self->threads) : NULL;
    if (!self->data)
        return NAN;
    on_each(self, fill);
    const double seconds = best_seconds(self, read_part);
    wn_release(&self->context->allocator, self->data);
    return (double)self->bytes * self->threads / seconds * 1e-9;
}

/* A level is read through data that fills at most half of it, and overflows those before it. */
static void measure_caches(rig *self, wn_roofline *roofline) {
    double before = 0;
    for (int level = 0; level < WN_LEVEL_MEMORY; level++) {
        const double size = roofline->cache_bytes[level], bytes = before > 0 ? fmin(size / 2, 4 * before) : size / 2;
        if (bytes > before)
            roofline->gbps[level] = measure_gbps(self, bytes);
        before = fmax(before, size);
    }
}

static double measure_memory(rig *self) {
    wn_evictor evictor = {0};
    self->evictor = &evictor;
    const double gbps =
        measure_gbps(self, fmin(fmax(MEMORY_BYTES * self->threads, LEAST_MEMORY_BYTES), MOST_MEMORY_BYTES));
    self->evictor = NULL;
    wn_evictor_release(&evictor);
    return gbps;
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
    /* The most needed go first, and f32 goes again last, by when a governor has raised the clock. */
    const double early = measure_gflops(&self, self.loops->f32);
    roofline->gbps[WN_LEVEL_MEMORY] = measure_memory(&self);
    measure_caches(&self, roofline);
    roofline->f64_gflops = measure_gflops(&self, self.loops->f64);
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
