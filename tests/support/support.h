/* Short forms of the steps that tests of the runtime share. Each fails the test where the library gives an error. */
#ifndef WN_TESTS_SUPPORT_H
#define WN_TESTS_SUPPORT_H

#include <string.h>

#include <criterion/criterion.h>

#include "tuner/check/check.h"

/* Where calls under test put their errors. */
extern wn_error error;

#define assert_ok(call) cr_assert_eq(call, WN_OK, "%s", error.message)
#define assert_contains(text, part) cr_assert(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

/* The built-in catalog, and `plugin` unless that is NULL. */
wn_context *make_context(int threads, const wn_catalog *plugin, const wn_table *table);

wn_problem problem_of(const wn_context *context, const char *text);
wn_choice choice_of(const wn_context *context, const char *text);

/* A plan with no data, of the given choice or else the dispatched one. */
wn_plan *draft_of(const wn_context *context, const char *problem, const char *choice);

wn_verdict verdict_of(const wn_context *context, const char *problem, const char *choice);

/* The name of a SIMD variant in the ISA that every CPU of this architecture has. */
#ifdef __aarch64__
#define BASE_ISA "neon"
#else
#define BASE_ISA "v128"
#endif

#define CATALOG_OF(list)                                                                                               \
    { .size = sizeof(wn_catalog), .variants = (list), .variant_count = WN_COUNT(list) }

#endif
