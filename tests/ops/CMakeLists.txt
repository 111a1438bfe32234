wn_add_suite(ops SOURCES test_problems.c LIBRARIES test-support)

add_executable(check-problems check_problems.c)
target_link_libraries(check-problems PRIVATE winnow-check)
add_test(NAME problems COMMAND check-problems)
