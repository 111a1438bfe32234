#include "tuner/search/sweep/sweep_list.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A topic has this many problems for each unit of weight, and never fewer than a rule needs. */
#define PROBLEMS_PER_WEIGHT 32
#define FEWEST_PROBLEMS 12

/* The weight, in f32, of an op that is no layer. */
#define OTHER_WEIGHT 0.4

/* By the time that a topic of weight 1 has had this many problems, every topic has had its first; and every topic in
 * f32 its FEWEST_PROBLEMS. The rarer a dtype, the later it has those. */
#define FIRST_LOOK_DUE 3.0
#define FIRST_RULES_DUE 8.0

/* A topic starts with cheap problems, and reaches the largest within GROWING_PROBLEMS. */
#define MOST_OPERATIONS 4e8
#define OPERATIONS_RANGE 1000
#define GROWING_PROBLEMS 24

#define RIVAL_RATIO 4.0

static double share_of(wn_dtype dtype) {
    static const double shares[WN_DTYPE_COUNT] = {[WN_F32] = 1, [WN_I8] = 0.2, [WN_U8] = 0.1, [WN_F16] = 0.05};
    return fmax(shares[dtype], 0.02);
}

static int length_of(const wn_topic *topic) {
    return (int)fmax(FEWEST_PROBLEMS, topic->weight * PROBLEMS_PER_WEIGHT);
}

/* Topics advance in proportion to their weights, but none is left without a start for long. One that is behind catches
 * up all at once, since half of the problems that a rule needs are of no use. */
static double due_of(const wn_topic *topic, int number) {
    const double latest = number == 0 ? FIRST_LOOK_DUE : FIRST_RULES_DUE / cbrt(share_of(topic->dtype));
    return fmin((number + 1) / topic->weight, number < FEWEST_PROBLEMS ? latest : INFINITY);
}

/* Returns how many it wrote. */
static size_t add_topics(const wn_op *op, wn_dtype dtype, wn_topic *topics) {
    size_t count = 0;
    for (const wn_layer *layer = wn_layers; layer < wn_layers + wn_layer_count; layer++) {
        if (strcmp(layer->op, op->name) != 0 || !wn_dtype_in(dtype, layer->dtypes))
            continue;
        if (layer->weight > 0)
            topics[count++] = (wn_topic){op, dtype, false, layer, layer->weight * share_of(dtype)};
        if (layer->streamed_weight > 0)
            topics[count++] = (wn_topic){op, dtype, true, layer, layer->streamed_weight * share_of(dtype)};
    }
    if (!count)
        topics[count++] = (wn_topic){op, dtype, false, NULL, OTHER_WEIGHT * share_of(dtype)};
    return count;
}

static int by_due(const void *first, const void *second) {
    const wn_sweep_item *a = first, *b = second;
    const int order = (a->due > b->due) - (a->due < b->due);
    return order ? order : a->topic != b->topic ? (int)(a->topic - b->topic) : a->number - b->number;
}

wn_status wn_list_sweep(const wn_context *context, wn_pool *pool, wn_sweep_list *list, wn_error *error) {
    wn_topic *topics =
        wn_pool_allocate(pool, (context->op_count + 2 * wn_layer_count) * WN_DTYPE_COUNT, sizeof *topics);
    if (!topics)
        return wn_out_of_memory(error);
    size_t topic_count = 0, item_count = 0;
    for (size_t i = 0; i < context->op_count; i++)
        for (int dtype = 0; dtype < WN_DTYPE_COUNT; dtype++)
            if (wn_dtype_in((wn_dtype)dtype, wn_op_dtypes(context->ops[i])))
                topic_count += add_topics(context->ops[i], (wn_dtype)dtype, topics + topic_count);
    for (size_t i = 0; i < topic_count; i++)
        item_count += (size_t)length_of(&topics[i]);
    *list = (wn_sweep_list){wn_pool_allocate(pool, item_count + 1, sizeof *list->items)};
    if (!list->items)
        return wn_out_of_memory(error);
    for (const wn_topic *topic = topics; topic < topics + topic_count; topic++)
        for (int number = 0; number < length_of(topic); number++)
            list->items[list->count++] = (wn_sweep_item){topic, number, due_of(topic, number)};
    qsort(list->items, list->count, sizeof *list->items, by_due);
    return WN_OK;
}

bool wn_sweep_text(const wn_sweep_item *item, char text[WN_PROBLEM_TEXT_SIZE]) {
    const wn_topic *topic = item->topic;
    wn_draw draw = {topic->op, topic->dtype, topic->streamed, .text = wn_text_over(text, WN_PROBLEM_TEXT_SIZE)};
    wn_print(&draw.text, "%s", topic->op->name);
    const int64_t seed[] = {topic->dtype, topic->streamed, topic->layer ? topic->layer - wn_layers : -1, item->number};
    draw.random.state = wn_hash(wn_hash(WN_HASH_SEED, text, strlen(text)), seed, sizeof seed);

    /* The square puts more of them near the top, where models spend their time. */
    const double below = wn_random_float(&draw.random, 0, 1);
    draw.operations =
        MOST_OPERATIONS * fmin(1, (item->number + 1.0) / GROWING_PROBLEMS) / pow(OPERATIONS_RANGE, below * below);
    if (!topic->layer)
        return wn_draw_grown(&draw);
    topic->layer->draw(&draw);
    return true;
}

bool wn_is_rival(const wn_candidate *candidate) {
    const wn_entry *entry = candidate->choice.entry;
    return !candidate->is_default && candidate->eligible && !entry->variant->reference &&
           entry->family != WN_FAMILY_PLUGIN;
}

bool wn_has_rival(const wn_candidates *candidates) {
    double incumbent = NAN, rival = INFINITY;
    for (const wn_candidate *c = candidates->items; c < candidates->items + candidates->count; c++) {
        if (c->is_default)
            incumbent = c->probe.cycles;
        else if (wn_is_rival(c))
            rival = fmin(rival, c->probe.cycles);
    }
    return rival <= RIVAL_RATIO * incumbent;
}
