/* Launches of shaders/elementwise.glsl. */
#ifndef WN_VARIANTS_VULKAN_ELEMENTWISE_H
#define WN_VARIANTS_VULKAN_ELEMENTWISE_H

#include "variants/vulkan/launch.h"

/* The workgroup's size, and the elements of a thread. */
extern const wn_knob wn_elementwise_knobs[2];

typedef struct wn_formula {
    const wn_shader *shader;
    int id, option;
    bool relu, may_fail, copies;
    float arguments[3];
    double operations;
} wn_formula;

/* The regions are the output and up to three inputs, which broadcast to it. */
wn_status wn_launch_formula(wn_plan_builder *plan, const wn_formula *formula, const wn_plan_region regions[4],
                            const int *knobs);

/* For elements of any dtype. With `unless_same`, it is left out where both are the same memory. */
wn_status wn_launch_copy(wn_plan_builder *plan, wn_plan_region from, wn_plan_region to, bool unless_same);

#endif
