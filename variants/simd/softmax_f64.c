/* Softmax in f64. A unit is a line, which is gathered into scratch, so the axis and the strides do not matter. */
#define VEC_F64
#include "ops/axes.h"
#include "variants/simd/typed/exponentials.h"

/* Powers are summed in runs of this many vectors, and then the runs, which keeps the rounding of a long line small. */
#define RUN 32

/* The maximum need not mind NaN: one gives a NaN in the sum, and so in every result. */
static double gather_line(const double *from, int64_t step, int64_t length, double *line) {
    double largest = -INFINITY;
    for (int64_t i = 0; i < wn_round_up(length, VEC_LANES); i++) {
        line[i] = i < length ? from[i * step] : -INFINITY;
        largest = line[i] > largest ? line[i] : largest;
    }
    return largest;
}

static double exponentiate(vec *line, int64_t count, double largest) {
    vec total = VEC(0), run = total;
    for (int64_t i = 0; i < count; i++) {
        line[i] = vec_exp(line[i] - largest);
        run += line[i];
        if ((i + 1) % RUN == 0 || i + 1 == count) {
            total += run;
            run = VEC(0);
        }
    }
    double sum = 0;
    WN_FOR_UNROLLED (lane, VEC_LANES)
        sum += total[lane];
    return sum;
}

static wn_status run_lines(const wn_work *work, int64_t begin, int64_t end) {
    const wn_lines *p = work->params;
    const int64_t length = wn_dim(&p->along, 0);
    double *line = work->scratch;
    for (int64_t unit = begin; unit < end; unit++) {
        const double *from = (const double *)work->buffers[0] + wn_offset_of(&p->across, unit);
        double *to = (double *)work->buffers[1] + wn_offset_of(&p->output_across, unit);
        const double largest = gather_line(from, p->along.strides[0], length, line);
        const double scale = 1 / exponentiate(work->scratch, wn_ceil_div(length, VEC_LANES), largest);
        for (int64_t i = 0; i < length; i++)
            to[i * p->output_along.strides[0]] = line[i] * scale;
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    const wn_lines lines = wn_lines_of(problem);
    const int64_t count = wn_elements(&lines.across), vectors = wn_ceil_div(wn_dim(&lines.along, 0), VEC_LANES);
    return wn_add_step(plan, &(wn_step){.run = run_lines,
                                        .units = count,
                                        WN_PARAMS(lines),
                                        .buffers = {wn_input(plan, 0), wn_output(plan, 0)},
                                        .thread_scratch = (size_t)vectors * sizeof(vec),
                                        .cycles = (double)(count * (40 + vectors * (20 + 3 * VEC_LANES)))});
}

SIMD_TYPED_VARIANT(softmax_f64, "softmax", WN_DTYPE_BIT(WN_F64), .prepare = prepare);
