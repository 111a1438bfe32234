/* A tree of cuts is grown greedily and pruned on the way back. All costs are sums, over samples, of the logarithm of a
 * time over the best time, so 0.01 is 1% at one sample. */
#include "tuner/search/rules/rule_fit.h"

#include <math.h>
#include <string.h>

#define CUT_COST 0.03
#define HUNCH_COST 0.01     /* of picking a choice that is yet to be timed */
#define UNTIMED_DEFAULT 10. /* it was rejected, so nearly anything is better */
#define FORBIDDEN 1e3
#define ONE_PACKING_LOSS 0.01

enum { MAX_LISTED = 4, FACTOR_ROUNDS = 4, MAX_DEPTH = 5 };

_Static_assert(1 << MAX_DEPTH <= WN_FIT_PIECES, "each leaf needs a piece");

typedef struct fitter {
    const wn_fit_request *request;
    bool allowed[WN_FIT_CHOICES];
    double loss[WN_FIT_SAMPLES][WN_FIT_CHOICES];   /* NAN where there is no time */
    double weight[WN_FIT_SAMPLES][WN_FIT_CHOICES]; /* the logarithm of the estimate */
} fitter;

/* Some of the request's samples. */
typedef struct subset {
    int count;
    unsigned char at[WN_FIT_SAMPLES];
} subset;

/* loss = weight + sample + choice, as nearly as can be. */
typedef struct effects {
    double sample[WN_FIT_SAMPLES]; /* by place in the subset */
    double choice[WN_FIT_CHOICES]; /* NAN for one that has no time in the subset */
} effects;

typedef struct listing {
    int count;
    int choices[MAX_LISTED + 1];
    double loss, cost; /* the second has the price of the choices too */
} listing;

/* The first choice costs what noise of 1% could gain, for the luckiest of a dozen. Further ones cost less than a cut:
 * they serve only where their estimates say, which luck cannot arrange, and which holds between the samples too. */
static double listing_cost(int samples, int choices) {
    return choices ? (0.02 + 0.03 * sqrt(samples)) * (0.6 + 0.4 * choices) : 0;
}

/* Sample effects take up what all choices share at one shape, so that a choice's does not depend on where it was timed.
 */
static void find_effects(const fitter *self, const subset *set, effects *found) {
    const int choices = self->request->choice_count;
    memset(found->choice, 0, sizeof found->choice);
    for (int round = 0; round < FACTOR_ROUNDS; round++) {
        double sums[WN_FIT_CHOICES] = {0}, counts[WN_FIT_CHOICES] = {0};
        for (int i = 0; i < set->count; i++) {
            const double *loss = self->loss[set->at[i]], *weight = self->weight[set->at[i]];
            double sum = 0, count = 0;
            for (int c = 0; c < choices; c++) {
                sum += isnan(loss[c]) ? 0 : loss[c] - weight[c] - found->choice[c];
                count += !isnan(loss[c]);
            }
            found->sample[i] = count ? sum / count : 0;
            for (int c = 0; c < choices; c++) {
                sums[c] += isnan(loss[c]) ? 0 : loss[c] - weight[c] - found->sample[i];
                counts[c] += !isnan(loss[c]);
            }
        }
        for (int c = 0; c < choices; c++)
            found->choice[c] = counts[c] ? sums[c] / counts[c] : NAN;
    }
}

static double loss_at(const fitter *self, int sample, double sample_effect, const effects *known, const listing *list) {
    int pick = WN_FIT_DEFAULT;
    double lowest = INFINITY;
    for (int i = 0; i < list->count; i++) {
        const int c = list->choices[i];
        const double predicted = self->weight[sample][c] + known->choice[c];
        if (predicted < lowest) {
            lowest = predicted;
            pick = c;
        }
    }
    double loss = self->loss[sample][pick];
    if (pick == WN_FIT_DEFAULT)
        return isnan(loss) ? UNTIMED_DEFAULT : loss;
    if (isnan(loss) && !self->request->samples[sample].open)
        return FORBIDDEN;
    if (isnan(loss))
        loss = fmax(lowest + sample_effect, 0) + HUNCH_COST;
    return loss > self->loss[sample][WN_FIT_DEFAULT] + log(WN_FIT_NOISE) ? FORBIDDEN : loss;
}

static bool is_listed(const listing *list, int choice) {
    for (int i = 0; i < list->count; i++)
        if (list->choices[i] == choice)
            return true;
    return false;
}

static listing extended(const fitter *self, const subset *set, const effects *known, listing list, int choice) {
    list.choices[list.count++] = choice;
    list.loss = 0;
    for (int i = 0; i < set->count; i++)
        list.loss += loss_at(self, set->at[i], known->sample[i], known, &list);
    list.cost = list.loss + listing_cost(set->count, list.count - is_listed(&list, WN_FIT_DEFAULT));
    return list;
}

