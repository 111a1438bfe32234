/* The solver, on made-up lines and against trying every combination. */
#include <math.h>

#include <criterion/criterion.h>

#include "dispatch/knapsack.h"

enum { LINES = 5, OFFERS = 4, PUZZLES = 150 };

typedef struct puzzle {
    wn_holding holdings[LINES][OFFERS];
    wn_holding *held[LINES][OFFERS];
    wn_offer offers[LINES][OFFERS];
    wn_line lines[LINES];
    wn_line *list[LINES];
    size_t count;
} puzzle;

static puzzle p;

static wn_offer *offer(size_t line, double cycles, size_t packed, size_t scratch) {
    const size_t index = p.lines[line].count++;
    p.count = line + 1 > p.count ? line + 1 : p.count;
    p.list[line] = &p.lines[line];
    p.lines[line].items = p.offers[line];
    p.holdings[line][index] = (wn_holding){packed};
    p.held[line][index] = &p.holdings[line][index];
    p.offers[line][index] = (wn_offer){
        .cycles = cycles, .peaks = {scratch, 0, 1}, .holdings = &p.held[line][index], .holding_count = packed > 0};
    return &p.offers[line][index];
}

static bool solve(wn_allowance allowance) {
    return wn_knapsack_solve(p.list, p.count, &allowance, &(size_t){0});
}

static double picked_cycles(void) {
    double cycles = 0;
    for (size_t n = 0; n < p.count; n++)
        cycles += p.offers[n][p.lines[n].pick].cycles;
    return cycles;
}

static size_t picked_bytes(void) {
    return wn_knapsack_bytes(p.list, p.count, &(wn_allowance){0});
}

/* Like layers: a fast form that is large, a plain one, one that holds nothing, and anything. */
static void make_puzzle(wn_random *random) {
    p = (puzzle){0};
    for (size_t n = 0; n < LINES; n++) {
        const size_t weights = (size_t)wn_random_int(random, 1000, 100000);
        const double cycles = wn_random_float(random, 1e5, 1e6);
        offer(n, cycles, weights * (size_t)wn_random_int(random, 1, 4), (size_t)wn_random_int(random, 0, 50000));
        offer(n, cycles * wn_random_float(random, 1, 2), weights, 0);
        offer(n, cycles * 2 + (double)weights, 0, 2 * weights);
        offer(n, cycles * wn_random_float(random, 1, 3), (size_t)wn_random_int(random, 0, 200000), weights);
    }
}

/* The least time within the limit, and the least and most bytes of all. */
static double try_all(size_t limit, size_t *fewest, size_t *most) {
    double best = INFINITY;
    *fewest = SIZE_MAX, *most = 0;
    for (size_t combination = 0; combination < (size_t)pow(OFFERS, LINES); combination++) {
        for (size_t n = 0, rest = combination; n < LINES; n++, rest /= OFFERS)
            p.lines[n].pick = rest % OFFERS;
        const size_t bytes = picked_bytes();
        *fewest = bytes < *fewest ? bytes : *fewest;
        *most = bytes > *most ? bytes : *most;
        best = bytes <= limit ? fmin(best, picked_cycles()) : best;
    }
    return best;
}

Test(knapsack, keeps_the_limit_and_comes_close_to_the_best_of_all_combinations) {
    wn_random random = {1};
    double total_loss = 0;
    for (int i = 0; i < PUZZLES; i++) {
        make_puzzle(&random);
        size_t fewest, most;
        try_all(0, &fewest, &most);
        const size_t limit = (size_t)wn_random_int(&random, (int64_t)(fewest + fewest / 8), (int64_t)most);
        const double best = try_all(limit, &fewest, &most);
        cr_assert(solve((wn_allowance){limit}));
        cr_assert_leq(picked_bytes(), limit);
        cr_assert_leq(picked_cycles(), 1.2 * best, "puzzle %d loses %g", i, picked_cycles() / best);
        total_loss += picked_cycles() / best - 1;
    }
    cr_assert_leq(total_loss / PUZZLES, 0.01, "the mean loss is %g", total_loss / PUZZLES);
}

Test(knapsack, the_least_limit_that_is_reported_succeeds_and_one_byte_less_does_not) {
    wn_random random = {2};
    for (int i = 0; i < PUZZLES; i++) {
        make_puzzle(&random);
        size_t least;
        cr_assert_not(wn_knapsack_solve(p.list, p.count, &(wn_allowance){1}, &least));
        cr_assert_not(solve((wn_allowance){least - 1}));
        cr_assert(solve((wn_allowance){least}));
        cr_assert_leq(picked_bytes(), least);
    }
}

Test(knapsack, scratch_is_paid_for_once_however_many_lines_use_it) {
    for (size_t n = 0; n < LINES; n++) {
        offer(n, 100, 1000, 0);
        offer(n, 110, 0, 2000);
    }
    cr_assert(solve((wn_allowance){3000}));
    cr_assert_eq(picked_cycles(), 100 + 4 * 110);
}

Test(knapsack, of_two_lines_that_could_share_a_holding_the_one_that_loses_less_gives_way) {
    for (size_t loser = 0; loser < 2; loser++) {
        p = (puzzle){0};
        for (size_t n = 0; n < 2; n++) {
            offer(n, 1000, 5000, 0);
            offer(n, n == loser ? 1010 : 1500, 1, 0);
        }
        p.held[0][1] = p.held[1][0];
        p.held[1][1] = p.held[0][0];
        cr_assert(solve((wn_allowance){9000}));
        cr_assert_eq(picked_cycles(), 2010);
        cr_assert(solve((wn_allowance){20000}));
        cr_assert_eq(picked_cycles(), 2000);
        cr_assert(solve((wn_allowance){20000, .price = 0.01}));
        cr_assert_eq(picked_cycles(), 2010);
    }
}

Test(knapsack, a_last_resort_is_taken_only_where_nothing_else_fits) {
    offer(0, 100, 1000, 0);
    offer(0, 900, 500, 0);
    offer(0, 200, 0, 0)->last_resort = true;
    cr_assert(solve((wn_allowance){500}));
    cr_assert_eq(p.lines[0].pick, 1);
    cr_assert(solve((wn_allowance){499}));
    cr_assert_eq(p.lines[0].pick, 2);
}

Test(knapsack, room_for_later_is_left_only_where_that_is_cheap) {
    offer(0, 1000, 1000, 0);
    offer(0, 1500, 0, 0);
    offer(1, 1000, 1000, 0);
    offer(1, 1e6, 0, 0);
    cr_assert(solve((wn_allowance){2000, .later_bytes = 2000}));
    cr_assert(p.lines[0].pick == 1 && p.lines[1].pick == 0);
}

Test(knapsack, leaves_the_room_that_another_program_has_taken) {
    offer(0, 100, 1000, 0);
    offer(0, 200, 0, 400);
    cr_assert(solve((wn_allowance){1400, .other_programs = 400}));
    cr_assert_eq(p.lines[0].pick, 0);
    cr_assert(solve((wn_allowance){1400, .other_programs = 401}));
    cr_assert_eq(p.lines[0].pick, 1);
}
