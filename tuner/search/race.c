#include "tuner/search/race.h"

#include <math.h>

/* A leader must be this much faster than the default: a smaller gain does not survive the next change of cache state.
 */
#define MIN_SPEEDUP 1.01

/* Sampled time after which the race starts to shed its slowest runners, and the confirmation takes no further look. */
#define RACE_SECONDS 0.1
#define CONFIRM_SECONDS 0.2

#define INTERRUPTED_RATIO 1.05

enum { MIN_ROUNDS = 3, MAX_ROUNDS = 21 };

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
    for (int r = 0; r < samples->count; r++)
        relative[r] = samples->seconds[r] / middles[r];
    wn_sort_values(relative, (size_t)samples->count);
    const int half = (samples->count + 1) / 2;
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

/* Either even its best sample is well behind the leader's typical one, by a slack that halves with each round; or the
 * paired interval puts it behind. */
static bool is_clear_loser(const wn_samples *samples, const wn_samples *leader) {
    const double slack = ldexp(1, -samples->count);
    return samples->count >= 2 && (wn_samples_min(samples) > wn_samples_median(leader) * (1 + slack) ||
                                   wn_paired_ratio(samples, leader).low > 1);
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

static bool find_fastest(track *on, wn_runner *runners, size_t count, size_t *fastest) {
    field live = {0};
    for (size_t i = 0; i < count; i++) {
        runners[i].samples.count = 0;
        if (runners[i].eligible) {
            live.ids[live.count] = i;
            live.samples[live.count++] = &runners[i].samples;
        }
    }
    if (!live.count)
        return false;
    for (int rounds = 1; rounds <= MAX_ROUNDS && (live.count > 1 || rounds <= MIN_ROUNDS); rounds++) {
        if (!run_round(on, live.ids, live.samples, live.count))
            return false;
        sort_field(&live, rounds);
        drop_clear_losers(&live);
        /* Once time is short, what is left of it goes to those in front. */
        if (rounds >= MIN_ROUNDS && on->spent > RACE_SECONDS && live.count > 1)
            live.count = live.count * 3 / 4;
    }
    *fastest = live.ids[0];
    return true;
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
