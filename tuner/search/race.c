#include "tuner/search/race.h"

#include <math.h>

/* A challenger must be this much faster: a smaller gain does not survive the next change of cache state. */
#define MIN_SPEEDUP 1.01

/* A gain that must not be lost to bad luck. While the samples leave room for it, the question stays open. */
#define CLEAR_SPEEDUP 1.04

/* A confirmation that points to a clear gain may take this many times its time to show it. */
#define OVERTIME 4

/* Where the device's own speed moves this much from one round to the next, it may have moved within either. */
#define PACE_STEP 1.1

#define INTERRUPTED_RATIO 1.05

enum { MIN_ROUNDS = 3, MAX_ROUNDS = 32, MAX_PACES = MAX_ROUNDS + 2 * WN_MAX_SAMPLES };

const char *wn_ruling_name(wn_ruling ruling) {
    static const char *const names[] = {"default_fastest",  "tie",         "confirmed",
                                        "default_rejected", "family_only", "kept"};
    return names[ruling];
}

typedef struct track {
    const wn_race_terms *terms;
    double spent; /* in the current stage */
    double paces[MAX_PACES];
    size_t pace_count;
} track;

static bool pace_stepped(track *on, double pace) {
    if (!(pace > 0) || on->pace_count == MAX_PACES)
        return false;
    const double before = on->pace_count ? on->paces[on->pace_count - 1] : pace;
    on->paces[on->pace_count++] = pace;
    return pace > before * PACE_STEP || before > pace * PACE_STEP;
}

static void shuffle(wn_random *random, size_t *places, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const size_t other = (size_t)wn_random_int(random, 0, (int64_t)i);
        places[i] = places[other];
        places[other] = i;
    }
}

/* Adds one sample to samples[i] for each runner ids[i], taken in the order of the indices in `places`. */
static bool run_round(track *on, const size_t *ids, wn_samples *const *samples, const size_t *places, size_t count) {
    size_t order[WN_MAX_RUNNERS] = {0};
    for (size_t i = 0; i < count; i++)
        order[i] = ids[places[i]];
    wn_lap lap = {0};
    if (!on->terms->lap(on->terms->user, order, count, &lap))
        return false;
    const bool stepped = pace_stepped(on, lap.pace);
    for (size_t i = 0; i < count; i++)
        wn_samples_add(samples[places[i]], (wn_reading){lap.readings[i].seconds, lap.readings[i].disturbed || stepped});
    on->spent += lap.seconds;
    return true;
}

/* The runners that are still in the race, the leader first. */
typedef struct field {
    size_t count;
    size_t ids[WN_MAX_RUNNERS];
    wn_samples *samples[WN_MAX_RUNNERS];
} field;

/* Times count relative to the middle of their round, so that a machine which drifts favours nobody. The score is the
 * mean of a runner's better half, in which an interrupted sample counts as only somewhat slow. */
static double score_of(const wn_samples *samples, const double *middles) {
    double relative[WN_MAX_SAMPLES] = {0};
    const bool dropping = wn_summarise(samples).dropped > 0;
    int count = 0;
    for (int r = 0; r < samples->count; r++)
        if (!dropping || !samples->disturbed[r])
            relative[count++] = samples->seconds[r] / middles[r];
    wn_sort_values(relative, (size_t)count);
    const int half = (count + 1) / 2;
    double sum = 0;
    for (int r = 0; r < half; r++)
        sum += fmin(relative[r], relative[half / 4] * INTERRUPTED_RATIO);
    return sum / half;
}

static void sort_field(field *live, int rounds) {
    double middles[WN_MAX_SAMPLES] = {0}, scores[WN_MAX_RUNNERS] = {0};
    for (int r = 0; r < rounds; r++) {
        for (size_t i = 0; i < live->count; i++)
            scores[i] = live->samples[i]->seconds[r];
        wn_sort_values(scores, live->count);
        middles[r] = scores[(live->count - 1) / 2];
    }
    for (size_t i = 0; i < live->count; i++) {
        const size_t id = live->ids[i];
        wn_samples *samples = live->samples[i];
        const double score = score_of(samples, middles);
        size_t place = i;
        for (; place > 0 && scores[place - 1] > score; place--) {
            scores[place] = scores[place - 1];
            live->ids[place] = live->ids[place - 1];
            live->samples[place] = live->samples[place - 1];
        }
        scores[place] = score;
        live->ids[place] = id;
        live->samples[place] = samples;
    }
}

