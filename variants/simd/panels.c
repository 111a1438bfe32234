#include "variants/simd/panels.h"

#include "variants/simd/transpose.h"

enum { WIDTH, GRANULE };

static wn_operand padded(const wn_pack_layout *layout) {
    wn_operand matrices = layout->source;
    matrices.shape.dims[matrices.shape.rank - 1] = wn_round_up(wn_dim(&matrices, -1), layout->params[GRANULE]);
    wn_make_dense(&matrices);
    return matrices;
}

static size_t packed_bytes(const wn_pack_layout *layout) {
    const wn_operand matrices = padded(layout);
    return wn_dense_bytes(&matrices);
}

static int64_t panel_count(const wn_pack_layout *layout) {
    const wn_operand *b = &layout->source;
    return wn_elements(b) / wn_dim(b, -2) / wn_dim(b, -1) * wn_ceil_div(wn_dim(b, -1), layout->params[WIDTH]);
}

static void pack_panel(float *to, int64_t width, const float *from, const wn_operand *b, int64_t columns) {
    const int64_t depth = wn_dim(b, -2), row_step = wn_stride(b, -2), step = wn_stride(b, -1);
    if (columns < width)
        memset(to, 0, (size_t)(depth * width) * sizeof *to);
    if (step == 1) {
        for (int64_t k = 0; k < depth; k++)
            for (int64_t i = 0; i < columns; i += LANES)
                vf32_store_some(to + k * width + i, vf32_load_some(from + k * row_step + i, columns - i), width - i);
    } else if (row_step == 1) {
        wn_transpose(to, width, from, step, depth, columns);
    } else {
        for (int64_t k = 0; k < depth; k++)
            for (int64_t i = 0; i < columns; i++)
                to[k * width + i] = from[k * row_step + i * step];
    }
}

static void pack(const wn_pack_layout *layout, const void *source, void *target, int64_t begin, int64_t end) {
    const wn_operand *b = &layout->source;
    const int64_t width = layout->params[WIDTH], granule = layout->params[GRANULE];
    const int64_t columns = wn_dim(b, -1), panels = wn_ceil_div(columns, width);
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t matrix = unit / panels, first = unit % panels * width, count = wn_min(width, columns - first);
        pack_panel((float *)target + (matrix * wn_round_up(columns, granule) + first) * wn_dim(b, -2),
                   wn_round_up(count, granule),
                   (const float *)source + wn_outer_offset(b, b->shape.rank - 2, matrix) + first * wn_stride(b, -1), b,
                   count);
    }
}

wn_buffer wn_pack_panels(wn_plan_builder *plan, int input, const wn_operand *matrices, int64_t width, int64_t granule,
                         wn_operand *packed) {
    static const wn_packing packing = {"panels", packed_bytes, panel_count, pack};
    const wn_pack_layout layout = {*matrices, {[WIDTH] = width, [GRANULE] = granule}};
    *packed = padded(&layout);
    packed->shape.rank -= 2;
    return wn_pack(plan, input, &packing, &layout);
}
