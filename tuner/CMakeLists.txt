find_package(PkgConfig REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET GLOBAL hwloc>=2.4)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson>=2.10)
pkg_check_modules(PAPI REQUIRED IMPORTED_TARGET GLOBAL papi)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cli/*.c measure/*.c search/*.c)
list(FILTER sources EXCLUDE REGEX "/cli/main\\.c$")

add_library(winnow-tuner STATIC ${sources})
target_compile_definitions(winnow-tuner PRIVATE _GNU_SOURCE)
target_link_libraries(winnow-tuner PUBLIC winnow-check winnow-db winnow-graph PkgConfig::HWLOC PkgConfig::JANSSON
                                          PkgConfig::PAPI)

add_executable(winnow-cli cli/main.c)
set_target_properties(winnow-cli PROPERTIES OUTPUT_NAME winnow)
target_link_libraries(winnow-cli PRIVATE winnow-tuner)
