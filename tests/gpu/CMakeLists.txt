# A Vulkan loader that misbehaves on request, and a tanh that is slow enough for a software driver to beat.
add_library(odd-vulkan SHARED odd_vulkan.c)
set_target_properties(odd-vulkan PROPERTIES OUTPUT_NAME vulkan SUFFIX .so.1 NO_SONAME ON
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/odd)
target_include_directories(odd-vulkan SYSTEM PRIVATE ${WINNOW_VULKAN_HEADERS})
add_library(slow-tanh MODULE slow_tanh.c)
foreach(target odd-vulkan slow-tanh)
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
    target_link_libraries(${target} PRIVATE m ${CMAKE_DL_LIBS})
endforeach()
