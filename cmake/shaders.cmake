# Compiles shaders/*.comp to SPIR-V, and that to C sources which define wn_shader_NAME.

set(WN_SHADERS ${PROJECT_SOURCE_DIR}/shaders)
set(WN_EMBEDDED ${PROJECT_BINARY_DIR}/shaders)

# Appends the source to `embedded`. Further arguments are for glslc.
function(wn_embed_shader name source)
    set(stem ${WN_EMBEDDED}/${name})
    add_custom_command(OUTPUT ${stem}.c BYPRODUCTS ${stem}.spv
                       COMMAND ${WINNOW_GLSLC} -Werror ${ARGN} ${source} -o ${stem}.spv
                       COMMAND ${WN_EMBEDDED}/embed ${name} ${stem}.spv ${stem}.c
                       DEPENDS ${source} ${includes} ${WN_EMBEDDED}/embed ${WINNOW_GLSLC}
                       COMMENT "Compiling the shader ${name}" VERBATIM)
    set(embedded ${embedded} ${stem}.c PARENT_SCOPE)
endfunction()

# Variants decline a shader that has no code.
function(wn_leave_shader_out name)
    file(CONFIGURE OUTPUT ${WN_EMBEDDED}/no_${name}.c CONTENT
         "#include \"variants/vulkan/shader.h\"\nconst wn_shader wn_shader_${name} = {\"${name}\"};\n")
    set(embedded ${embedded} ${WN_EMBEDDED}/no_${name}.c PARENT_SCOPE)
endfunction()

# Also has the compiler's version count in the fingerprints of the group `vulkan`.
function(wn_embed_shaders result)
    file(GLOB sources CONFIGURE_DEPENDS ${WN_SHADERS}/*.comp)
    file(GLOB includes CONFIGURE_DEPENDS ${WN_SHADERS}/*.glsl ${WN_SHADERS}/*.h)
    file(GLOB packer CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/variants/vulkan/packing/*.c)
    file(MAKE_DIRECTORY ${WN_EMBEDDED})
    add_custom_command(OUTPUT ${WN_EMBEDDED}/embed
                       COMMAND ${WN_HOST_CC} -std=c11 -O2 -I${PROJECT_SOURCE_DIR} ${packer} -o ${WN_EMBEDDED}/embed
                       DEPENDS ${packer} ${PROJECT_SOURCE_DIR}/variants/vulkan/packing/spirv_coder.h
                       COMMENT "Building the packer of shaders" VERBATIM)
    execute_process(COMMAND ${WINNOW_GLSLC} --version OUTPUT_VARIABLE version)
    string(SHA256 version "${version}")
    set_target_properties(winnow-vulkan PROPERTIES WN_FLAGS ${version})

    set(embedded "")
    list(FILTER sources EXCLUDE REGEX "/product_coopmat\\.comp$")
    foreach(source IN LISTS sources)
        get_filename_component(name ${source} NAME_WE)
        wn_embed_shader(${name} ${source} --target-env=vulkan1.1)
        if(name MATCHES "^(delta|extremes|gemv|levels|norm|softmax|totals)$")
            wn_embed_shader(${name}_subgroups ${source} --target-env=vulkan1.1 -DSUBGROUPS)
        endif()
    endforeach()

    set(probe ${WN_EMBEDDED}/probe.comp)
    file(WRITE ${probe} "#version 450\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}\n")
    execute_process(COMMAND ${WINNOW_GLSLC} --target-env=vulkan1.2 ${probe} -o ${probe}.spv RESULT_VARIABLE too_old
                    ERROR_QUIET)
    if(too_old)
        message(STATUS "Winnow: building without the shaders for cooperative matrices: ${WINNOW_GLSLC} is too old")
        wn_leave_shader_out(product_coopmat)
        wn_leave_shader_out(product_coopmat_integers)
    else()
        wn_embed_shader(product_coopmat ${WN_SHADERS}/product_coopmat.comp --target-env=vulkan1.2)
        wn_embed_shader(product_coopmat_integers ${WN_SHADERS}/product_coopmat.comp --target-env=vulkan1.2 -DINTEGERS)
    endif()
    set(${result} ${embedded} PARENT_SCOPE)
endfunction()
