add_library(winnow-check STATIC case.c check.c guarded.c vary.c)
target_link_libraries(winnow-check PUBLIC winnow)
