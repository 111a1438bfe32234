add_library(winnow-check STATIC attempt.c case.c check.c compare.c expect.c guarded.c oracle.c spots.c vary.c)
target_link_libraries(winnow-check PUBLIC winnow)
