# The shared object through which Python drives Winnow, for the benchmark and the conformance tests.

add_library(winnow-bridge MODULE bridge.c)
target_link_libraries(winnow-bridge PRIVATE -Wl,--whole-archive winnow-db winnow-graph winnow -Wl,--no-whole-archive)
