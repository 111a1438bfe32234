#include "tuner/search/race.h"

#include <math.h>

/* A leader must be this much faster than the default: a smaller gain does not survive the next change of cache state.
 */
#define MIN_SPEEDUP 1.01

/* Sampled time after which a stage stops, once it has the fewest rounds that can tell anything. */
#define RACE_SECONDS 0.15
#define CONFIRM_SECONDS 0.15

enum { MIN_ROUNDS = 3, MAX_ROUNDS = 21, LONE_ROUNDS = 5 };

/* Each look at the confirmation is one more chance for noise to pass, so there are few. */
static const int looks[] = {7, 15, 31, 63};

const char *wn_ruling_name(wn_ruling ruling) {
    static const char *const names[] = {"default_fastest", "tie", "confirmed", "default_rejected", "family_only"};
    return names[ruling];
}

typedef struct track {
    wn_round_function *round;
    void *user;
    wn_random *random;
    double spent; /* in the current stage */
} track;

/* Adds one sample to samples[i] for each runner ids[i], taken in random order. */
static bool run_round(track *on, const size_t *ids, wn_samples *const *samples, size_t count) {
    size_t places[WN_MAX_RUNNERS] = {0}, order[WN_MAX_RUNNERS] = {0};
    double seconds[WN_MAX_RUNNERS] = {0};
    for (size_t i = 0; i < count; i++) {
        const size_t other = (size_t)wn_random_int(on->random, 0, (int64_t)i);
        places[i] = places[other];
        places[other] = i;
    }
    for (size_t i = 0; i < count; i++)
        order[i] = ids[places[i]];
    if (!on->round(on->user, order, count, seconds))
        return false;
    for (size_t i = 0; i < count; i++) {
        wn_samples *into = samples[places[i]];
        into->seconds[into->count++] = seconds[i];
        on->spent += seconds[i];
    }
    return true;
}

/* The runners that are still in the race. */
typedef struct field {
    size_t count;
    size_t ids[WN_MAX_RUNNERS];
    wn_samples *samples[WN_MAX_RUNNERS];
} field;

/* Times count relative to the fastest of their round, so that a machine which drifts favours nobody. The lower quartile
 * stands in for the undisturbed time, which a median misses when half the samples are interrupted. */
static size_t find_leader(const field *live, int rounds) {
    double fastest[WN_MAX_SAMPLES], best = INFINITY;
    for (int r = 0; r < rounds; r++) {
        fastest[r] = INFINITY;
        for (size_t i = 0; i < live->count; i++)
            fastest[r] = fmin(fastest[r], live->samples[i]->seconds[r]);
    }
    size_t leader = 0;
    for (size_t i = 0; i < live->count; i++) {
        double relative[WN_MAX_SAMPLES];
        for (int r = 0; r < rounds; r++)
            relative[r] = live->samples[i]->seconds[r] / fastest[r];
        const double median = wn_median_in_place(relative, (size_t)rounds);
        const double score = median + relative[rounds / 4];
        if (score < best) {
            best = score;
            leader = i;
        }
    }
    return leader;
}

/* Either even its best sample is well behind the leader's typical one, by a slack that halves with each round; or the
 * paired interval puts it behind. */
static bool is_clear_loser(const wn_samples *samples, const wn_samples *leader) {
    const double slack = ldexp(1, -samples->count);
    return samples->count >= 2 && (wn_samples_min(samples) > wn_samples_median(leader) * (1 + slack) ||
                                   wn_paired_ratio(samples, leader).low > 1);
}

static void drop_losers(field *live, const wn_samples *leader) {
    size_t kept = 0;
    for (size_t i = 0; i < live->count; i++) {
        if (live->samples[i] != leader && is_clear_loser(live->samples[i], leader))
            continue;
        live->ids[kept] = live->ids[i];
        live->samples[kept++] = live->samples[i];
    }
    live->count = kept;
}

static bool find_fastest(track *on, wn_runner *runners, size_t count, size_t *fastest) {
    field live = {0};
    for (size_t i = 0; i < count; i++) {
        runners[i].samples.count = 0;
        if (runners[i].eligible) {
            live.ids[live.count] = i;
            live.samples[live.count++] = &runners[i].samples;
        }
    }
    for (int rounds = 1; live.count > 0 && rounds <= MAX_ROUNDS; rounds++) {
        if (!run_round(on, live.ids, live.samples, live.count))
            return false;
        const size_t leader = find_leader(&live, rounds);
        *fastest = live.ids[leader];
        drop_losers(&live, live.samples[leader]);
        if (rounds <= 2) /* these are paid for by the hopeless, and should not cut the contenders short */
            on->spent = 0;
        if ((live.count == 1 && rounds >= LONE_ROUNDS) || (rounds >= MIN_ROUNDS && on->spent > RACE_SECONDS))
            break;
    }
    return live.count > 0;
}

/* The race's own samples cannot decide: the best of many looks good by luck alone. */
static bool confirm(track *on, size_t leader, size_t incumbent, wn_samples *leader_fresh, wn_race_result *result) {
    const size_t ids[] = {incumbent, leader};
    wn_samples *const samples[] = {&result->default_fresh, leader_fresh};
    on->spent = 0;
    for (size_t look = 0; look < WN_COUNT(looks) && on->spent <= CONFIRM_SECONDS; look++) {
        while (leader_fresh->count < looks[look])
            if (!run_round(on, ids, samples, 2))
                return false;
        result->speedup = wn_paired_ratio(&result->default_fresh, leader_fresh);
        if (result->speedup.low > MIN_SPEEDUP || result->speedup.high < MIN_SPEEDUP)
            break;
    }
    return true;
}

bool wn_race(wn_runner *runners, size_t count, wn_round_function *round, void *user, wn_random *random,
             wn_race_result *result) {
    track on = {round, user, random};
    *result = (wn_race_result){.speedup = {0, NAN, NAN, NAN}};
    size_t leader = 0, incumbent = 0;
    if (!find_fastest(&on, runners, count, &leader))
        return false;
    while (incumbent < count && !runners[incumbent].is_default)
        incumbent++;
    result->winner = leader;
    if (incumbent == count || incumbent == leader) {
        result->ruling = incumbent == leader ? WN_RULING_DEFAULT_FASTEST : WN_RULING_DEFAULT_REJECTED;
        result->winner_seconds = wn_samples_median(&runners[leader].samples);
        result->default_seconds = incumbent == leader ? result->winner_seconds : NAN;
        return true;
    }
    wn_samples leader_fresh = {0};
    if (!confirm(&on, leader, incumbent, &leader_fresh, result))
        return false;
    const bool faster = result->speedup.low > 1 && result->speedup.median >= MIN_SPEEDUP;
    result->ruling = !runners[incumbent].eligible ? WN_RULING_FAMILY_ONLY
                     : faster                     ? WN_RULING_CONFIRMED
                                                  : WN_RULING_TIE;
    result->winner = result->ruling == WN_RULING_TIE ? incumbent : leader;
    result->default_seconds = wn_samples_median(&result->default_fresh);
    result->winner_seconds = result->winner == leader ? wn_samples_median(&leader_fresh) : result->default_seconds;
    return true;
}
