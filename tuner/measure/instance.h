/* A program with inputs to run it on, and the comparison of two such. */
#ifndef WN_TUNER_MEASURE_INSTANCE_H
#define WN_TUNER_MEASURE_INSTANCE_H

#include "db/lineups.h"
#include "formats/tensor_file.h"
#include "graph/program.h"

typedef struct wn_instance {
    wn_program *program;
    size_t input_count, output_count;
    const void **inputs;
    bool made_up; /* some input is, and data decides a branch or a shape */
    wn_pool pool;
} wn_instance;

/* Makes a program and runs it once. `files` has one tensor per input, and must outlive the instance; where its data is
 * NULL, seeded values are made up. Release the instance whether or not this fails. */
wn_status wn_instance_start(wn_instance *instance, const wn_allocator *allocator, wn_model *model,
                            const wn_shape *shapes, const wn_tensor *files, wn_error *error);

/* The same for an instance whose plans matter and whose time does not: it keeps more of the segments that a run binds.
 * Unless it must run, it is a draft wherever data decides nothing. */
wn_status wn_instance_survey(wn_instance *instance, const wn_allocator *allocator, wn_model *model,
                             const wn_shape *shapes, const wn_tensor *files, bool must_run, wn_error *error);

void wn_instance_release(wn_instance *instance);

/* Seconds per run, over `runs` of them. Each starts with the variables as they were at first. */
wn_status wn_instance_time(const wn_instance *instance, int runs, double *seconds, wn_error *error);

/* Fills in how far the outputs of two instances of one model and shape differ, and their times from interleaved runs.
 * That takes about `seconds`, or longer where a few runs do. */
wn_status wn_instances_compare(const wn_instance *untuned, const wn_instance *tuned, double seconds,
                               wn_comparison *comparison, wn_error *error);

#endif
