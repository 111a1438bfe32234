/* A fault on a fence is noted, and the fence is opened for reading. If the same thread faults there again it was
 * writing, and the fence is opened for that too. So no CPU's fault registers are needed, and the check goes on. */
#include "tuner/measure/fences.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

/* A multiple of every page size, and wide enough for a row too many. It costs addresses, not memory. */
#define FENCE_BYTES ((size_t)1 << 20)

#define MOST_BLOCKS 1024

/* Fresh pages are slow to touch, so closed blocks are kept for the next caller, up to these limits. */
#define KEPT_BYTES ((size_t)32 << 20)
#define KEPT_BLOCKS 128

typedef struct block {
    char *start; /* NULL where the slot is free */
    size_t bytes;
    _Atomic(char *) touched;
    atomic_bool written;
    bool open;
} block;

static block blocks[MOST_BLOCKS];
static size_t slots; /* that were ever used */
static struct sigaction earlier;
static atomic_uint mendings;

static bool protect(const block *fenced, int access) {
    return mprotect(fenced->start - FENCE_BYTES, FENCE_BYTES, access) == 0 &&
           mprotect(fenced->start + fenced->bytes, FENCE_BYTES, access) == 0;
}

static bool let_through(block *fenced, char *address) {
    static _Thread_local const block *last;
    static _Thread_local unsigned last_mendings;
    char *untouched = NULL;
    atomic_compare_exchange_strong(&fenced->touched, &untouched, address);
    const bool again = last == fenced && last_mendings == mendings;
    last = fenced;
    last_mendings = mendings;
    if (again)
        fenced->written = true;
    return protect(fenced, fenced->written ? PROT_READ | PROT_WRITE : PROT_READ);
}

static void on_fault(int number, siginfo_t *info, void *machine) {
    (void)machine;
    const bool sent = info->si_code <= 0;
    for (block *fenced = blocks; fenced < blocks + slots && !sent; fenced++) {
        const uintptr_t offset = (uintptr_t)info->si_addr - (uintptr_t)fenced->start;
        const bool on_fence = offset + FENCE_BYTES < FENCE_BYTES || offset - fenced->bytes < FENCE_BYTES;
        if (fenced->open && on_fence && let_through(fenced, info->si_addr))
            return;
    }
    /* A fault comes again by itself. */
    sigaction(number, &earlier, NULL);
    if (sent)
        raise(number);
}

static block *block_at(const void *start) {
    for (block *fenced = blocks; fenced < blocks + MOST_BLOCKS; fenced++)
        if (fenced->start == start)
            return fenced;
    return NULL;
}

static bool is_kept(const block *fenced) {
    return fenced->start && !fenced->open;
}

static void unmap(block *fenced) {
    munmap(fenced->start - FENCE_BYTES, fenced->bytes + 2 * FENCE_BYTES);
    fenced->start = NULL;
}

static block *map(size_t bytes) {
    block *fenced = block_at(NULL);
    char *whole =
        fenced ? mmap(NULL, bytes + 2 * FENCE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (whole == MAP_FAILED)
        return NULL;
    fenced->start = whole + FENCE_BYTES;
    fenced->bytes = bytes;
    slots += fenced == blocks + slots;
    if (mprotect(fenced->start, bytes, PROT_READ | PROT_WRITE) == 0)
        return fenced;
    unmap(fenced);
    return NULL;
}

static void *open_block(size_t *bytes) {
    *bytes = (size_t)wn_round_up((int64_t)*bytes + (*bytes == 0), sysconf(_SC_PAGESIZE));
    block *fenced = blocks;
    while (fenced < blocks + slots && !(is_kept(fenced) && fenced->bytes == *bytes))
        fenced++;
    if (fenced == blocks + slots)
        fenced = map(*bytes);
    if (!fenced)
        return NULL;
    fenced->open = true;
    return fenced->start;
}

static wn_breach inspect(const void *start) {
    block *fenced = block_at(start);
    const char *touched = atomic_exchange(&fenced->touched, NULL);
    if (!touched)
        return (wn_breach){0};
    protect(fenced, PROT_NONE);
    mendings++;
    return (wn_breach){true, atomic_exchange(&fenced->written, false), touched - fenced->start};
}

static void close_block(void *start) {
    block *fenced = block_at(start);
    inspect(start);
    fenced->open = false;
    size_t bytes = 0, count = 0;
    for (const block *kept = blocks; kept < blocks + slots; kept++) {
        bytes += is_kept(kept) ? kept->bytes : 0;
        count += is_kept(kept);
    }
    for (block *kept = blocks; kept < blocks + slots && (bytes > KEPT_BYTES || count > KEPT_BLOCKS); kept++)
        if (is_kept(kept))
            unmap(kept);
}

const wn_fences *wn_page_fences(void) {
    static const wn_fences fences = {open_block, close_block, inspect};
    static bool installed;
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    installed = installed || sigaction(SIGSEGV, &action, &earlier) == 0;
    return installed ? &fences : NULL;
}
