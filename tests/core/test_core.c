#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/platform.h"
#include "tests/support/support.h"

static const char *printed(float value) {
    static char data[64];
    wn_text text = wn_text_over(data, sizeof data);
    wn_print(&text, "%g", value);
    return data;
}

Test(text, integers_print_as_printf_prints_them) {
    char ours[200], theirs[200];
    wn_text text = wn_text_over(ours, sizeof ours);
#define SAMPLE                                                                                                         \
    "%d %u %ld %lld %zu %016llx %c %.*s 100%%", INT_MIN, UINT_MAX, -5L, LLONG_MIN, SIZE_MAX, 0xabULL, 'x', 2, "abc"
    wn_print(&text, SAMPLE);
    snprintf(theirs, sizeof theirs, SAMPLE);
    cr_assert_str_eq(ours, theirs);
}

Test(text, floats_print_with_the_fewest_digits) {
    cr_assert_str_eq(printed(6), "6");
    cr_assert_str_eq(printed(0.1F), "0.1");
    cr_assert_str_eq(printed(-1500.25F), "-1500.25");
    cr_assert_str_eq(printed(1e-5F), "1e-5");
    cr_assert_str_eq(printed(1e-12F), "1e-12");
    cr_assert_str_eq(printed(3.4028235e38F), "3.4028235e38");
    cr_assert_str_eq(printed(-INFINITY), "-inf");
}

Test(text, any_float_reads_back_the_same_here_and_in_the_c_library) {
    wn_random random = {1};
    for (int i = 0; i < 100000; i++) {
        const uint32_t bits = (uint32_t)wn_random_bits(&random);
        float value, back = 0;
        memcpy(&value, &bits, sizeof value);
        const char *text = printed(value), *cursor = text;
        if (!isnan(value) && !(wn_scan_float(&cursor, &back) && back == value && strtof(text, NULL) == value))
            cr_assert_fail("%.9g prints as %s", value, text);
    }
}

Test(text, an_integer_past_64_bits_is_refused) {
    int64_t value = 0;
    const char *lowest = "-9223372036854775808", *too_high = "9223372036854775808";
    cr_assert(wn_scan_int(&lowest, &value) && value == INT64_MIN);
    cr_assert_not(wn_scan_int(&too_high, &value));
}

Test(text, what_does_not_fit_is_cut_and_counted) {
    char data[4];
    wn_text text = wn_text_over(data, sizeof data);
    wn_print(&text, "%s", "abcdef");
    cr_assert_str_eq(data, "abc");
    cr_assert_eq(text.length, 6);
}

Test(map, the_hash_is_fnv_1a) {
    cr_assert_eq(wn_hash(WN_HASH_SEED, "foobar", 6), UINT64_C(0x85944171f73967e8));
}

Test(map, keeps_every_key_as_it_grows) {
    static int keys[1000];
    wn_map map = {0};
    for (int i = 0; i < 1000; i++) {
        keys[i] = i;
        cr_assert(wn_map_put(&map, &keys[i], sizeof keys[i], &keys[i]));
    }
    for (int i = 0; i <= 1000; i++)
        cr_assert_eq(wn_map_get(&map, &i, sizeof i), i < 1000 ? &keys[i] : NULL);
    wn_map_release(&map);
}

Test(memory, sizes_that_overflow_are_refused) {
    wn_pool pool = {0};
    cr_assert_null(wn_allocate_zeroed(NULL, SIZE_MAX / 2, 4));
    cr_assert_null(wn_pool_allocate(&pool, SIZE_MAX / 2, 4));
    cr_assert_null(wn_pool_allocate_aligned(&pool, SIZE_MAX - 8));
}

Test(memory, a_struct_from_an_older_or_newer_caller_is_read_by_its_size) {
    typedef struct sized {
        size_t size, old, middle;
    } sized;
    sized copy;
    assert_ok(wn_read_sized(&(sized){2 * sizeof(size_t), 7, 9}, &copy, sizeof copy, "sized", &error));
    cr_assert(copy.old == 7 && copy.middle == 0);

    size_t newer[4] = {sizeof newer, 1, 2, 0};
    assert_ok(wn_read_sized(newer, &copy, sizeof copy, "sized", &error));
    newer[3] = 1;
    cr_assert_eq(wn_read_sized(newer, &copy, sizeof copy, "sized", &error), WN_ERROR_UNSUPPORTED);
    cr_assert_eq(wn_read_sized(&(sized){0}, &copy, sizeof copy, "sized", &error), WN_ERROR_ARGUMENT);
    assert_contains(error.message, "sizeof(sized)");
}

Test(platform, what_is_no_file_is_named) {
    wn_mapping mapping;
    cr_assert_eq(wn_platform_map(WN_TEST_SOURCE_DIR, &mapping, &error), WN_ERROR_IO);
    assert_contains(error.message, "is a folder");
    cr_assert_eq(wn_platform_map(WN_TEST_SOURCE_DIR "/missing.onnx", &mapping, &error), WN_ERROR_IO);
    assert_contains(error.message, "missing.onnx: No such file");
}
