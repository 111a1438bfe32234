#include "tuner/measure/evict.h"

#include <stdlib.h>

#if defined(__x86_64__)
#include <cpuid.h>

static void flush_region(wn_evictor *evictor, const char *first, const char *end) {
    if (!evictor->probed) {
        unsigned a, b, c, d;
        evictor->unordered_flush = __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_CLFLUSHOPT);
        evictor->probed = true;
    }
    for (const char *line = first - (uintptr_t)first % 64; line < end; line += 64) {
        if (evictor->unordered_flush)
            __asm__ volatile("clflushopt (%0)" : : "r"(line) : "memory");
        else
            __asm__ volatile("clflush (%0)" : : "r"(line) : "memory");
    }
    __asm__ volatile("mfence" : : : "memory");
}

#elif defined(__aarch64__)

static void flush_region(wn_evictor *evictor, const char *first, const char *end) {
    (void)evictor;
    uint64_t cache_type;
    __asm__("mrs %0, ctr_el0" : "=r"(cache_type));
    const size_t line_bytes = (size_t)4 << (cache_type >> 16 & 15);
    for (const char *line = first - (uintptr_t)first % line_bytes; line < end; line += line_bytes)
        __asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
    __asm__ volatile("dsb ish" : : : "memory");
}

#endif

#if defined(__x86_64__) || defined(__aarch64__)

wn_status wn_evict(wn_evictor *evictor, const wn_plan *plan, wn_error *error) {
    (void)error;
    for (size_t i = 0; i < plan->regions.count; i++) {
        const wn_region *region = &plan->regions.items[i];
        if (region->bytes)
            flush_region(evictor, region->data, (const char *)region->data + region->bytes);
    }
    return WN_OK;
}

#else

/* This also evicts the activations, which a model would have left in the caches. */
wn_status wn_evict(wn_evictor *evictor, const wn_plan *plan, wn_error *error) {
    const size_t bytes = 2 * (size_t)wn_device_last_cache(&plan->context->device);
    if (!evictor->sweep)
        evictor->sweep = calloc(bytes, 1);
    if (!evictor->sweep)
        return wn_out_of_memory(error);
    for (size_t i = 0; i < bytes; i += 32)
        evictor->sweep[i]++;
    return WN_OK;
}

#endif

void wn_evictor_release(wn_evictor *evictor) {
    free(evictor->sweep);
    evictor->sweep = NULL;
}
