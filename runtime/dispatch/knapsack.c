/* Under caps on scratch, each line takes the offer with the least of time plus a price for each byte that it holds. A
 * bisection finds the lowest price at which all fits, and what room is left then goes back to the lines that gain most
 * from it. The caps are swept one at a time, from none downwards. */
#include "dispatch/knapsack.h"

#include <math.h>
#include <string.h>

/* Prices, in cycles per byte. Room for later is worth more than repacking costs, and less than a slow kernel does. */
#define LOWEST_PRICE 1e-4
#define LATER_PRICE 2.0
#define HIGHEST_PRICE 1e12

enum { BISECTIONS = 12, CAPS = WN_PEAK_THREADS };

typedef struct usage {
    size_t held[2]; /* the model's, and the program's own */
    size_t peaks[WN_PEAK_COUNT];
} usage;

typedef struct search {
    wn_line *const *lines;
    size_t count;
    const wn_allowance *allowance;
    bool sharing;     /* some holding is on more than one line */
    bool last_resort; /* such offers may be taken */
    bool leanest;     /* bytes are all that counts */
    size_t caps[CAPS];
    usage used; /* by the lines' trials */
    struct {
        size_t bytes, caps[CAPS];
        double cost;
    } best; /* of the picks */
} search;

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

/* Counting */

static size_t total_of(const wn_allowance *a, const usage *used, bool with_later) {
    size_t scratch = used->peaks[WN_PEAK_SHARED] + used->peaks[WN_PEAK_PER_THREAD] * used->peaks[WN_PEAK_THREADS];
    scratch = larger(scratch ? scratch + a->padding : 0, larger(a->scratch, with_later ? a->later_scratch : 0));
    return a->packed + used->held[0] + larger(a->other_programs, a->own + used->held[1] + scratch) +
           (with_later ? a->later_bytes : 0);
}

/* Room for later is given up where it would cost more than its price. */
static bool fits_at(const search *s, const usage *used, double price) {
    return total_of(s->allowance, used, price < LATER_PRICE) <= s->allowance->limit;
}

static usage with_offer(usage used, const wn_offer *offer) {
    for (size_t i = 0; i < offer->holding_count; i++)
        if (offer->holdings[i]->users == 0)
            used.held[offer->holdings[i]->own] += offer->holdings[i]->bytes;
    for (int i = 0; i < WN_PEAK_COUNT; i++)
        used.peaks[i] = larger(used.peaks[i], offer->peaks[i]);
    return used;
}

static void take(search *s, wn_line *line, size_t index) {
    const wn_offer *offer = &line->items[index];
    line->trial = index;
    s->used = with_offer(s->used, offer);
    for (size_t i = 0; i < offer->holding_count; i++)
        offer->holdings[i]->users++;
}

/* The peaks stay until they are counted again. */
static void put_back(search *s, const wn_line *line) {
    const wn_offer *offer = &line->items[line->trial];
    for (size_t i = 0; i < offer->holding_count; i++)
        if (--offer->holdings[i]->users == 0)
            s->used.held[offer->holdings[i]->own] -= offer->holdings[i]->bytes;
}

static void count_peaks(search *s) {
    memset(s->used.peaks, 0, sizeof s->used.peaks);
    for (size_t n = 0; n < s->count; n++)
        s->used = with_offer(s->used, &s->lines[n]->items[s->lines[n]->trial]);
}

static void clear_holdings(const wn_line *line) {
    for (const wn_offer *offer = line->items; offer < line->items + line->count; offer++)
        for (size_t i = 0; i < offer->holding_count; i++)
            *offer->holdings[i] = (wn_holding){offer->holdings[i]->bytes, offer->holdings[i]->own};
}

/* Returns whether an earlier line has one of them too. */
static bool count_holdings(const wn_line *line) {
    bool shared = false;
    for (const wn_offer *offer = line->items; offer < line->items + line->count; offer++) {
        for (size_t i = 0; i < offer->holding_count; i++) {
            wn_holding *holding = offer->holdings[i];
            holding->lines += holding->last_line != line;
            holding->last_line = line;
            shared |= holding->lines > 1;
        }
    }
    return shared;
}

static void find_shares(wn_line *line) {
    for (wn_offer *offer = line->items; offer < line->items + line->count; offer++) {
        offer->share = 0;
        for (size_t i = 0; i < offer->holding_count; i++)
            offer->share += (double)offer->holdings[i]->bytes / offer->holdings[i]->lines;
    }
}

