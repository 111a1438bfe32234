#include "tuner/search/experience.h"

#include <math.h>
#include <string.h>

/* One race may say at most that an estimate was this many times off. */
#define MAX_MISS 200.0

/* The estimate counts as much as this many races. */
#define PRIOR_WEIGHT 2.0

typedef struct tally {
    double sum, count; /* of logarithms of measured over estimated */
} tally;

typedef struct lesson {
    wn_experience *experience;
    bool streamed;
} lesson;

wn_experience wn_experience_over(const wn_allocator *allocator) {
    return (wn_experience){{{.allocator = allocator}, {.allocator = allocator}}, {.allocator = allocator}};
}

void wn_experience_release(wn_experience *experience) {
    wn_map_release(&experience->tallies[0]);
    wn_map_release(&experience->tallies[1]);
    wn_pool_release(&experience->pool);
}

static bool add_to(const lesson *into, const char *name, size_t length, double miss) {
    wn_map *tallies = &into->experience->tallies[into->streamed];
    tally *found = wn_map_get(tallies, name, length);
    if (!found) {
        const char *key = wn_pool_copy(&into->experience->pool, name, length);
        found = wn_pool_allocate(&into->experience->pool, 1, sizeof *found);
        if (!key || !found || !wn_map_put(tallies, key, length, found))
            return false;
    }
    found->sum += miss;
    found->count++;
    return true;
}

static bool note_timing(void *user, const char *choice, double measured, double estimated) {
    const double miss = log(measured / estimated), bounded = fmax(fmin(miss, log(MAX_MISS)), -log(MAX_MISS));
    const size_t name_length = strcspn(choice, ":");
    return !isfinite(miss) || (add_to(user, choice, name_length, bounded) &&
                               (!choice[name_length] || add_to(user, choice, strlen(choice), bounded)));
}

/* An op is marked as read by a tally under its name with the terminator, which no choice has. */
wn_status wn_experience_recall(wn_experience *experience, wn_db *db, const wn_device *device, const char *op,
                               const wn_setting *setting, wn_error *error) {
    lesson into = {experience, setting->streamed};
    if (wn_map_get(&experience->tallies[setting->streamed], op, strlen(op) + 1))
        return WN_OK;
    if (!add_to(&into, op, strlen(op) + 1, 0))
        return wn_out_of_memory(error);
    return wn_db_each_timing(db, device, op, setting, note_timing, &into, error);
}

wn_status wn_experience_learn(wn_experience *experience, const wn_race_record *race, wn_error *error) {
    const wn_measurement *const end = race->measurements + race->measurement_count, *base = race->measurements;
    while (base < end && !base->is_default)
        base++;
    for (const wn_measurement *m = race->measurements; base < end && m < end; m++)
        if (m != base && !m->carried &&
            !note_timing(&(lesson){experience, race->setting.streamed}, m->choice, m->relative / base->relative,
                         m->estimated_cycles / base->estimated_cycles))
            return wn_out_of_memory(error);
    return WN_OK;
}

/* The mean of a tally, drawn toward what was believed before. */
static double belief(const tally *known, double before) {
    return known ? (known->sum + PRIOR_WEIGHT * before) / (known->count + PRIOR_WEIGHT) : before;
}

double wn_experience_factor(const wn_experience *experience, const char *choice, bool streamed) {
    const wn_map *tallies = &experience->tallies[streamed];
    const size_t name_length = strcspn(choice, ":");
    const double variant = belief(wn_map_get(tallies, choice, name_length), 0);
    return exp(choice[name_length] ? belief(wn_map_get(tallies, choice, strlen(choice)), variant) : variant);
}
