# Its `syscall` is exported, so that PAPI's calls arrive there.
add_executable(winnow-planted planted.c planted_perf.c)
set_target_properties(winnow-planted PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(winnow-planted PRIVATE _GNU_SOURCE)
target_link_libraries(winnow-planted PRIVATE winnow-tuner ${CMAKE_DL_LIBS})

wn_add_suite(tuner SOURCES command.c model.c test_bad_input.c test_commands.c test_measure.c test_race.c test_search.c
                           test_tune.c
                   LIBRARIES winnow-tuner test-sandbox)
add_dependencies(test-tuner winnow-cli winnow-planted run-model)

wn_add_suite(agreement SOURCES test_agreement.c LIBRARIES winnow-tuner model-fixture)
