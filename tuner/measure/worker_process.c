#include "tuner/measure/worker_process.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tuner/measure/clock.h"
#include "tuner/measure/emulator.h"
#include "tuner/measure/headroom.h"
#include "tuner/measure/interrupt.h"

/* Each look at the process may take a CPU from it, so looks are rare unless memory is short. */
#define LONGEST_SLICE 0.1
#define SHORTEST_SLICE 0.005

/* Bytes per second that a runaway can touch, and the share of the memory at hand that it may have. */
#define FASTEST_GROWTH 4e9
#define ROOM_SHARE 0.8

/* A process that gets no CPU at all is still charged this share of the time, so that every wait ends. */
#define LEAST_CHARGE 0.05

/* Moves a descriptor above those that the worker starts with, so that putting them in place cannot overwrite it. */
static int raised(int descriptor) {
    if (descriptor < 0)
        return -1;
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, WN_WORKER_PAGE + 1);
    close(descriptor);
    return copy;
}

static struct {
    const char *const *paths;
    size_t count;
} plugins;

void wn_process_pass_plugins(const char *const *paths, size_t count) {
    plugins.paths = paths;
    plugins.count = count;
}

/* Returns the program to start. An emulator that cannot be reached from here is one that the kernel starts itself. */
static const char *write_command(const wn_emulator *emulator, const char *parent, const char **words) {
    const bool emulated = emulator->count && access(emulator->program, X_OK) == 0;
    for (size_t i = 0; emulated && i < emulator->count; i++)
        *words++ = emulator->words[i];
    *words++ = emulated ? emulator->guest : "winnow";
    *words++ = WN_WORKER_COMMAND;
    *words++ = parent;
    for (size_t i = 0; i < plugins.count; i++)
        *words++ = plugins.paths[i];
    *words = NULL;
    return emulated ? emulator->program : "/proc/self/exe";
}

/* These return 0 or an errno. */

/* It stays in our process group, so that Ctrl-Z stops both. Interrupts are for the tuner alone, and are blocked in the
 * worker from its first instruction: it must never seem that a choice died of one. */
