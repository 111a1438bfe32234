# libwinnow-graph: graphs, programs and the readers of model formats. It needs no operating system.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c ../formats/*.c)
add_library(winnow-graph STATIC ${sources})
target_link_libraries(winnow-graph PUBLIC winnow)
wn_publish(winnow-graph winnow runtime)

target_compile_options(winnow-graph PRIVATE ${WN_FOR_SIZE})

# The lists of linked.h, in a file of their own so that a program may bring others.
file(GLOB listed CONFIGURE_DEPENDS passes.c ../formats/readers.c ../formats/tflite/import_*.c)
set(script ${PROJECT_SOURCE_DIR}/cmake/write_linked.cmake)
add_custom_command(OUTPUT linked.c COMMAND ${CMAKE_COMMAND} "-DSOURCES=${listed}" -DOUTPUT=linked.c -P ${script}
                   DEPENDS ${script} ${listed} COMMENT "Listing readers, importers and passes" VERBATIM)
target_sources(winnow-graph PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/linked.c)

# Each onnx/import_NAME.c defines the rows wn_onnx_NAME, so a new importer touches one file.
file(GLOB importers CONFIGURE_DEPENDS ../formats/onnx/import_*.c)
list(TRANSFORM importers REPLACE ".*/import_(.*)\\.c$" "wn_onnx_\\1")
list(JOIN importers ", " names)
list(JOIN importers "[], " declarations)
file(CONFIGURE OUTPUT onnx_lists.h CONTENT "extern const wn_onnx_row ${declarations}[];\n#define WN_ONNX_LISTS ${names}\n")
target_include_directories(winnow-graph PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
