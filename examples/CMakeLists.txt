add_executable(run-model run_model.c)
target_link_libraries(run-model PRIVATE winnow-graph winnow-db)
