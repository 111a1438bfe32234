# 32-bit Arm Linux with hardware floats, with Debian's gcc-arm-linux-gnueabihf and libc6-dev-armhf-cross.

set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(triplet arm-linux-gnueabihf)
include(${CMAKE_CURRENT_LIST_DIR}/debian-cross.cmake)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-arm -cpu cortex-a7 -L /usr/${triplet})
