/* Usage: embed NAME SPIRV OUTPUT
 * The build runs this to write the C source of wn_shader_NAME. It leaves out the names that are only for debugging. */
#include <stdio.h>
#include <string.h>

#include "variants/vulkan/packing/spirv_coder.h"

enum { MOST_WORDS = 1 << 18 };
enum { OP_SOURCE_EXTENSION = 4, OP_MEMBER_NAME = 6, OP_CAPABILITY = 17, GROUP_NON_UNIFORM = 61, MATRICES = 6022 };

static uint32_t words[MOST_WORDS], unpacked[MOST_WORDS];
static unsigned char packed[16 * MOST_WORDS];
static wn_spirv_model packing, unpacking;

static size_t strip(size_t count, bool *has_subgroups) {
    size_t kept = WN_SPIRV_HEADER_WORDS;
    for (size_t at = kept, length = 0; at < count; at += length) {
        const uint32_t opcode = words[at] & 0xffff;
        length = words[at] >> 16;
        if (length == 0 || at + length > count)
            return 0;
        *has_subgroups |= opcode == OP_CAPABILITY && (words[at + 1] == GROUP_NON_UNIFORM || words[at + 1] == MATRICES);
        if (opcode < OP_SOURCE_EXTENSION || opcode > OP_MEMBER_NAME) {
            memmove(&words[kept], &words[at], length * sizeof *words);
            kept += length;
        }
    }
    return kept;
}

static int fail(const char *path, const char *reason) {
    fprintf(stderr, "embed: %s %s\n", path, reason);
    return 1;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return fail("needs", "a name, a SPIR-V file and an output");
    FILE *file = fopen(argv[2], "rb");
    if (!file)
        return fail(argv[2], "cannot be read");
    size_t count = fread(words, sizeof *words, MOST_WORDS, file);
    fclose(file);
    bool has_subgroups = false;
    if (count <= WN_SPIRV_HEADER_WORDS || count == MOST_WORDS || !(count = strip(count, &has_subgroups)))
        return fail(argv[2], "is damaged or too large");
    const size_t bytes = wn_spirv_pack(&packing, words, count, packed);
    wn_spirv_unpack(&unpacking, packed, unpacked, count);
    if (memcmp(words, unpacked, count * sizeof *words) != 0)
        return fail(argv[2], "does not come back from its packing");

    if (!(file = fopen(argv[3], "w")))
        return fail(argv[3], "cannot be written");
    fputs("#include \"variants/vulkan/shader.h\"\n\nstatic const unsigned char packed[] = {", file);
    for (size_t i = 0; i < bytes; i++)
        fprintf(file, "%s%d,", i % 24 ? "" : "\n", packed[i]);
    fprintf(file, "};\nconst wn_shader wn_shader_%s = {\"%s\", packed, %zu, %d};\n", argv[1], argv[1], count,
            has_subgroups);
    return fclose(file) == 0 ? 0 : fail(argv[3], "cannot be written");
}
