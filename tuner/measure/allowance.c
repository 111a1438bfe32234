#include "tuner/measure/allowance.h"

#include <math.h>

/* AddressSanitizer slows all code, shadows all memory, and holds on to 256 MB of what was freed. */
#ifdef __SANITIZE_ADDRESS__
#define SLOWDOWN 5.0
#define BULK 2.0
#else
#define SLOWDOWN 1.0
#define BULK 1.0
#endif

/* Operations or bytes per second: far below what a reference does on a small board. */
#define SLOWEST_RATE 1e7

#define HOPELESS_RATIO 50.0

/* An element's inputs and f64 expectations in every round take about 100 bytes, and a 7x7 im2col 200 more. */
#define BYTES_PER_ELEMENT 384.0
#define BYTES_PER_THREAD 0x1p24
#define LEAST_BYTES 0x1p28

#define DRIVER_BYTES 0x1p30
#define DRIVER_SECONDS 30.0

/* Per second and thread. A matrix unit does 8e12 int8 operations, and Winograd or an FFT saves a factor of 5 to 10. A
 * core stores 4e11 bytes into its first cache. */
#define FASTEST_OPERATIONS 1e14
#define FASTEST_STORES 1e12
#define ACCELERATOR_THREADS 100

double wn_time_allowance(const wn_problem *problem) {
    const wn_cost cost = wn_problem_cost(problem);
    return SLOWDOWN * (2 + (cost.operations + cost.bytes) / SLOWEST_RATE);
}

double wn_driver_allowance(void) {
    return SLOWDOWN * DRIVER_SECONDS;
}

void wn_yardstick_note(wn_yardstick *yardstick, double seconds, double cycles) {
    if (yardstick->seconds == 0 || seconds < yardstick->seconds)
        *yardstick = (wn_yardstick){seconds, cycles};
}

/* The bytes are for packing, which the yardstick may have been spared. */
double wn_race_allowance(const wn_problem *problem, const wn_yardstick *yardstick, double cycles) {
    if (yardstick->seconds == 0)
        return wn_time_allowance(problem);
    const double expected = yardstick->seconds * fmax(cycles / fmax(yardstick->cycles, 1), 1);
    const double setting_up = SLOWDOWN * (0.5 + wn_problem_cost(problem).bytes / (4 * SLOWEST_RATE));
    return fmin(setting_up + HOPELESS_RATIO * expected, wn_time_allowance(problem));
}

static double extent(const wn_operand *operand) {
    if (!wn_is_present(operand))
        return 0;
    const wn_span span = wn_span_of(operand);
    return fmax((double)(span.high - span.low), (double)wn_elements(operand));
}

double wn_memory_allowance(const wn_problem *problem, const wn_setting *setting) {
    double elements = 0;
    for (int i = 0; i < problem->input_count; i++)
        elements += extent(&problem->inputs[i]);
    for (int i = 0; i < problem->output_count; i++)
        elements += extent(&problem->outputs[i]);
    return BULK * (LEAST_BYTES + BYTES_PER_THREAD * setting->threads + (setting->gpu ? DRIVER_BYTES : 0) +
                   BYTES_PER_ELEMENT * elements);
}

/* Inputs are no measure, since a gather reads next to none of its table; nor is state, which may stay as it is. */
static double bytes_to_write(const wn_problem *problem) {
    unsigned state = 0;
    for (int i = 0; i < problem->input_count; i++)
        state |= problem->op->inputs[i].state ? 1U << problem->op->inputs[i].output : 0;
    double bytes = 0;
    for (int i = 0; i < problem->output_count; i++)
        bytes += state >> i & 1 ? 0 : (double)wn_dense_bytes(&problem->outputs[i]);
    return bytes;
}

double wn_time_floor(const wn_problem *problem, const wn_plan *plan) {
    const double bytes = bytes_to_write(problem);
    const double operations = problem->op->cost && bytes > 0 ? wn_problem_cost(problem).operations : 0;
    const double threads =
        plan->info.family == WN_FAMILY_VULKAN ? ACCELERATOR_THREADS : fmax(plan->schedule.threads, 1);
    return fmax(operations / FASTEST_OPERATIONS, bytes / FASTEST_STORES) / threads;
}
