/* What the tests of policy share. All that these make lasts until release_all. */
#ifndef WN_TESTS_DISPATCH_POLICY_FIXTURE_H
#define WN_TESTS_DISPATCH_POLICY_FIXTURE_H

#include "dispatch/policy.h"
#include "dispatch/table.h"
#include "tests/support/support.h"

/* Options on the built-in catalog, with these fields. */
#define OPTIONS(...) (&(wn_context_options){sizeof(wn_context_options), wn_builtin_catalog(), __VA_ARGS__})
#define PINS(...) .pins = (const char *[]){__VA_ARGS__}, .pin_count = WN_COUNT(((const char *[]){__VA_ARGS__}))
#define BANS(...) .bans = (const char *[]){__VA_ARGS__}, .ban_count = WN_COUNT(((const char *[]){__VA_ARGS__}))

wn_context *context_with(const wn_context_options *options);

/* For this device. Sorts the rows. */
const wn_table *table_with(wn_table_row *rows, size_t count);

/* A draft of the dispatched plan. */
const wn_plan *dispatched(const wn_context *context, const char *problem);

/* For a suite's .init: the tests must not depend on the environment that they are run in. */
void clear_environment(void);

/* For a suite's .fini. */
void release_all(void);

#endif
