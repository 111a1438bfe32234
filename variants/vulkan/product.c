#include "variants/vulkan/product.h"

#include <math.h>

extern const wn_shader wn_shader_product_direct, wn_shader_product_tiled, wn_shader_product_split,
    wn_shader_product_coopmat, wn_shader_product_coopmat_integers;

const wn_knob wn_direct_knobs[4] = {{"rows", WN_VALUES(1, 2, 4, 8)},
                                    {"vectors", WN_VALUES(1, 2, 4, 8)},
                                    {"strip", WN_VALUES(0, 1)},
                                    {"workgroup", WN_VALUES(16, 64, 128)}};
const wn_knob wn_tiled_knobs[3] = {
    {"rows", WN_VALUES(32, 64, 128)}, {"columns", WN_VALUES(32, 64, 128)}, {"each", WN_VALUES(4, 8)}};
const wn_knob wn_split_knobs[2] = {WN_THREADS_KNOB, {"lanes", WN_VALUES(4, 16, 64)}};
const wn_knob wn_coopmat_knobs[3] = {
    {"rows", WN_VALUES(32, 64, 128)}, {"columns", WN_VALUES(32, 64, 128)}, {"subgroups", WN_VALUES(4, 8)}};

/* Regions */

static wn_plan_region with_last_dims(wn_plan_region region, int replaced, const int64_t *dims, const int64_t *strides) {
    wn_operand *layout = &region.layout;
    if (!wn_is_present(layout))
        return region;
    const int first = layout->shape.rank - replaced;
    layout->shape.rank = first + 4;
    memcpy(layout->shape.dims + first, dims, 4 * sizeof *dims);
    memcpy(layout->strides + first, strides, 4 * sizeof *strides);
    return region;
}

wn_plan_region wn_as_image(wn_plan_region matrices) {
    const wn_operand *m = &matrices.layout;
    if (!wn_is_present(m))
        return matrices;
    return with_last_dims(matrices, 2, (const int64_t[]){1, 1, wn_dim(m, -2), wn_dim(m, -1)},
                          (const int64_t[]){0, 0, wn_stride(m, -2), wn_stride(m, -1)});
}

wn_plan_region wn_as_weights(wn_plan_region matrices) {
    const wn_operand *m = &matrices.layout;
    return with_last_dims(matrices, 2, (const int64_t[]){wn_dim(m, -1), 1, 1, wn_dim(m, -2)},
                          (const int64_t[]){wn_stride(m, -1), 0, 0, wn_stride(m, -2)});
}

static void split_off_groups(wn_operand *layout, int axis, int64_t groups) {
    if (!wn_is_present(layout))
        return;
    layout->shape.dims[axis] /= groups;
    layout->shape.dims[4] = groups;
    layout->strides[4] = layout->shape.dims[axis] * layout->strides[axis];
    layout->shape.rank = 5;
    *layout = wn_permuted(layout, (const int[]){4, 0, 1, 2, 3});
}

wn_product wn_grouped(wn_scene scene, int64_t groups) {
    split_off_groups(&scene.x.layout, 3, groups);
    split_off_groups(&scene.weights.layout, 0, groups);
    split_off_groups(&scene.residual.layout, 3, groups);
    split_off_groups(&scene.y.layout, 3, groups);
    return (wn_product){scene, .bias_step = wn_dim(&scene.y.layout, -1)};
}

/* Packing: [batch][height][width][channels][outputs, padded to a quad] */

static wn_operand packed_layout(const wn_operand *weights, int64_t *elements) {
    wn_operand packed = *weights;
    const int outputs = weights->shape.rank - 4;
    packed.strides[outputs] = 1;
    *elements = wn_round_up(wn_dim(weights, outputs), 4);
    for (int axis = weights->shape.rank; axis-- > 0;) {
        if (axis == outputs)
            continue;
        const bool repeats = weights->strides[axis] == 0;
        packed.strides[axis] = repeats ? 0 : *elements;
        *elements *= repeats ? 1 : wn_dim(weights, axis);
    }
    return packed;
}

