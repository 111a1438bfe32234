find_package(Threads REQUIRED)
wn_add_suite(memory SOURCES test_knapsack.c test_lone_plans.c test_programs.c ../graph/onnx_writer.c
                    LIBRARIES test-support winnow-graph Threads::Threads)