/* Either even its best sample is well behind the leader's typical one, by a slack that halves with each undisturbed
 * round; or the paired interval puts it behind. */
static bool is_clear_loser(const wn_samples *samples, const wn_samples *leader) {
    int clean = 0;
    for (int r = 0; r < samples->count; r++)
        clean += !samples->disturbed[r] && !leader->disturbed[r];
    const int rounds = (int)wn_max(clean, samples->count / 2);
    const double slack = rounds < 2 ? 4 : fmax(ldexp(1, -rounds), CLEAR_SPEEDUP - 1), best = wn_summarise(samples).min;
    /* A hypervisor's interruptions go unmarked, and the shorter a sample, the more they do to it. */
    const int fewest = best > 20e-3 ? 1 : best > 1e-3 ? 2 : 3;
    return (samples->count >= fewest && best > wn_summarise(leader).median * (1 + slack)) ||
           wn_paired_ratio(samples, leader).low > 1;
}

static void drop_clear_losers(field *live) {
    size_t kept = 1;
    for (size_t i = 1; i < live->count; i++) {
        if (is_clear_loser(live->samples[i], live->samples[0]))
            continue;
        live->ids[kept] = live->ids[i];
        live->samples[kept++] = live->samples[i];
    }
    live->count = kept;
}

/* The leader and the runner-up, who is the leader again if all others were clear losers. */
static bool find_fastest(track *on, wn_runner *runners, size_t count, size_t front[2]) {
    field live = {0};
    for (size_t i = 0; i < count; i++) {
        runners[i].samples.count = 0;
        if (runners[i].eligible) {
            live.ids[live.count] = i;
            live.samples[live.count++] = &runners[i].samples;
        }
    }
    bool hurried = false;
    for (int rounds = 1; live.count && rounds <= MAX_ROUNDS; rounds++) {
        /* A leader that is left alone runs on until its time has an interval. */
        if (live.count == 1 && wn_summarise(live.samples[0]).count >= (hurried ? MIN_ROUNDS : WN_FEWEST_FOR_INTERVAL))
            break;
        size_t places[WN_MAX_RUNNERS] = {0};
        shuffle(on->terms->random, places, live.count);
        if (!run_round(on, live.ids, live.samples, places, live.count))
            return false;
        sort_field(&live, rounds);
        drop_clear_losers(&live);
        /* Once time is short, what is left of it goes to those in front. */
        hurried = rounds >= MIN_ROUNDS && on->spent > on->terms->race_seconds;
        if (hurried && live.count <= 2)
            break;
        if (hurried)
            live.count = live.count * 3 / 4;
    }
    front[0] = live.ids[0];
    front[1] = live.ids[live.count > 1];
    return live.count > 0;
}

/* A gain ends the looking only where it is large beside the noise, so that the early looks add almost no risk. */
static bool is_settled(wn_ratio speedup) {
    const bool plain = speedup.low > MIN_SPEEDUP && 3 * (speedup.low - 1) > speedup.median - 1;
    return plain || speedup.high < MIN_SPEEDUP || (speedup.median < 1 && speedup.high < CLEAR_SPEEDUP);
}

/* The race's own samples cannot decide: the best of many looks good by luck alone. Each look at the fresh ones is one
 * more chance for noise to pass, so their number doubles from one to the next. */