static size_t column_bytes(const wn_pack_layout *layout) {
    int64_t elements;
    packed_layout(&layout->source, &elements);
    return (size_t)elements * wn_dtype_size(layout->source.dtype);
}

static int64_t one_unit(const wn_pack_layout *layout) {
    (void)layout;
    return 1;
}

static void pack_columns(const wn_pack_layout *layout, const void *source, void *target, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    int64_t elements;
    const wn_operand packed = packed_layout(&layout->source, &elements);
    memset(target, 0, column_bytes(layout));
    wn_copy_elements(&layout->source, source, &packed, target, 0, wn_elements(&packed));
}

static const wn_packing by_columns = {"vulkan.columns", column_bytes, one_unit, pack_columns};

void wn_pack_columns(const wn_problem *problem, wn_plan_builder *plan, wn_product *product) {
    wn_plan_region *weights = &product->scene.weights;
    if (!problem->inputs[WN_WEIGHTS].constant || wn_slot_of(*weights, -4).quads)
        return;
    int64_t elements;
    *weights = (wn_plan_region){packed_layout(&weights->layout, &elements),
                                wn_pack(plan, WN_WEIGHTS, &by_columns, &(wn_pack_layout){weights->layout})};
    product->padded = true;
}

/* Launches */

typedef struct setting {
    wn_launch launch;
    struct product_arguments given;
    int64_t batch, rows, columns, taps, quads; /* the last are those of one tap */
    double row_operations;                     /* to find a row's channels under a tap */
} setting;

/* Pixels that lie evenly are the rows of a plain matrix. */
static bool flatten(const wn_scene *scene, struct window_part *window) {
    const wn_window_axis *down = &scene->window.y, *across = &scene->window.x;
    bool flat = down->taps * across->taps * down->stride * across->stride == 1 && down->pad == 0 && across->pad == 0 &&
                down->in == down->out && across->in == across->out;
    const wn_operand *operands[] = {&scene->x.layout, NULL, &scene->y.layout, &scene->residual.layout};
    int64_t steps[4] = {0};
    for (int i = 0; flat && i < 4; i++)
        if (operands[i] && wn_is_present(operands[i]))
            flat = wn_merged_stride(operands[i], operands[i]->shape.rank - 4, operands[i]->shape.rank - 1, &steps[i]);
    for (int i = 0; flat && i < 4; i++)
        window->across[i] = (int32_t)steps[i];
    return flat;
}

static setting setting_of(const wn_product *product, const wn_shader *shader, int threads) {
    const wn_scene *scene = &product->scene;
    const wn_operand *x = &scene->x.layout, *y = &scene->y.layout;
    setting self = {{shader, threads},
                    .rows = wn_dim(y, -4) * wn_dim(y, -3) * wn_dim(y, -2),
                    wn_dim(y, -1),
                    scene->window.y.taps * scene->window.x.taps,
                    wn_ceil_div(wn_dim(x, -1), 4)};
    self.batch = wn_elements(y) / self.rows / self.columns;
    struct product_arguments *given = &self.given;
    wn_set_scene(scene, 1, &self.launch, &given->window);
    wn_slot *slots = self.launch.slots;
    slots[2].quads |= product->padded;
    slots[2].span.high = product->padded ? wn_round_up(slots[2].span.high, 4) : slots[2].span.high;
    slots[3].quads &= self.columns % 4 == 0;
    const bool windowed = !flatten(scene, &given->window);
    self.row_operations = windowed ? 12 : 0;
    self.launch.constants[OWN_CONSTANT] = windowed;
    self.launch.constants[RANK_CONSTANT] = wn_set_walk(
        &given->walk, (const wn_operand *[]){x, &scene->weights.layout, y, &scene->residual.layout}, y->shape.rank - 4);
    given->window.channels = (int32_t)wn_dim(x, -1);
    given->ending = wn_ending_of(scene);
    given->rows = (int32_t)self.rows;
    given->columns = (int32_t)self.columns;
    given->bias_batch_step = (int32_t)product->bias_step;
    return self;
}

