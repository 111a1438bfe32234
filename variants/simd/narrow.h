/* The tiles of products with few columns, in which a vector holds `interleave` k, 2 or 4, of each of its columns. One
 * panel has all the columns. */
#ifndef WN_VARIANTS_SIMD_NARROW_H
#define WN_VARIANTS_SIMD_NARROW_H

#include "variants/simd/tiles.h"

static inline bool wn_is_narrow(int64_t columns, int64_t interleave) {
    return columns * interleave <= WN_MAX_VECTORS * LANES;
}

/* As wn_pack_panels, for K in segments of `depth`. */
#define wn_pack_narrow WN_PER_ISA(wn_pack_narrow)
wn_buffer wn_pack_narrow(wn_plan_builder *plan, int input, const wn_operand *matrices, int64_t interleave,
                         int64_t depth, wn_operand *packed);

/* Multiplies whole segments. It reads pointers for whole tiles, so more that are valid must follow the last segment's.
 */
#define wn_multiply_narrow WN_PER_ISA(wn_multiply_narrow)
void wn_multiply_narrow(wn_tiles *tiles, int64_t interleave, int64_t rows);

/* As wn_tile_cycles. */
#define wn_narrow_cycles WN_PER_ISA(wn_narrow_cycles)
double wn_narrow_cycles(int64_t rows, int64_t columns, int64_t segments, int64_t depth, int64_t interleave);

#endif
