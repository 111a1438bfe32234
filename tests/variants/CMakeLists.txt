wn_add_suite(kernels SOURCES test_checker.c test_functions.c LIBRARIES test-support)

# Few machines and no emulator run AVX-512. This builds the SIMD sources with its 16 lanes and 32 registers over plain
# vectors, which checks its tiles and tails anywhere; only the few intrinsics in isa/avx512.h need the real thing.
option(WINNOW_TEST_WIDE "Also check the SIMD sources at AVX-512's width, which is slow to compile" OFF)
if(WINNOW_TEST_WIDE)
    wn_add_isa(wide -O1 -Wno-psabi)
    wn_add_catalog(wide-catalog FUNCTION wn_wide_catalog GROUPS wide)
    add_executable(check-wide-variants check_variants.c)
    target_compile_definitions(check-wide-variants PRIVATE WN_TEST_WIDE_ISA)
    target_link_libraries(check-wide-variants PRIVATE winnow-check winnow-wide wide-catalog)
    add_test(NAME wide-variants COMMAND check-wide-variants)
endif()
