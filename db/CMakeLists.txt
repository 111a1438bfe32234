find_package(SQLite3 3.24 REQUIRED)

add_library(winnow-db STATIC connection.c load_table.c read.c schema.c sql.c table_writer.c write.c)
target_compile_definitions(winnow-db PRIVATE _POSIX_C_SOURCE=200809L)
target_link_libraries(winnow-db PUBLIC winnow SQLite::SQLite3)
