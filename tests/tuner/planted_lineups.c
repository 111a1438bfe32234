/* `winnow` with variants that only a whole model can judge. Each of neg, abs and floor has a slow one, which is the
 * default of its family, and $PLANTED names the others. Those of neg are right and quick, but do something to an abs
 * that reads their very output, as it does in a model and never in a race. */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ops/variant.h"
#include "tuner/measure/clock.h"
#include <winnow/tuner.h>

typedef enum curse { NO_CURSE, SLOWS, CORRUPTS, KILLS, HANGS } curse;
typedef enum formula { NEG, ABS, FLOOR, WRONG_FLOOR } formula;

typedef struct behaviour {
    formula formula;
    double seconds;
    curse curse;
    int64_t count;
} behaviour;

enum { MARK = 8 };

static struct {
    curse curse;
    const float *address;
    unsigned char start[MARK * sizeof(float)];
} last_neg;

static void dawdle(double seconds) {
    for (const double until = wn_now() + seconds; seconds > 0 && wn_now() < until;)
        continue;
}

static float apply(formula which, float x) {
    return which == NEG ? -x : which == ABS ? fabsf(x) : floorf(x);
}

static wn_status run(const wn_work *work, int64_t begin, int64_t end) {
    (void)begin, (void)end;
    const behaviour *self = work->params;
    const float *x = work->buffers[0];
    float *y = work->buffers[1];
    const bool follows = self->formula == ABS && x == last_neg.address &&
                         memcmp((const unsigned char *)x, last_neg.start, sizeof last_neg.start) == 0;
    const curse suffered = follows ? last_neg.curse : NO_CURSE;
    dawdle(suffered == SLOWS ? 2e-3 : self->seconds);
    if (suffered == KILLS)
        raise(SIGILL);
    if (suffered == HANGS)
        pause();
    for (int64_t i = 0; i < self->count; i++)
        y[i] = suffered == CORRUPTS || self->formula == WRONG_FLOOR ? 1000 : apply(self->formula, x[i]);
    if (self->formula == NEG) {
        last_neg.curse = self->curse;
        last_neg.address = y;
        memcpy(last_neg.start, y, sizeof last_neg.start);
    }
    return WN_OK;
}

static wn_status prepare(const wn_problem *problem, wn_plan_builder *plan, behaviour self) {
    self.count = wn_elements(&problem->outputs[0]);
    if (self.count < MARK)
        return wn_decline(plan, "needs more elements");
    return wn_add_step(plan, &(wn_step){.run = run,
                                        .units = 1,
                                        WN_PARAMS(self),
                                        .buffers = {wn_input(plan, 0), wn_output(plan, 0)},
                                        .cycles = self.seconds > 0 ? 0 : 10});
}

#define PLANT(id, op_name, its_family, ...)                                                                            \
    static wn_status prepare_##id(const wn_problem *problem, const int *knobs, wn_plan_builder *plan) {                \
        (void)knobs;                                                                                                   \
        return prepare(problem, plan, (behaviour){__VA_ARGS__});                                                       \
    }                                                                                                                  \
    static const wn_variant id = {sizeof(wn_variant),     .name = "planted." #id,  .op = (op_name),                    \
                                  .family = (its_family), .dtypes = WN_DTYPES_F32, .prepare = prepare_##id}

PLANT(slow_neg, "neg", WN_FAMILY_PLUGIN, NEG, 2e-5);
PLANT(slow_abs, "abs", WN_FAMILY_PLUGIN, ABS, 2e-5);
PLANT(slow_floor, "floor", WN_FAMILY_PLUGIN, FLOOR, 2e-4);
PLANT(spoiling, "neg", WN_FAMILY_PLUGIN, NEG, 0, SLOWS);
PLANT(corrupting, "neg", WN_FAMILY_PLUGIN, NEG, 0, CORRUPTS);
PLANT(lethal, "neg", WN_FAMILY_PLUGIN, NEG, 0, KILLS);
PLANT(stalling, "neg", WN_FAMILY_PLUGIN, NEG, 0, HANGS);
PLANT(quick_floor, "floor", WN_FAMILY_PLUGIN, FLOOR);
/* It comes before slow_floor with the same estimate, and so is the default. */
PLANT(wrong_floor, "floor", WN_FAMILY_PLUGIN, WRONG_FLOOR, 1e-6);

int main(int argc, char **argv) {
    static const wn_variant *const optional[] = {&spoiling, &corrupting,  &lethal,
                                                 &stalling, &quick_floor, &wrong_floor};
    const char *wanted = getenv("PLANTED");
    const wn_variant *variants[3 + WN_COUNT(optional)];
    size_t count = 0;
    for (size_t i = 0; i < WN_COUNT(optional); i++)
        if (wanted && strstr(wanted, strchr(optional[i]->name, '.') + 1))
            variants[count++] = optional[i];
    variants[count++] = &slow_neg;
    variants[count++] = &slow_abs;
    variants[count++] = &slow_floor;
    const wn_catalog catalog = {sizeof catalog, NULL, 0, variants, count};
    return wn_tuner_main(argc, argv, (const wn_catalog *const[]){&catalog}, 1);
}
