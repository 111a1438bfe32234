add_library(test-support STATIC support.c)
target_link_libraries(test-support PUBLIC winnow-check PkgConfig::criterion)
