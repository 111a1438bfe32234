# Each planted*.c with a main is `winnow` with a catalog from outside.
file(GLOB planted CONFIGURE_DEPENDS planted*.c)
list(FILTER planted EXCLUDE REGEX "/planted_perf\\.c$")
foreach(source ${planted})
    get_filename_component(name ${source} NAME_WE)
    string(REPLACE _ - name winnow-${name})
    add_executable(${name} ${source})
    target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
    target_link_libraries(${name} PRIVATE winnow-tuner ${CMAKE_DL_LIBS})
    list(APPEND planted_programs ${name})
endforeach()
# Its `syscall` is exported, so that PAPI's calls arrive there.
target_sources(winnow-planted PRIVATE planted_perf.c)
set_target_properties(winnow-planted PROPERTIES ENABLE_EXPORTS ON)
target_link_options(winnow-planted-ranges PRIVATE LINKER:--wrap=wn_builtin_catalog)

file(GLOB suites CONFIGURE_DEPENDS test_*.c)
list(FILTER suites EXCLUDE REGEX "/test_agreement\\.c$")
wn_add_suite(tuner SOURCES command.c model.c ${suites} LIBRARIES winnow-tuner test-sandbox)
add_dependencies(test-tuner winnow-cli ${planted_programs} run-model)

wn_add_suite(agreement SOURCES test_agreement.c LIBRARIES winnow-tuner model-fixture)
