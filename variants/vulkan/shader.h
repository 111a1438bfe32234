/* A compiled shader, as the build embeds it. */
#ifndef WN_VARIANTS_VULKAN_SHADER_H
#define WN_VARIANTS_VULKAN_SHADER_H

#include "ops/gpu.h"
#include "shaders/arguments.h"

struct wn_shader {
    const char *name;
    const unsigned char *packed; /* by packing/spirv_coder.h; NULL where the build's compiler is too old for it */
    size_t words;                /* of SPIR-V */
    bool has_subgroups;
};

#endif
