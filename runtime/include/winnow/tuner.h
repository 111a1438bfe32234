/* Every command of `winnow`, for a program that brings variants of its own. Link libwinnow-tuner. */
#ifndef WINNOW_TUNER_H
#define WINNOW_TUNER_H

#include <winnow/context.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Runs the command that the arguments name, and returns the exit status. Call it first thing in main, with main's own
 * arguments: the tuner starts this executable again as its worker, and that must arrive here with the same catalogs. */
int wn_tuner_main(int argc, char **argv, const wn_catalog *const *plugins, size_t plugin_count);

#ifdef __cplusplus
}
#endif

#endif
