wn_add_suite(core SOURCES test_core.c LIBRARIES test-support)

# The runtime with no operating system and no C library. A sanitizer would bring its own.
if(NOT WINNOW_SANITIZE AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
    get_target_property(core_sources winnow-core SOURCES)
    add_library(core-freestanding OBJECT ${core_sources} ${PROJECT_SOURCE_DIR}/runtime/core/platform_none.c)
    target_compile_options(core-freestanding PRIVATE -ffreestanding -fno-stack-protector -U_FORTIFY_SOURCE)
    set_target_properties(core-freestanding PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # linted once is enough
    wn_add_catalog(portable-catalog FUNCTION wn_builtin_catalog OPS GROUPS portable)

    # Nothing is dropped from the link, so any call beyond <string.h> and <math.h> fails it, in models' code too.
    add_executable(check-freestanding check_freestanding.c bare_libc.c)
    target_compile_options(check-freestanding PRIVATE -ffreestanding -fno-stack-protector -fno-builtin)
    target_link_options(check-freestanding PRIVATE -nostdlib -static -Wl,-e,start)
    target_sources(check-freestanding PRIVATE $<TARGET_OBJECTS:winnow-graph>)
    target_link_libraries(check-freestanding PRIVATE core-freestanding winnow-portable portable-catalog gcc)
    add_test(NAME freestanding COMMAND check-freestanding)
endif()
