/* Attention for one query or a few, as in decoding. Vectors run along the rows of k and v, which are read once. */
#include "variants/simd/attention.h"
#include "variants/simd/fold.h"

/* A block of converted keys and values stays in the first cache while the queries take turns. */
#define KEYS INT64_C(32)
#define QUERIES 8
#define AT_ONCE 4

typedef struct rows {
    wn_attention attention;
    int64_t q, sums, k, v; /* offsets in scratch */
} rows;

/* Its rows are padded with zeros to whole vectors. All lanes of `largest` are equal; those of `total` add up. */
typedef struct query {
    vf32 largest, total;
    float *q, *sums;
} query;

/* Writes up to AT_ONCE - 1 scores too many. */
static void score_keys(const float *q, int64_t depth, const float *k, int64_t stride, int64_t count, float *scores) {
    for (int64_t first = 0; first < count; first += AT_ONCE) {
        const float *keys[AT_ONCE];
        vf32 sum[AT_ONCE] = {0};
        WN_FOR_UNROLLED (r, AT_ONCE)
            keys[r] = k + wn_min(first + r, count - 1) * stride;
        int64_t i = 0;
        for (; i + LANES <= depth; i += LANES)
            WN_FOR_UNROLLED (r, AT_ONCE)
                sum[r] = vf32_fma(vf32_load(q + i), vf32_load(keys[r] + i), sum[r]);
        WN_FOR_UNROLLED (r, AT_ONCE) {
            if (i < depth)
                sum[r] = vf32_fma(vf32_load(q + i), vf32_load_first(keys[r] + i, depth - i), sum[r]);
            scores[first + r] = vf32_fold(vf32_add, sum[r])[0];
        }
    }
}

/* `last` is how many floats of the last vector may be read. */
WN_INLINE void add_strip(int vectors, int64_t last, const float *weights, int64_t count, const float *v, int64_t stride,
                         vf32 fade, float *sums) {
    vf32 sum[AT_ONCE] = {0};
    for (int64_t key = 0; key < count; key++)
        WN_FOR_UNROLLED (i, vectors)
            sum[i] = vf32_fma(vf32_splat(weights[key]), vf32_load_some(v + key * stride + i * LANES, last), sum[i]);
    WN_FOR_UNROLLED (i, vectors)
        vf32_store(sums + i * LANES, vf32_fma(vf32_load(sums + i * LANES), fade, sum[i]));
}

static void add_values(const float *weights, int64_t count, const float *v, int64_t stride, int64_t size, vf32 fade,
                       float *sums) {
    int64_t i = 0;
    for (; i + AT_ONCE * LANES <= size; i += AT_ONCE * LANES)
        add_strip(AT_ONCE, LANES, weights, count, v + i, stride, fade, sums + i);
    for (; i < size; i += LANES)
        add_strip(1, size - i, weights, count, v + i, stride, fade, sums + i);
}

/* Turns scores into weights, and gives the factor by which the earlier ones fade. The mask may be NULL. */
static vf32 weigh(const wn_attention *a, float *scores, const float *mask, int64_t count, query *at) {
    vf32 largest = at->largest;
    for (int64_t i = 0; i < count; i += LANES) {
        vf32 score = vf32_load_some(scores + i, count - i);
        if (a->softcap > 0)
            score = wn_capped(score, a->softcap);
        if (mask)
            score = wn_masked(a, score, vf32_load_some(mask + i, count - i));
        score = vf32_keep_first(score, count - i, -INFINITY);
        vf32_store(scores + i, score);
        largest = vf32_at_least(largest, score);
    }
    largest = vf32_fold(vf32_at_least, largest);
    const vf32 shift = wn_score_shift(largest), fade = vf32_exp_of_negative(at->largest - shift);
    vf32 sum = vf32_splat(0);
    for (int64_t i = 0; i < count; i += LANES) {
        const vf32 weight = vf32_exp_of_negative(vf32_load(scores + i) - shift);
        vf32_store(scores + i, weight);
        sum += weight;
    }
    at->largest = largest;
    at->total = vf32_fma(at->total, fade, sum);
    return fade;
}