/* The trials start as the picks. */
static search start(wn_line *const *lines, size_t count, const wn_allowance *allowance) {
    search s = {lines, count, allowance};
    for (size_t n = 0; n < count; n++)
        clear_holdings(lines[n]);
    for (size_t n = 0; n < count; n++)
        s.sharing |= count_holdings(lines[n]);
    for (size_t n = 0; n < count; n++)
        find_shares(lines[n]);
    for (size_t n = 0; n < count; n++)
        take(&s, lines[n], lines[n]->pick);
    return s;
}

/* One price */

static bool is_open(const search *s, const wn_offer *offer) {
    return offer->peaks[WN_PEAK_SHARED] <= s->caps[WN_PEAK_SHARED] &&
           offer->peaks[WN_PEAK_PER_THREAD] <= s->caps[WN_PEAK_PER_THREAD] && (s->last_resort || !offer->last_resort);
}

static double added_bytes(const wn_offer *offer) {
    const usage with = with_offer((usage){0}, offer);
    return (double)(with.held[0] + with.held[1]);
}

/* Moves a line to what the others hold anyway, where the bytes that this saves are worth the time. */
static void join_others(search *s, wn_line *line, double price) {
    put_back(s, line);
    size_t best = line->trial;
    const double before = added_bytes(&line->items[best]);
    double lowest = line->items[best].cycles + price * before;
    for (size_t i = 0; i < line->count; i++) {
        const double bytes = added_bytes(&line->items[i]), cost = line->items[i].cycles + price * bytes;
        if (is_open(s, &line->items[i]) && bytes < before && cost < lowest) {
            best = i;
            lowest = cost;
        }
    }
    take(s, line, best);
}

/* False if the caps leave some line without an offer. */
static bool choose_at(search *s, double price) {
    for (size_t n = 0; n < s->count; n++) {
        wn_line *line = s->lines[n];
        size_t best = line->count;
        double lowest = INFINITY;
        for (size_t i = 0; i < line->count; i++) {
            const double cost = line->items[i].cycles + price * line->items[i].share;
            if (is_open(s, &line->items[i]) && (cost < lowest || best == line->count)) {
                best = i;
                lowest = cost;
            }
        }
        if (best == line->count)
            return false;
        put_back(s, line);
        take(s, line, best);
    }
    /* At a rising price, so that of two lines the one that loses less gives way. */
    const double modest = fmin(price, LATER_PRICE), prices[] = {modest / 256, modest / 32, modest / 4, price};
    for (size_t step = 0; s->sharing && step < WN_COUNT(prices); step++)
        for (size_t n = 0; n < s->count; n++)
            join_others(s, s->lines[n], prices[step]);
    count_peaks(s);
    return true;
}

/* Gives each line in turn a faster offer, if that still fits and gains more than the price. */
static void refill(search *s, double price) {
    for (size_t n = 0; n < s->count; n++) {
        wn_line *line = s->lines[n];
        put_back(s, line);
        size_t best = line->trial;
        double lowest = INFINITY;
        for (size_t i = 0; i < line->count; i++) {
            const wn_offer *offer = &line->items[i];
            const usage with = with_offer(s->used, offer);
            const double cost = offer->cycles + price * (double)total_of(s->allowance, &with, false);
            const bool allowed = (s->last_resort || !offer->last_resort) && fits_at(s, &with, price);
            if ((allowed || i == line->trial) && cost < lowest) {
                best = i;
                lowest = cost;
            }
        }
        take(s, line, best);
    }
    count_peaks(s);
}

/* One pair of caps */

static void refill_below(search *s, double price) {
    double lower = price / 1.05;
    while (lower > fmax(s->allowance->price, LOWEST_PRICE)) {
        refill(s, lower);
        lower /= 3;
    }
    refill(s, s->allowance->price);
}

/* False if the caps leave some line without an offer. Otherwise the trials are as good as can be found, fit or not. */
static bool try_caps(search *s) {
    double low = s->allowance->price, high = HIGHEST_PRICE;
    if (!choose_at(s, s->leanest ? high : low))
        return false;
    if (s->leanest || fits_at(s, &s->used, low))
        return true;
    choose_at(s, high);
    if (!fits_at(s, &s->used, high))
        return true;
    low = fmax(low, LOWEST_PRICE);
    for (int i = 0; i < BISECTIONS; i++) {
        const double middle = sqrt(low * high);
        choose_at(s, middle);
        *(fits_at(s, &s->used, middle) ? &high : &low) = middle;
    }
    choose_at(s, high);
    refill_below(s, high);
    return true;
}

