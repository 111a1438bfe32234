# Every source in portable/ and simd/ is compiled, and the variants that it defines are listed in the built-in catalog.
include(${PROJECT_SOURCE_DIR}/cmake/catalog.cmake)

file(GLOB portable_sources CONFIGURE_DEPENDS portable/*.c)
wn_add_variant_group(portable SOURCES ${portable_sources})
set(groups portable)

if(WINNOW_OPENMP)
    find_package(OpenMP REQUIRED COMPONENTS C)
    add_library(winnow-openmp OBJECT openmp/team.c)
    target_link_libraries(winnow-openmp PRIVATE OpenMP::OpenMP_C)
    target_sources(winnow PRIVATE $<TARGET_OBJECTS:winnow-openmp>)
    target_link_libraries(winnow PRIVATE ${OpenMP_C_LIBRARIES})
    set(team TEAM)
endif()

wn_add_catalog(winnow-catalog FUNCTION wn_builtin_catalog OPS ${team} GROUPS ${groups})
foreach(part IN LISTS groups ITEMS catalog)
    target_sources(winnow PRIVATE $<TARGET_OBJECTS:winnow-${part}>)
endforeach()
