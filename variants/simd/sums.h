/* The epilogue of products whose sums pass through memory: the bias, and then for integers the rescaling, and for
 * floats the residual and the activation. The rescale op is this alone. */
#ifndef WN_VARIANTS_SIMD_SUMS_H
#define WN_VARIANTS_SIMD_SUMS_H

#include "ops/product.h"
#include "variants/simd/finish.h"

/* Such a step's buffers are in the order of a product's inputs, and this one is its output. */
enum { WN_SUMS_RESULT = WN_PRODUCT_INPUT_COUNT };

#define WN_SUMS_BUFFERS(plan, source, weights)                                                                         \
    {                                                                                                                  \
        source, weights, wn_input(plan, WN_BIAS), wn_input(plan, WN_RESIDUAL), wn_input(plan, WN_SOURCE_ZERO_POINT),   \
            wn_input(plan, WN_WEIGHT_ZERO_POINT), wn_input(plan, WN_PRODUCT_RESCALE + WN_MULTIPLIER),                  \
            wn_input(plan, WN_PRODUCT_RESCALE + WN_SHIFT), wn_input(plan, WN_PRODUCT_RESCALE + WN_OUTPUT_ZERO_POINT),  \
            wn_output(plan, 0)                                                                                         \
    }

typedef struct wn_ending {
    wn_dtype dtype; /* of the sums and the bias */
    wn_dtype held;  /* of the sums in memory: the same, or f64 for an i48 */
    bool rescales;
    wn_rescale rescale;
    wn_finish finish; /* for f32 */
    double cycles;    /* per sum */
} wn_ending;

/* A rectangle of sums. Each row may be read up to a whole number of vectors. Offsets and strides are in elements. */
typedef struct wn_sums {
    const void *data;
    int64_t pitch, rows, columns;
    int64_t channel; /* of the first column */
    int64_t offset, stride;
    int64_t residual_offset, residual_stride;
} wn_sums;

#define wn_rescale_ending WN_PER_ISA(wn_rescale_ending)
wn_ending wn_rescale_ending(const wn_problem *problem, wn_dtype dtype);

/* Declines an activation in f64, which is left to the op's parts. The bias and the rescaling's inputs must be dense. */
#define wn_product_ending WN_PER_ISA(wn_product_ending)
wn_status wn_product_ending(const wn_problem *problem, wn_dtype held, wn_plan_builder *plan, wn_ending *ending);

/* A step starts with this. */
static inline wn_status wn_check_ending(const wn_ending *ending, const wn_work *work) {
    return !ending->rescales || wn_shifts_are_valid(&ending->rescale, &work->buffers[WN_PRODUCT_RESCALE])
               ? WN_OK
               : WN_ERROR_DATA;
}

#define wn_finish_sums WN_PER_ISA(wn_finish_sums)
void wn_finish_sums(const wn_ending *ending, const wn_work *work, const wn_sums *sums);

#endif