static double cost_of_trials(const search *s) {
    const size_t wanted = total_of(s->allowance, &s->used, true), limit = s->allowance->limit;
    double cost = s->allowance->price * (double)(s->used.held[0] + s->used.held[1]) +
                  (wanted > limit ? LATER_PRICE * (double)(wanted - limit) : 0);
    for (size_t n = 0; n < s->count; n++)
        cost += s->lines[n]->items[s->lines[n]->trial].cycles;
    return cost;
}

static void keep_if_better(search *s) {
    const size_t bytes = total_of(s->allowance, &s->used, false);
    const double cost = cost_of_trials(s);
    const bool better = s->leanest && bytes != s->best.bytes
                            ? bytes < s->best.bytes
                            : cost < s->best.cost && (s->leanest || bytes <= s->allowance->limit);
    if (!better)
        return;
    s->best.bytes = bytes;
    s->best.cost = cost;
    memcpy(s->best.caps, s->caps, sizeof s->caps);
    for (size_t n = 0; n < s->count; n++)
        s->lines[n]->pick = s->lines[n]->trial;
}

/* All caps */

static void sweep(search *s, wn_peak peak) {
    s->caps[peak] = SIZE_MAX;
    while (try_caps(s)) {
        keep_if_better(s);
        const size_t reached = s->caps[peak] < s->used.peaks[peak] ? s->caps[peak] : s->used.peaks[peak];
        if (reached == 0)
            break;
        s->caps[peak] = reached - 1 - reached / (peak == WN_PEAK_SHARED ? 8 : 2);
    }
    memcpy(s->caps, s->best.caps, sizeof s->caps);
}

static bool has_offer_past(const search *s, wn_peak peak, size_t bytes) {
    for (size_t n = 0; n < s->count; n++)
        for (size_t i = 0; i < s->lines[n]->count; i++)
            if (s->lines[n]->items[i].peaks[peak] > bytes)
                return true;
    return false;
}

/* An offer with much scratch per thread hides the shared caps at which others would fit, so those get a turn alone. */
static void sweep_all(search *s) {
    s->caps[WN_PEAK_PER_THREAD] = SIZE_MAX;
    sweep(s, WN_PEAK_SHARED);
    const size_t modest = s->allowance->limit / 8;
    if (has_offer_past(s, WN_PEAK_PER_THREAD, modest)) {
        s->caps[WN_PEAK_PER_THREAD] = modest;
        sweep(s, WN_PEAK_SHARED);
    }
    sweep(s, WN_PEAK_PER_THREAD);
    if (s->caps[WN_PEAK_PER_THREAD] != SIZE_MAX)
        sweep(s, WN_PEAK_SHARED);
}

size_t wn_knapsack_bytes(wn_line *const *lines, size_t count, const wn_allowance *allowance) {
    const search s = start(lines, count, allowance);
    return total_of(allowance, &s.used, false);
}

bool wn_knapsack_has_room(wn_line *const *lines, size_t count, const wn_allowance *allowance) {
    const search s = start(lines, count, allowance);
    return fits_at(&s, &s.used, 0);
}

/* The leanest picks are found without a look at the limit, so the least limit that is reported does succeed. */
bool wn_knapsack_solve(wn_line *const *lines, size_t count, const wn_allowance *allowance, size_t *least) {
    wn_allowance blind = *allowance;
    blind.limit = SIZE_MAX;
    blind.price = 0;
    for (size_t n = 0; n < count; n++)
        lines[n]->pick = 0;
    search s = start(lines, count, &blind);
    s.leanest = true;
    s.best.bytes = s.caps[WN_PEAK_SHARED] = s.caps[WN_PEAK_PER_THREAD] = SIZE_MAX;
    keep_if_better(&s);
    sweep_all(&s);
    if (s.best.bytes > allowance->limit) {
        s.last_resort = true;
        sweep_all(&s);
    }
    *least = s.best.bytes;
    if (*least > allowance->limit)
        return false;

    for (size_t n = 0; n < count; n++) {
        put_back(&s, lines[n]);
        take(&s, lines[n], lines[n]->pick);
    }
    count_peaks(&s);
    s.allowance = allowance;
    s.leanest = false;
    s.best.cost = cost_of_trials(&s);
    refill_below(&s, LATER_PRICE * 64);
    keep_if_better(&s);
    sweep_all(&s);
    return true;
}
