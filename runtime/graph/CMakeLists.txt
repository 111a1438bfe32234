# libwinnow-graph: graphs, programs and the readers of model formats. It needs no operating system.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c ../formats/*.c)
add_library(winnow-graph STATIC ${sources})
target_link_libraries(winnow-graph PUBLIC winnow)
