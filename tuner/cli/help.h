/* The option tables, put into words for people and for the shell. */
#ifndef WN_TUNER_CLI_HELP_H
#define WN_TUNER_CLI_HELP_H

#include "tuner/cli/options.h"

void wn_print_overview(const wn_command *const *commands, size_t count);
void wn_print_help(const wn_command *command);

/* winnow(1), in roff. */
void wn_print_manual(const wn_command *const *commands, size_t count);

/* A script for bash. */
void wn_print_completion(const wn_command *const *commands, size_t count);

#endif
