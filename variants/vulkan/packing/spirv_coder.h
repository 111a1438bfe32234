/* Packs SPIR-V to about half of what gzip leaves. The build packs and the library unpacks, and both
 * go through the one model here, which predicts each bit from the words before it. */
#ifndef WN_VARIANTS_VULKAN_SPIRV_CODER_H
#define WN_VARIANTS_VULKAN_SPIRV_CODER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WN_SPIRV_HEADER_WORDS 5
#define WN_SPIRV_CONTEXTS (1U << 18)

/* The zeros and ones that have followed each context. Starts zeroed. */
typedef struct wn_spirv_model {
    struct wn_spirv_context {
        uint16_t tag;
        uint8_t counts[2];
    } seen[WN_SPIRV_CONTEXTS];
} wn_spirv_model;

/* Returns the bytes that it wrote. */
size_t wn_spirv_pack(wn_spirv_model *model, uint32_t *words, size_t count, unsigned char *packed);
void wn_spirv_unpack(wn_spirv_model *model, const unsigned char *packed, uint32_t *words, size_t count);

#endif
