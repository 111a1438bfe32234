# Every source in portable/ and simd/ is compiled, and the variants that it defines are listed in the built-in catalog.
include(${PROJECT_SOURCE_DIR}/cmake/catalog.cmake)

file(GLOB portable_sources CONFIGURE_DEPENDS portable/*.c)
wn_add_variant_group(portable SOURCES ${portable_sources})

# Widest first: of two choices with one estimate, the default is the first.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    wn_add_isa(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma)
    wn_add_isa(avx2 -mavx2 -mfma)
    wn_add_isa(v128)
    set(groups portable avx512 avx2 v128)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    # Scheduling before register allocation makes gcc spill the tiles' sums.
    if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
        set(neon_flags -fno-schedule-insns)
    endif()
    wn_add_isa(neon ${neon_flags})
    set(groups portable neon)
else()
    wn_add_isa(v128)
    set(groups portable v128)
endif()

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