static wn_status launch(wn_plan_builder *plan, const wn_product *product, setting *self, wn_toil toil, double outputs) {
    if (!wn_window_fits(&product->scene.window))
        return wn_decline(plan, WN_WINDOW_TOO_WIDE);
    const wn_toil ending = wn_ending_toil(&product->scene, outputs);
    toil.operations += ending.operations + outputs / 4 * 3 * self->row_operations;
    toil.loads += ending.loads;
    WN_ARGUMENTS(self->launch, self->given);
    return wn_launch_with(plan, &self->launch, toil);
}

/* Half of it would have nothing to do. */
static bool is_oversized(int64_t tile, int64_t least, int64_t size) {
    return tile > least && tile >= 2 * size;
}

#define OVERSIZED "has a larger tile than the problem"

/* Sums that a thread's registers hold, in vectors. */
#define MOST_SUMS 16

wn_status wn_multiply_direct(wn_plan_builder *plan, const wn_product *product, const int *knobs) {
    const int64_t rows = knobs[0], vectors = knobs[1], strip = knobs[2], threads = knobs[3];
    setting self = setting_of(product, &wn_shader_product_direct, (int)threads);
    if (rows * vectors > MOST_SUMS)
        return wn_decline(plan, "has more sums than registers");
    if (is_oversized(rows, 1, self.rows) || is_oversized(4 * vectors, 4, self.columns) ||
        (strip && is_oversized(rows * threads, 1, self.rows)))
        return wn_decline(plan, OVERSIZED);
    if (threads < wn_gpu_of(plan)->subgroup)
        return wn_decline(plan, "would leave part of each subgroup idle");
    const int64_t strips = self.batch * wn_ceil_div(self.columns, 4 * vectors),
                  items = strips * wn_ceil_div(self.rows, rows);
    self.launch.groups = strip ? strips * wn_ceil_div(self.rows, rows * threads) : wn_ceil_div(items, threads);
    self.given.window.items = (int32_t)items;
    memcpy(&self.launch.constants[OWN_CONSTANT + 1], knobs, 3 * sizeof *knobs);
    const double steps = (double)(self.taps * self.quads), sums = 4.0 * (double)(rows * vectors);
    /* Rows that each thread has to itself are not coalesced. */
    const double scatter = strip && wn_gpu_of(plan)->kind != WN_GPU_SOFTWARE ? 2 : 1;
    const double left = 4 * steps * (double)rows * scatter, right = 16 * steps * (double)vectors;
    const wn_toil toil = {4 * steps * sums + (double)(self.taps * rows) * self.row_operations,
                          strip ? left : left + right, strip ? right : 0, .loops = steps + (double)self.taps};
    return launch(plan, product, &self, toil, sums);
}

static wn_status launch_tiles(wn_plan_builder *plan, const wn_product *product, setting *self, const int *knobs,
                              int64_t quads, wn_toil per_block) {
    const int64_t rows = knobs[0], columns = knobs[1], threads = self->launch.threads;
    if (is_oversized(rows, 32, self->rows) || is_oversized(columns, 32, self->columns))
        return wn_decline(plan, OVERSIZED);
    if (threads % (columns / 4) != 0 || threads % quads != 0 || wn_min(rows, columns) * quads % threads != 0)
        return wn_decline(plan, "has threads that do not divide its tiles");
    self->launch.groups = self->batch * wn_ceil_div(self->rows, rows) * wn_ceil_div(self->columns, columns);
    memcpy(&self->launch.constants[OWN_CONSTANT + 1], knobs, 2 * sizeof *knobs);
    const double blocks = (double)wn_ceil_div(self->taps * self->quads, quads);
    const double fetched = (double)(4 * quads * (rows + columns)) / (double)threads;
    const wn_toil toil = {blocks * (per_block.operations + fetched / 4 * (10 + self->row_operations)),
                          (blocks + 1) * fetched,
                          .shared_loads = blocks * (per_block.shared_loads + fetched),
                          2 * blocks + per_block.barriers,
                          blocks * per_block.loops + 1,
                          per_block.shared_bytes};
    return launch(plan, product, self, toil, (double)(rows * columns) / (double)threads);
}