/* Adds the choice that gains most for as long as one gains. The default is added even if it gains nothing: between the
 * samples, it is what takes over where a choice's estimate shows a bad fit. */
static listing grown(const fitter *self, const subset *set, const effects *known, listing list) {
    for (int before = -1; before < list.count && list.count < MAX_LISTED;) {
        const listing start = list;
        before = start.count;
        for (int c = self->request->choice_count; c-- > 0;) {
            if (!self->allowed[c] || isnan(known->choice[c]) || is_listed(&start, c))
                continue;
            const listing longer = extended(self, set, known, start, c);
            if (longer.cost < list.cost || (c == WN_FIT_DEFAULT && longer.cost == list.cost))
                list = longer;
        }
    }
    return list;
}

/* `factors` may be NULL. */
static listing best_listing(const fitter *self, const subset *set, double *factors) {
    effects known;
    find_effects(self, set, &known);
    const listing none = {.cost = INFINITY};
    listing best = grown(self, set, &known, none), plain = extended(self, set, &known, none, WN_FIT_DEFAULT);
    plain.cost += self->allowed[WN_FIT_DEFAULT] ? 0 : set->count * UNTIMED_DEFAULT;
    plain.loss = plain.cost;
    if (plain.cost <= best.cost)
        best = plain;
    for (int i = 0; factors && i < best.count; i++) {
        const double effect = known.choice[best.choices[i]] - known.choice[best.choices[0]];
        factors[best.choices[i]] = i ? exp(effect) : 1;
    }
    return best;
}

static int64_t number_of(const fitter *self, const subset *set, int place, int number) {
    return self->request->samples[set->at[place]].numbers[number];
}

static void sort_by(const fitter *self, subset *set, int number) {
    for (int i = 1; i < set->count; i++) {
        for (int j = i; j > 0 && number_of(self, set, j, number) < number_of(self, set, j - 1, number); j--) {
            const unsigned char held = set->at[j];
            set->at[j] = set->at[j - 1];
            set->at[j - 1] = held;
        }
    }
}

/* Whether an earlier number offers the same cuts of a subset that is sorted by this one. */
static bool repeats_earlier(const fitter *self, const subset *set, int number) {
    for (int earlier = 0; earlier < number; earlier++) {
        bool same = true;
        for (int i = 1; same && i < set->count; i++) {
            const int64_t before = number_of(self, set, i - 1, earlier), after = number_of(self, set, i, earlier);
            same = number_of(self, set, i - 1, number) < number_of(self, set, i, number) ? before < after
                                                                                         : before == after;
        }
        if (same)
            return true;
    }
    return false;
}

typedef struct cut {
    int number; /* -1 if there is none */
    subset sides[2];
} cut;

static cut best_cut(const fitter *self, subset set) {
    cut best = {-1};
    double lowest = INFINITY;
    for (int number = 0; number < self->request->hull.count; number++) {
        sort_by(self, &set, number);
        for (int at = repeats_earlier(self, &set, number) ? set.count : 1; at < set.count; at++) {
            if (number_of(self, &set, at - 1, number) == number_of(self, &set, at, number))
                continue;
            cut tried = {number, {{at}, {set.count - at}}};
            memcpy(tried.sides[0].at, set.at, (size_t)at);
            memcpy(tried.sides[1].at, set.at + at, (size_t)(set.count - at));
            const double cost =
                best_listing(self, &tried.sides[0], NULL).cost + best_listing(self, &tried.sides[1], NULL).cost;
            if (cost < lowest) {
                lowest = cost;
                best = tried;
            }
        }
    }
    return best;
}

/* The highest value on the low side: where the two sides' picks would tie, were their ratio a power of the number. */
static int64_t crossover(const fitter *self, const cut *at) {
    const int samples[] = {at->sides[0].at[at->sides[0].count - 1], at->sides[1].at[0]};
    int picks[2];
    for (int side = 0; side < 2; side++) {
        double factors[WN_FIT_CHOICES] = {0};
        best_listing(self, &at->sides[side], factors);
        picks[side] = wn_fit_pick(factors, &self->request->samples[samples[side]]);
    }
    const double lead = fmax(self->loss[samples[0]][picks[1]] - self->loss[samples[0]][picks[0]], 0);
    const double lag = fmax(self->loss[samples[1]][picks[0]] - self->loss[samples[1]][picks[1]], 0);
    const double share = lead > 0 && lag > 0 ? lead / (lead + lag) : 0.5;
    const int64_t low = self->request->samples[samples[0]].numbers[at->number];
    const int64_t high = self->request->samples[samples[1]].numbers[at->number];
    if (low < 1)
        return low;
    return wn_max(low, (int64_t)fmin((double)low * pow((double)high / (double)low, share), (double)(high - 1)));
}