static bool confirm(track *on, size_t holder, size_t challenger, wn_race_result *result) {
    const size_t ids[] = {holder, challenger};
    wn_samples *const samples[] = {&result->default_fresh, &result->challenger_fresh};
    samples[0]->count = samples[1]->count = 0;
    on->spent = 0;
    result->challenger = challenger;
    size_t first = 0; /* at random in one round, and the other in the next */
    for (int look = WN_FEWEST_FOR_INTERVAL; samples[0]->count < WN_MAX_SAMPLES;) {
        first = samples[0]->count % 2 ? 1 - first : (size_t)wn_random_int(on->terms->random, 0, 1);
        if (!run_round(on, ids, samples, (const size_t[]){first, 1 - first}, 2))
            return false;
        result->speedup = wn_paired_ratio(samples[0], samples[1]);
        const int pairs = result->speedup.pairs;
        const bool promising = result->speedup.median > (1 + CLEAR_SPEEDUP) / 2 && !is_settled(result->speedup);
        if (pairs >= WN_FEWEST_FOR_INTERVAL && on->spent > on->terms->confirm_seconds * (promising ? OVERTIME : 1))
            break;
        if (pairs >= look && is_settled(result->speedup))
            break;
        while (look <= pairs)
            look *= 2;
    }
    return true;
}

static bool is_faster(wn_ratio speedup) {
    return speedup.low > 1 && speedup.median >= MIN_SPEEDUP;
}

/* One who holds the title and leads still meets the runner-up, if the race left room for that one to be clearly faster.
 */
static size_t challenger_of(const wn_runner *runners, size_t holder, const size_t front[2]) {
    if (front[0] != holder)
        return front[0];
    const wn_ratio speedup = wn_paired_ratio(&runners[holder].samples, &runners[front[1]].samples);
    return speedup.high > CLEAR_SPEEDUP ? front[1] : holder;
}

/* A winner that meets nobody on fresh samples may have had too few in a hurried race for its time to have an interval.
 */
static bool run_alone(track *on, size_t id, wn_samples *samples) {
    on->spent = 0;
    while (wn_summarise(samples).count < WN_FEWEST_FOR_INTERVAL && samples->count < WN_MAX_SAMPLES &&
           on->spent < on->terms->alone_seconds)
        if (!run_round(on, &id, &samples, (const size_t[]){0}, 1))
            return false;
    return true;
}

static bool rule_on_default(track *on, wn_runner *runners, size_t count, const size_t front[2],
                            wn_race_result *result) {
    size_t holder = 0;
    while (holder < count && !runners[holder].is_default)
        holder++;
    result->speedup = (wn_ratio){0, NAN, NAN, NAN};
    result->winner = holder == count ? front[0] : challenger_of(runners, holder, front);
    result->ruling = holder == count ? WN_RULING_DEFAULT_REJECTED : WN_RULING_DEFAULT_FASTEST;
    if (holder == count || result->winner == holder)
        return run_alone(on, result->winner, &runners[result->winner].samples);
    if (!confirm(on, holder, result->winner, result))
        return false;
    result->ruling = !runners[holder].eligible    ? WN_RULING_FAMILY_ONLY
                     : is_faster(result->speedup) ? WN_RULING_CONFIRMED
                                                  : WN_RULING_TIE;
    if (result->ruling == WN_RULING_TIE)
        result->winner = holder;
    return true;
}

static bool rule(track *on, wn_runner *runners, size_t count, wn_race_result *result) {
    size_t front[2], incumbent = 0;
    if (!find_fastest(on, runners, count, front))
        return false;
    while (incumbent < count && !runners[incumbent].is_incumbent)
        incumbent++;
    if (incumbent == count)
        return rule_on_default(on, runners, count, front, result);
    const size_t challenger = challenger_of(runners, incumbent, front);
    if (challenger != incumbent && !confirm(on, incumbent, challenger, result))
        return false;
    if (challenger != incumbent && is_faster(result->speedup))
        return rule_on_default(on, runners, count, (const size_t[]){challenger, challenger}, result);
    *result = (wn_race_result){incumbent, WN_RULING_KEPT, .speedup = {0, NAN, NAN, NAN}};
    return true;
}

bool wn_race(wn_runner *runners, size_t count, const wn_race_terms *terms, wn_race_result *result) {
    track on = {terms};
    *result = (wn_race_result){0};
    if (!rule(&on, runners, count, result))
        return false;
    result->drift = wn_spread_in_place(on.paces, on.pace_count);
    result->pace = wn_median_in_place(on.paces, on.pace_count);
    return true;
}
