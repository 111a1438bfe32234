# Every source in portable/ and simd/ is compiled, and the variants that it defines are listed in the built-in catalog.
include(${PROJECT_SOURCE_DIR}/cmake/catalog.cmake)

file(GLOB portable_sources CONFIGURE_DEPENDS portable/*.c)
wn_add_variant_group(portable SOURCES ${portable_sources})

# Widest first: of two choices with one estimate, the default is the first.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    set(isas avx512 avx2 v128)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    set(isas neon)
else()
    set(isas v128)
endif()
set(avx512_flags -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c)
set(avx2_flags -mavx2 -mfma -mf16c)
# Scheduling before register allocation makes gcc spill the tiles' sums.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    set(neon_flags -fno-schedule-insns)
    # These have long chains of dependent steps instead, which only that scheduling interleaves.
    set_source_files_properties(simd/kernels_f32.c simd/softmax.c simd/attention_blocks.c PROPERTIES COMPILE_OPTIONS
                                "-fschedule-insns;-fsched-pressure")
endif()

foreach(isa IN LISTS WINNOW_ISAS)
    if(NOT isa IN_LIST isas AND NOT isa STREQUAL "none")
        message(FATAL_ERROR "WINNOW_ISAS names ${isa}, but ${CMAKE_SYSTEM_PROCESSOR} has ${isas}")
    endif()
endforeach()
set(groups portable)
foreach(isa IN LISTS isas)
    if(NOT WINNOW_ISAS OR isa IN_LIST WINNOW_ISAS)
        wn_add_isa(${isa} ${${isa}_flags})
        list(APPEND groups ${isa})
    endif()
endforeach()

add_library(winnow-peak OBJECT peak.c)
list(TRANSFORM groups PREPEND WN_BUILT_ OUTPUT_VARIABLE built)
target_compile_definitions(winnow-peak PRIVATE ${built})

if(WINNOW_OPENMP)
    add_library(winnow-openmp OBJECT openmp/team.c)
    target_link_libraries(winnow-openmp PRIVATE OpenMP::OpenMP_C)
    target_sources(winnow PRIVATE $<TARGET_OBJECTS:winnow-openmp>)
    # By name, so that an installed package holds no path of this machine's compiler.
    set(WN_OPENMP_NAMES ${OpenMP_C_LIB_NAMES} PARENT_SCOPE)
    foreach(name path IN ZIP_LISTS OpenMP_C_LIB_NAMES OpenMP_C_LIBRARIES)
        target_link_libraries(winnow PRIVATE $<BUILD_INTERFACE:${path}> $<INSTALL_INTERFACE:${name}>)
    endforeach()
    set(team TEAM)
else()
    target_compile_definitions(winnow INTERFACE WN_NO_OPENMP)
endif()

wn_add_catalog(winnow-catalog FUNCTION wn_builtin_catalog OPS ${team} GROUPS ${groups})
foreach(part IN LISTS groups ITEMS peak catalog)
    target_sources(winnow PRIVATE $<TARGET_OBJECTS:winnow-${part}>)
endforeach()
