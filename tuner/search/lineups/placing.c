#include "tuner/search/lineups/placing.h"

#include <math.h>
#include <string.h>

#include "dispatch/lineup.h"

/* The best way through the plans before some plan. */
typedef struct route {
    double seconds;
    size_t from; /* where its last step starts */
    bool on_gpu;
} route;

typedef struct search {
    const wn_placing *placing;
    route *routes;    /* one for each plan, and one for the end */
    double *spared;   /* for each plan, the downloads that are not needed once the stretch reaches it */
    size_t *uploaded; /* for each value, 1 plus the first plan of the last stretch that took it up */
} search;

static void offer(route *best, route other) {
    if (other.seconds < best->seconds)
        *best = other;
}

static double toll_of(const search *self, size_t first, const wn_flow *flow) {
    const wn_tolls *tolls = &self->placing->tolls;
    if (flow->written) {
        const double toll = flow->partner > flow->plan ? tolls->download * (double)flow->bytes : 0;
        if (flow->partner != WN_HOST)
            self->spared[flow->partner] += toll;
        return toll;
    }
    if ((flow->partner != WN_HOST && flow->partner >= first) || self->uploaded[flow->value] == first + 1)
        return 0;
    self->uploaded[flow->value] = first + 1;
    return tolls->upload * (double)flow->bytes;
}

/* `flow` is the first of that plan's. */
static void try_stretches_from(const search *self, size_t first, const wn_flow *flow) {
    const wn_placing *placing = self->placing;
    memset(self->spared + first, 0, (placing->plan_count - first) * sizeof *self->spared);
    double seconds = self->routes[first].seconds + placing->tolls.submit;
    for (size_t last = first; last < placing->plan_count && isfinite(placing->on_gpu[last]); last++) {
        seconds += placing->on_gpu[last] - self->spared[last];
        for (; flow < placing->flows + placing->flow_count && flow->plan == last; flow++)
            seconds += toll_of(self, first, flow);
        offer(&self->routes[last + 1], (route){seconds, first, true});
    }
}

const char *wn_place_stretches(const wn_placing *placing, wn_pool *pool) {
    enum { LINE_BYTES = 64 };
    const size_t count = placing->plan_count;
    size_t values = 1;
    for (size_t i = 0; i < placing->flow_count; i++)
        values = placing->flows[i].value < values ? values : placing->flows[i].value + 1;
    const search self = {placing, wn_pool_allocate(pool, count + 1, sizeof *self.routes),
                         wn_pool_allocate(pool, count + 1, sizeof *self.spared),
                         wn_pool_allocate(pool, values, sizeof *self.uploaded)};
    char *lines = wn_pool_allocate(pool, count + 1, LINE_BYTES);
    if (!self.routes || !self.spared || !self.uploaded || !lines)
        return NULL;
    for (size_t plan = 1; plan <= count; plan++)
        self.routes[plan] = (route){INFINITY, plan - 1};
    const wn_flow *flow = placing->flows;
    for (size_t plan = 0; plan < count; plan++) {
        offer(&self.routes[plan + 1], (route){self.routes[plan].seconds + placing->on_cpu[plan], plan});
        while (flow < placing->flows + placing->flow_count && flow->plan < plan)
            flow++;
        try_stretches_from(&self, plan, flow);
    }
    wn_text text = wn_text_over(lines, (count + 1) * LINE_BYTES);
    for (size_t end = count; end > 0; end = self.routes[end].from)
        if (self.routes[end].on_gpu)
            wn_print(&text, WN_PLACED_NODES, self.routes[end].from, end - 1);
    return lines;
}
