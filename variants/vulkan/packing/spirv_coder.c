#include "variants/vulkan/packing/spirv_coder.h"

enum { ORDERS = 5, NEAR = 64, AHEAD = 16, MOST_COUNT = 60 };

/* An arithmetic coder that has either `in` or `out`. */
typedef struct coder {
    wn_spirv_model *model;
    const unsigned char *in;
    unsigned char *out;
    uint32_t low, high, value;
    uint32_t contexts[ORDERS];
} coder;

static uint32_t mixed(uint32_t hash, uint64_t more) {
    hash = (hash + (uint32_t)more + 1) * 0x9e3779b1U;
    return hash ^ hash >> 15;
}

static bool code_bit(coder *self, uint32_t path, bool bit) {
    static const uint32_t weights[ORDERS] = {1, 4, 6, 16, 48};
    uint8_t *counts[ORDERS];
    uint32_t ones = 1, all = 2;
    for (int i = 0; i < ORDERS; i++) {
        const uint32_t hash = mixed(mixed(self->contexts[i], path), (uint32_t)i);
        struct wn_spirv_context *seen = &self->model->seen[hash % WN_SPIRV_CONTEXTS];
        if (seen->tag != hash / WN_SPIRV_CONTEXTS)
            *seen = (struct wn_spirv_context){(uint16_t)(hash / WN_SPIRV_CONTEXTS)};
        counts[i] = seen->counts;
        const uint32_t weight = weights[i] * (counts[i][0] && counts[i][1] ? 1 : 4);
        ones += weight * counts[i][1];
        all += weight * (uint32_t)(counts[i][0] + counts[i][1]);
    }
    const uint32_t middle = self->low + (uint32_t)((uint64_t)(self->high - self->low) * ones / all);
    bit = self->in ? self->value <= middle : bit;
    *(bit ? &self->high : &self->low) = middle + !bit;
    for (; (self->low ^ self->high) >> 24 == 0; self->low <<= 8, self->high = self->high << 8 | 0xff) {
        if (self->in)
            self->value = self->value << 8 | *self->in++;
        else
            *self->out++ = (unsigned char)(self->low >> 24);
    }
    for (int i = 0; i < ORDERS; i++) {
        counts[i][bit] += counts[i][bit] < MOST_COUNT;
        counts[i][!bit] = counts[i][!bit] > 2 ? counts[i][!bit] / 2 + 1 : counts[i][!bit];
    }
    return bit;
}

static uint64_t code_bits(coder *self, uint32_t path, int count, uint64_t number) {
    uint64_t known = 1;
    while (count-- > 0)
        known = known << 1 | code_bit(self, mixed(path, known), number >> count & 1);
    return known;
}

/* Its length, and then the bits below its highest. */
static uint64_t code_number(coder *self, uint64_t number) {
    int length = 0;
    while ((number + 1) >> (length + 1))
        length++;
    length = (int)(code_bits(self, 0, 6, (uint64_t)length) - 64);
    return code_bits(self, (uint32_t)length + 1, length, number + 1) - 1;
}

/* Most instructions give their result's id as their second operand. */
static bool names_result(uint32_t opcode, uint32_t operand) {
    enum { FIRST_TYPE = 19, LAST_TYPE = 39, STORE = 62, DECORATE = 71, MEMBER_DECORATE = 72, LOOP_MERGE = 246 };
    enum { LABEL = 248, RETURN_VALUE = 254 };
    if (opcode >= FIRST_TYPE && opcode <= LAST_TYPE)
        return operand == 1;
    if (opcode == DECORATE || opcode == MEMBER_DECORATE || opcode == LABEL)
        return operand == 1;
    return operand == 2 && opcode != STORE && (opcode < LOOP_MERGE || opcode > RETURN_VALUE);
}

/* Ids near the last result are coded by their distance from it, so that code which repeats looks the same. */
static void code_words(coder *self, uint32_t *words, size_t count) {
    uint32_t head = WN_SPIRV_HEADER_WORDS << 16, heads[2] = {0}, operand = 0, result = 0;
    uint64_t recent[8] = {0};
    for (size_t i = 0; i < count; i++, operand++) {
        const bool starts = i > 0 && operand == head >> 16;
        operand = starts ? 0 : operand;
        uint32_t *contexts = self->contexts;
        contexts[0] = mixed(head, operand);
        contexts[1] = mixed(contexts[0], recent[0]);
        contexts[2] = mixed(mixed(contexts[0] + 1, heads[0]), heads[1]);
        contexts[3] = mixed(mixed(contexts[1], recent[1]), recent[2]);
        contexts[4] = contexts[3];
        for (int back = 3; back < 8; back++)
            contexts[4] = mixed(contexts[4], recent[back]);

        const uint32_t word = self->in ? 0 : words[i], distance = result + AHEAD - word;
        uint64_t symbol = distance < NEAR ? distance : (uint64_t)word + NEAR;
        if (starts) {
            symbol = code_number(self, word & 0xffff);
            contexts[0] = contexts[1] = mixed(0, symbol);
            for (int order = 2; order < ORDERS; order++)
                contexts[order] = mixed(contexts[order], symbol);
            words[i] = (uint32_t)(symbol |= code_number(self, word >> 16) << 16);
            heads[1] = heads[0];
            heads[0] = head;
            head = words[i];
        } else {
            symbol = code_number(self, symbol);
            words[i] = (uint32_t)(symbol < NEAR ? result + AHEAD - symbol : symbol - NEAR);
            result = names_result(head & 0xffff, operand) ? words[i] : result;
        }
        for (int back = 7; back > 0; back--)
            recent[back] = recent[back - 1];
        recent[0] = symbol;
    }
}

size_t wn_spirv_pack(wn_spirv_model *model, uint32_t *words, size_t count, unsigned char *packed) {
    coder self = {model, .out = packed, .high = UINT32_MAX};
    code_words(&self, words, count);
    for (int shift = 24; shift >= 0; shift -= 8)
        *self.out++ = (unsigned char)(self.low >> shift);
    return (size_t)(self.out - packed);
}

void wn_spirv_unpack(wn_spirv_model *model, const unsigned char *packed, uint32_t *words, size_t count) {
    coder self = {model, packed, .high = UINT32_MAX};
    for (int i = 0; i < 4; i++)
        self.value = self.value << 8 | *self.in++;
    code_words(&self, words, count);
}