wn_status wn_multiply_tiled(wn_plan_builder *plan, const wn_product *product, const int *knobs) {
    const int rows = knobs[0], columns = knobs[1], each = knobs[2], threads = rows * columns / (each * each);
    if (threads < 32 || threads > 256)
        return wn_decline(plan, "needs a workgroup of 32 to 256 threads");
    setting self = setting_of(product, &wn_shader_product_tiled, threads);
    self.launch.constants[OWN_CONSTANT + 3] = each;
    return launch_tiles(plan, product, &self, knobs, 4,
                        (wn_toil){16.0 * each * each, .shared_loads = 32.0 * each, .loops = 1,
                                  .shared_bytes = INT64_C(80) * rows + INT64_C(64) * columns});
}

/* The most sums of one thread. */
#define MOST_MATRIX_SUMS 128

/* A factor below f16's normal range loses its precision, which shows where it is one of few. */
#define LEAST_ROUNDED_DEPTH 16

wn_status wn_multiply_coopmat(wn_plan_builder *plan, const wn_product *product, const int *knobs) {
    const wn_gpu_info *gpu = wn_gpu_of(plan);
    const bool integers = product->scene.x.layout.dtype == WN_I8;
    const wn_matrix_shape shape = integers ? gpu->byte_matrix : gpu->half_matrix;
    const int64_t rows = knobs[0], columns = knobs[1], subgroups = knobs[2], threads = subgroups * gpu->subgroup;
    const wn_shader *shader = integers ? &wn_shader_product_coopmat_integers : &wn_shader_product_coopmat;
    if (!shader->packed)
        return wn_decline(plan, "was left out of this build, whose glslc is too old for cooperative matrices");
    if (!shape.rows)
        return wn_decline(plan, "needs cooperative matrices");
    if (rows % (subgroups / 2 * shape.rows) != 0 || rows * columns > MOST_MATRIX_SUMS * threads)
        return wn_decline(plan, "has a tile that does not suit its subgroups");
    setting self = setting_of(product, shader, (int)threads);
    if (product->scene.x.layout.dtype == WN_F32 && 4 * self.taps * self.quads < LEAST_ROUNDED_DEPTH)
        return wn_decline(plan, "needs a longer sum to round its factors to f16");
    memcpy(&self.launch.constants[OWN_CONSTANT + 3], (int32_t[]){shape.rows, shape.columns, shape.depth, gpu->subgroup},
           4 * sizeof(int32_t));
    const int64_t bytes = integers ? 1 : 2, matrix = (int64_t)shape.rows * shape.columns;
    const double products = 32.0 * (double)(rows * columns) / (double)threads;
    const double own_factors = 32.0 * (2.0 * (double)rows / (double)subgroups + (double)columns / 2) / gpu->subgroup;
    const bool software = gpu->kind == WN_GPU_SOFTWARE;
    const wn_toil per_block = {software ? 8 * products : products / 8, .shared_loads = own_factors / (software ? 1 : 4),
                               2.0 * (double)(rows * columns) / (double)(subgroups * matrix), software ? products : 1,
                               rows * (32 * bytes + 16) + 32 * (columns * bytes + 16) + 4 * subgroups * matrix};
    return launch_tiles(plan, product, &self, knobs, 8, per_block);
}

/* With more, threads have enough to do without sharing a sum. */
#define MOST_SPLIT_ROWS 8

wn_status wn_multiply_split(wn_plan_builder *plan, const wn_product *product, const int *knobs) {
    setting self = setting_of(product, NULL, 0);
    if (self.rows > MOST_SPLIT_ROWS)
        return wn_decline(plan, "needs at most 8 rows");
    if (!wn_window_fits(&product->scene.window))
        return wn_decline(plan, WN_WINDOW_TOO_WIDE);
    const wn_team_work work = {{&wn_shader_product_split},
                               self.batch * self.rows * wn_ceil_div(self.columns, 4),
                               self.taps * self.quads,
                               true,
                               {26 + self.row_operations, 20, .loops = 1},
                               1};
    self.given.window.items = (int32_t)work.items;
    WN_ARGUMENTS(self.launch, self.given);
    return wn_launch_teams(plan, &self.launch, wn_teams_of(knobs), &work);
}
