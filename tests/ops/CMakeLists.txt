wn_add_suite(ops SOURCES test_problems.c LIBRARIES test-support)