/* Appends the pieces of a box, and returns their loss and cost. */
static listing fit_box(const fitter *self, const subset *set, const wn_box *box, int depth, wn_fit *fit) {
    wn_piece whole = {*box, .sample_count = set->count};
    const listing uncut = best_listing(self, set, whole.factors);
    const cut at = depth < MAX_DEPTH && uncut.cost > CUT_COST ? best_cut(self, *set) : (cut){-1};
    const int first = fit->count;
    if (at.number >= 0) {
        wn_box boxes[] = {*box, *box};
        const int64_t edge = crossover(self, &at);
        for (int i = 0; i < box->count; i++) {
            if (self->request->twins[i] == self->request->twins[at.number]) {
                boxes[0].high[i] = edge;
                boxes[1].low[i] = edge + 1;
            }
        }
        const listing low = fit_box(self, &at.sides[0], &boxes[0], depth + 1, fit);
        const listing high = fit_box(self, &at.sides[1], &boxes[1], depth + 1, fit);
        if (low.cost + high.cost + CUT_COST < uncut.cost)
            return (listing){.loss = low.loss + high.loss, .cost = low.cost + high.cost + CUT_COST};
    }
    fit->pieces[first] = whole;
    fit->count = first + 1;
    return uncut;
}

/* With `packings` other than 0, only choices that want no others are allowed. Returns the loss. */
static double fit_all(fitter *self, uint64_t packings, wn_fit *fit) {
    const wn_fit_request *request = self->request;
    subset all = {request->sample_count};
    for (int c = 0; c < request->choice_count; c++)
        self->allowed[c] = true;
    for (int s = 0; s < all.count; s++) {
        all.at[s] = (unsigned char)s;
        for (int c = 0; packings && c < request->choice_count; c++) {
            const uint64_t wanted = request->samples[s].trials[c].packings;
            self->allowed[c] &= !wanted || wanted == packings;
        }
    }
    fit->count = 0;
    return fit_box(self, &all, &request->hull, 0, fit).loss;
}

static int list_packings(const wn_fit_request *request, const wn_fit *fit, uint64_t *packings) {
    int count = 0;
    for (const wn_fit_sample *s = request->samples; s < request->samples + request->sample_count; s++) {
        const uint64_t wanted = s->trials[wn_fit_pick(wn_fit_piece(fit, s->numbers)->factors, s)].packings;
        int at = 0;
        while (at < count && packings[at] != wanted)
            at++;
        if (wanted && at == count)
            packings[count++] = wanted;
    }
    return count;
}

static void take_logarithms(fitter *self) {
    const wn_fit_request *request = self->request;
    for (int s = 0; s < request->sample_count; s++) {
        const wn_trial *trials = request->samples[s].trials;
        double best = INFINITY;
        for (int c = 0; c < request->choice_count; c++)
            best = fmin(best, trials[c].time);
        for (int c = 0; c < request->choice_count; c++) {
            self->weight[s][c] = log(trials[c].estimate);
            self->loss[s][c] = isfinite(trials[c].estimate) ? log(trials[c].time / best) : NAN;
        }
    }
}

void wn_fit_rules(const wn_fit_request *request, wn_fit *fit) {
    fitter self = {request};
    take_logarithms(&self);
    double lowest = fit_all(&self, 0, fit) + ONE_PACKING_LOSS * request->sample_count;
    uint64_t packings[WN_FIT_SAMPLES];
    const int count = list_packings(request, fit, packings);
    for (int i = 0; count > 1 && i < count; i++) {
        wn_fit kept_to_one;
        const double loss = fit_all(&self, packings[i], &kept_to_one);
        if (loss < lowest) {
            lowest = loss;
            *fit = kept_to_one;
        }
    }
}

const wn_piece *wn_fit_piece(const wn_fit *fit, const int64_t *numbers) {
    const wn_piece *piece = fit->pieces;
    while (piece < fit->pieces + fit->count - 1 && !wn_box_holds(&piece->box, numbers))
        piece++;
    return piece;
}

int wn_fit_pick(const double *factors, const wn_fit_sample *sample) {
    int pick = WN_FIT_DEFAULT;
    double lowest = INFINITY;
    for (int c = 0; c < WN_FIT_CHOICES; c++) {
        if (factors[c] > 0 && sample->trials[c].estimate * factors[c] < lowest) {
            lowest = sample->trials[c].estimate * factors[c];
            pick = c;
        }
    }
    return pick;
}
