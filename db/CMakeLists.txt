find_package(SQLite3 3.24 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(winnow-db STATIC ${sources})
target_compile_definitions(winnow-db PRIVATE _POSIX_C_SOURCE=200809L)
target_link_libraries(winnow-db PUBLIC winnow SQLite::SQLite3)