static void attend(const rows *p, const wn_query_run *run, wn_range block, query *queries, float *scratch) {
    const wn_attention *a = &p->attention;
    const wn_cache_block k = wn_fetch_block(run, WN_ATTENTION_K, block, scratch + p->k);
    const wn_cache_block v = wn_fetch_block(run, WN_ATTENTION_V, block, scratch + p->v);
    const bool masks = wn_is_present(&a->operands[WN_ATTENTION_MASK]);
    for (int64_t i = 0; i < run->count; i++) {
        const wn_range keys = wn_common_keys(block, wn_query_keys(run, i, 1));
        const int64_t count = keys.end - keys.first;
        if (count <= 0)
            continue;
        float scores[KEYS], mask[KEYS];
        score_keys(queries[i].q, a->depth, wn_block_key(&k, keys.first), k.stride, count, scores);
        if (masks)
            wn_stage_mask(run, i, keys, mask);
        const vf32 fade = weigh(a, scores, masks ? mask : NULL, count, &queries[i]);
        add_values(scores, count, wn_block_key(&v, keys.first), v.stride, a->value_depth, fade, queries[i].sums);
    }
}

static void run_unit(const rows *p, const wn_query_run *run, float *scratch) {
    const wn_attention *a = &p->attention;
    const int64_t q_size = wn_round_up(a->depth, LANES), sums_size = wn_round_up(a->value_depth, LANES);
    query queries[QUERIES];
    for (int64_t i = 0; i < run->count; i++) {
        float *q = scratch + p->q + i * q_size, *sums = scratch + p->sums + i * sums_size;
        wn_stage_row(wn_query_row(run, WN_ATTENTION_Q, i), q, a->depth);
        for (int64_t d = 0; d < q_size; d += LANES)
            vf32_store(q + d, vf32_load_some(q + d, a->depth - d) * a->scale);
        memset(sums, 0, (size_t)sums_size * sizeof *sums);
        queries[i] = (query){vf32_splat(-INFINITY), vf32_splat(0), q, sums};
    }
    const wn_range keys = wn_query_keys(run, 0, run->count);
    for (int64_t first = keys.first; first < keys.end; first += KEYS)
        attend(p, run, (wn_range){first, wn_min(first + KEYS, keys.end)}, queries, scratch);
    for (int64_t i = 0; i < run->count; i++) {
        float *sums = queries[i].sums;
        const vf32 factor = wn_mean_factor(a, vf32_fold(vf32_add, queries[i].total));
        for (int64_t d = 0; d < sums_size; d += LANES)
            vf32_store(sums + d, vf32_load(sums + d) * factor);
        wn_unstage_row(sums, wn_query_row(run, WN_ATTENTION_RESULT, i), a->value_depth);
    }
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    const rows *p = work->params;
    for (int64_t unit = begin; unit < end; unit++) {
        wn_query_run queries;
        if (!wn_find_query_run(&p->attention, work, QUERIES, unit, &queries))
            return WN_ERROR_DATA;
        run_unit(p, &queries, work->scratch);
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {
    (void)knobs;
    rows p = {wn_attention_of(problem)};
    const wn_attention *a = &p.attention;
    int64_t used = 0;
    p.q = wn_take_floats(&used, QUERIES * wn_round_up(a->depth, LANES));
    p.sums = wn_take_floats(&used, QUERIES * wn_round_up(a->value_depth, LANES));
    p.k = wn_take_floats(&used, KEYS * a->depth);
    p.v = wn_take_floats(&used, KEYS * a->value_depth);
    const int64_t units = wn_query_runs(a, QUERIES);
    const double keys = wn_typical_keys(a),
                 per_key = 7 + 0.8 * (wn_vector_count(a->depth) + wn_vector_count(a->value_depth));
    wn_step step = {.run = run,
                    .units = units,
                    WN_PARAMS(p),
                    .thread_scratch = (size_t)used * sizeof(float),
                    .cycles = (double)wn_query_runs(a, 1) * (250 + keys * per_key) +
                              (double)units * keys * wn_fetch_cycles(a)};
    wn_pass_operands(problem, plan, &step);
    return wn_add_step(plan, &step);
}

SIMD_TYPED_VARIANT(attention_rows, "attention", WN_DTYPES_STAGED, .prepare = prepare);
