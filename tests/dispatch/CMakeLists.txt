find_package(Threads REQUIRED)
wn_add_suite(dispatch SOURCES test_dispatch.c test_plans.c LIBRARIES test-support Threads::Threads)

if(WINNOW_OPENMP)
    add_executable(check-warm-runs check_warm_runs.c ../graph/onnx_writer.c)
    target_link_libraries(check-warm-runs PRIVATE winnow-graph winnow-check)
    add_test(NAME warm-runs COMMAND check-warm-runs)
endif()
