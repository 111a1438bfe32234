# libwinnow. variants/ adds the kernels and the built-in catalog to it.

file(GLOB portable_sources CONFIGURE_DEPENDS core/*.c ops/*.c ops/descriptors/*.c dispatch/*.c)
list(FILTER portable_sources EXCLUDE REGEX "/platform_[a-z]+\\.c$")
if(CMAKE_SYSTEM_NAME STREQUAL "Generic")
    set(platform core/platform_none.c)
else()
    set(platform core/platform_posix.c core/platform_sysfs.c core/platform_cgroup.c)
endif()

# All that needs no operating system.
add_library(winnow-core OBJECT ${portable_sources})

add_library(winnow STATIC $<TARGET_OBJECTS:winnow-core> ${platform})
target_include_directories(winnow PUBLIC include)
target_link_libraries(winnow PUBLIC m)

add_subdirectory(graph)
