/* The floating-point mode that steps run in: how a thread rounds, and whether it takes denormals for zero. Exception
 * masks and flags stay each thread's own. */
#ifndef WN_DISPATCH_FLOAT_MODE_H
#define WN_DISPATCH_FLOAT_MODE_H

#include "core/common.h"

#if defined(__SSE2__)
#define WN_FLUSH_BITS 0x8040U /* of MXCSR: results, and operands */
#define WN_ROUNDING_BITS 0x6000U
#define WN_READ_CONTROL(word) __asm__ volatile("stmxcsr %0" : "=m"(word) : : "memory")
#define WN_WRITE_CONTROL(word) __asm__ volatile("ldmxcsr %0" : : "m"(word) : "memory")
typedef uint32_t wn_control_word;
#elif defined(__aarch64__)
#define WN_FLUSH_BITS 0x1000000U /* of FPCR: both */
#define WN_ROUNDING_BITS 0xc00000U
#define WN_READ_CONTROL(word) __asm__ volatile("mrs %0, fpcr" : "=r"(word) : : "memory")
#define WN_WRITE_CONTROL(word) __asm__ volatile("msr fpcr, %0" : : "r"(word) : "memory")
typedef uint64_t wn_control_word;
#elif defined(__arm__) && defined(__ARM_FP)
#define WN_FLUSH_BITS 0x1000000U /* of FPSCR: both */
#define WN_ROUNDING_BITS 0xc00000U
#define WN_READ_CONTROL(word) __asm__ volatile("vmrs %0, fpscr" : "=r"(word) : : "memory")
#define WN_WRITE_CONTROL(word) __asm__ volatile("vmsr fpscr, %0" : : "r"(word) : "memory")
typedef uint32_t wn_control_word;
#else
#define WN_FLUSH_BITS 0U /* there is no mode that we know how to set */
#define WN_ROUNDING_BITS 0U
#define WN_READ_CONTROL(word) ((word) = 0)
#define WN_WRITE_CONTROL(word) ((void)(word))
typedef uint32_t wn_control_word;
#endif

#define WN_MODE_BITS (WN_FLUSH_BITS | WN_ROUNDING_BITS)

typedef struct wn_float_mode {
    bool imposed; /* otherwise each thread keeps its own, and no register is touched */
    uint32_t bits;
} wn_float_mode;

/* The mode for a run that this thread starts: its own, with denormals flushed if that is asked for. A team's threads
 * keep the mode that they were created in, so reproducible bits need the caller's imposed on them too. */
static inline wn_float_mode wn_float_mode_for(bool flush_denormals, bool reproducible) {
    if (!flush_denormals && !reproducible)
        return (wn_float_mode){0};
    wn_control_word word;
    WN_READ_CONTROL(word);
    return (wn_float_mode){true, ((uint32_t)word & WN_MODE_BITS) | (flush_denormals ? WN_FLUSH_BITS : 0)};
}

/* Puts this thread into the mode, and returns the one that brings it back. */
static inline wn_float_mode wn_switch_float_mode(wn_float_mode mode) {
    if (!mode.imposed)
        return mode;
    wn_control_word word;
    WN_READ_CONTROL(word);
    const uint32_t before = (uint32_t)word & WN_MODE_BITS;
    if (before == mode.bits)
        return (wn_float_mode){0};
    word ^= before ^ mode.bits;
    WN_WRITE_CONTROL(word);
    return (wn_float_mode){true, before};
}

#endif