static int spawn_deaf(pid_t *id, const posix_spawn_file_actions_t *actions) {
    char parent[24];
    snprintf(parent, sizeof parent, "%ld", (long)getpid());
    wn_emulator emulator;
    wn_find_emulator(&emulator);
    const char *words[WN_MAX_EMULATOR_WORDS + WN_MAX_PLUGINS + 4];
    const char *program = write_command(&emulator, parent, words);
    posix_spawnattr_t attributes;
    int code = posix_spawnattr_init(&attributes);
    if (code)
        return code;
    sigset_t blocked;
    sigemptyset(&blocked);
    wn_add_interrupts(&blocked);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    code = posix_spawn(id, program, actions, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    return code;
}

static int spawn(pid_t *id, int socket, int page) {
    posix_spawn_file_actions_t actions;
    int code = posix_spawn_file_actions_init(&actions);
    if (code)
        return code;
    /* What a variant prints must not end up in our JSON. */
    const int moves[][2] = {{STDERR_FILENO, STDOUT_FILENO}, {socket, WN_WORKER_SOCKET}, {page, WN_WORKER_PAGE}};
    for (size_t i = 0; i < WN_COUNT(moves) && !code; i++)
        code = posix_spawn_file_actions_adddup2(&actions, moves[i][0], moves[i][1]);
    if (!code)
        code = spawn_deaf(id, &actions);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static int spawn_with_socket(wn_worker_process *process, int page) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    const int far_end = raised(ends[1]);
    const int code = far_end < 0 ? errno : spawn(&process->id, far_end, page);
    if (far_end >= 0)
        close(far_end);
    process->socket = ends[0];
    if (code) {
        close(ends[0]);
        process->id = 0;
    }
    return code;
}

int wn_process_start(wn_worker_process *process) {
    *process = (wn_worker_process){.oom_kills = wn_oom_kills(), .weighed = -INFINITY};
    const int page = raised(memfd_create("winnow-worker", MFD_CLOEXEC));
    if (page < 0)
        return errno;
    void *shared = ftruncate(page, sizeof *process->page) == 0
                       ? mmap(NULL, sizeof *process->page, PROT_READ | PROT_WRITE, MAP_SHARED, page, 0)
                       : MAP_FAILED;
    const int code = shared == MAP_FAILED ? errno : spawn_with_socket(process, page);
    close(page);
    process->page = shared == MAP_FAILED ? NULL : shared;
    if (code)
        wn_process_end(process);
    return code;
}

int wn_process_end(wn_worker_process *process) {
    int status = 0;
    if (process->id > 0) {
        kill(process->id, SIGKILL);
        while (waitpid(process->id, &status, 0) < 0 && errno == EINTR)
            continue;
        close(process->socket);
    }
    if (process->page)
        munmap(process->page, sizeof *process->page);
    *process = (wn_worker_process){0};
    return status;
}

static double slice_of(const wn_worker_process *process) {
    return fmax(fmin((process->room - process->resident) / FASTEST_GROWTH, LONGEST_SLICE), SHORTEST_SLICE);
}

void wn_process_weigh(wn_worker_process *process) {
    if (wn_now() - process->weighed < slice_of(process) / 2)
        return;
    process->resident = wn_resident_bytes(process->id);
    process->room = ROOM_SHARE * (process->resident + wn_headroom(""));
    process->weighed = wn_now();
}

typedef struct vigil {
    wn_worker_process *process;
    wn_watch *watch;
    unsigned steps; /* the page's count at the last look */
    double cpu;     /* the process's seconds then */
    double charged; /* to the step in hand; negative before the first look */
} vigil;

static double cpu_seconds(pid_t process) {
    clockid_t clock;
    return clock_getcpuclockid(process, &clock) == 0 ? wn_seconds_of(clock) : NAN;
}

/* A slice is charged at the length that was asked for, however long it lasted: that is what forgives Ctrl-Z. */
static void charge(vigil *self, double slice) {
    const pid_t id = self->process->id;
    const unsigned steps = atomic_load(&self->process->page->steps);
    const double cpu = cpu_seconds(id);
    const char state = wn_process_state(id);
    if (self->watch->patient && (state == 'R' || state == 'D'))
        slice = fmax(fmin(slice, cpu - self->cpu), LEAST_CHARGE * slice);
    self->charged = steps == self->steps && self->charged >= 0 ? self->charged + slice : 0;
    self->steps = steps;
    self->cpu = cpu;
}

static bool give_up(wn_watch *watch, wn_fate fate, double limit) {
    watch->fate = fate;
    watch->limit = limit;
    return false;
}

static bool within_limits(vigil *self, double slice) {
    wn_worker_process *process = self->process;
    wn_process_weigh(process);
    const double bytes = fmin(self->watch->bytes, process->room);
    if (process->resident > bytes)
        return give_up(self->watch, WN_FATE_BLOATED, bytes);
    const double announced = atomic_load(&process->page->allowance);
    const double seconds = announced > 0 ? announced : self->watch->seconds;
    charge(self, slice);
    return self->charged < seconds || give_up(self->watch, WN_FATE_HUNG, seconds);
}

static bool wait_for_answer(void *user) {
    vigil *self = user;
    for (;;) {
        const double left = self->watch->deadline - wn_now();
        if (left <= 0 || wn_interrupted())
            return give_up(self->watch, WN_FATE_EXPIRED, 0);
        const double slice = fmin(slice_of(self->process), left);
        struct pollfd wanted[] = {{self->process->socket, POLLIN}, {wn_interrupt_descriptor(), POLLIN}};
        const int ready = poll(wanted, WN_COUNT(wanted), (int)ceil(slice * 1e3));
        if (ready > 0 && wanted[0].revents)
            return true;
        if ((ready < 0 && errno != EINTR) || (ready == 0 && !within_limits(self, slice)))
            return false;
    }
}

json_t *wn_process_ask(wn_worker_process *process, const json_t *request, wn_watch *watch) {
    vigil self = {process, watch, .charged = -1};
    atomic_store(&process->page->index, 0);
    atomic_store(&process->page->allowance, 0);
    watch->fate = WN_FATE_ENDED;
    json_t *answer =
        wn_channel_send(process->socket, request) ? wn_channel_receive(process->socket, wait_for_answer, &self) : NULL;
    if (answer)
        watch->fate = WN_FATE_ANSWERED;
    watch->index = atomic_load(&process->page->index);
    return answer;
}
