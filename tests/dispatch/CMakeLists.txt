find_package(Threads REQUIRED)
wn_add_suite(dispatch SOURCES test_dispatch.c test_plans.c test_cache.c test_tables.c test_tally.c
             ../graph/onnx_writer.c ${PROJECT_SOURCE_DIR}/db/table_writer.c LIBRARIES test-support winnow-graph Threads::Threads)
target_compile_definitions(test-dispatch PRIVATE _GNU_SOURCE)

if(WINNOW_OPENMP AND WINNOW_TUNER)
    wn_add_suite(policy SOURCES policy_fixture.c test_overrides.c test_precision.c test_reproducible.c
                 ../graph/onnx_writer.c LIBRARIES test-support winnow-graph winnow-db)
    target_compile_definitions(test-policy PRIVATE _GNU_SOURCE)
endif()

if(WINNOW_OPENMP)
    add_executable(check-warm-runs check_warm_runs.c ../graph/onnx_writer.c)
    target_link_libraries(check-warm-runs PRIVATE winnow-graph winnow-check)
    add_test(NAME warm-runs COMMAND check-warm-runs)
endif()
