add_library(test-sandbox STATIC sandbox.c)
target_compile_definitions(test-sandbox PUBLIC _GNU_SOURCE)
target_link_libraries(test-sandbox PUBLIC winnow-db PkgConfig::criterion)

wn_add_suite(db SOURCES test_db.c LIBRARIES test-sandbox)
wn_add_suite(rules SOURCES test_rules.c LIBRARIES test-sandbox test-support)
