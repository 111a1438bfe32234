find_package(Threads REQUIRED)

add_library(model-fixture STATIC fixture.c onnx_writer.c)
target_link_libraries(model-fixture PUBLIC winnow-graph PkgConfig::criterion)

wn_add_suite(graph SOURCES test_observer.c test_program.c test_promotion.c test_segments.c test_views.c
                   LIBRARIES model-fixture Threads::Threads)

# It writes tables, which the database's library does.
if(WINNOW_TUNER)
    wn_add_suite(lineups SOURCES test_lineups.c LIBRARIES model-fixture winnow-db)
endif()
