# A Debian cross compiler, named by `triplet`. WINNOW_SYSROOT may name a folder with the target's libraries, laid out as
# Debian's packages are; scripts/cross.sh makes one. Otherwise they are taken from where multiarch packages put them.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${triplet}-gcc)
set(CMAKE_LIBRARY_ARCHITECTURE ${triplet})

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WINNOW_SYSROOT)
set(ENV{PKG_CONFIG_LIBDIR} ${WINNOW_SYSROOT}/usr/lib/${triplet}/pkgconfig)
if(WINNOW_SYSROOT)
    set(ENV{PKG_CONFIG_SYSROOT_DIR} ${WINNOW_SYSROOT})
    set(CMAKE_FIND_ROOT_PATH ${WINNOW_SYSROOT})
    set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
    set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
    set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
endif()
