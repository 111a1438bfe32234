#include "formats/wire.h"

static bool damaged(const wn_wire *wire, wn_damage damage) {
    if (*wire->damage == WN_INTACT)
        *wire->damage = damage;
    return false;
}

static bool has_more(const wn_wire *wire) {
    return wire->rest.size > 0 && *wire->damage == WN_INTACT;
}

static bool read_number(wn_wire *wire, wn_wire_type type, uint64_t *value) {
    const bool varint = type == WN_WIRE_VARINT;
    const int bits = type == WN_WIRE_FIXED32 ? 32 : 64;
    *value = 0;
    for (int shift = 0; shift < bits; shift += varint ? 7 : 8) {
        if (wire->rest.size == 0)
            return damaged(wire, WN_CUT_SHORT);
        const uint64_t byte = (unsigned char)*wire->rest.data++;
        wire->rest.size--;
        *value |= (varint ? byte & 0x7f : byte) << shift;
        if (varint && byte < 0x80)
            return true;
    }
    return !varint || damaged(wire, WN_MALFORMED);
}

bool wn_wire_next(wn_wire *wire, wn_field *field) {
    uint64_t tag = 0, size = 0;
    if (!has_more(wire) || !read_number(wire, WN_WIRE_VARINT, &tag))
        return false;
    *field = (wn_field){tag >> 3, (wn_wire_type)(tag & 7), 0, {{"", 0}, wire->damage}};
    if (field->number == 0)
        return damaged(wire, WN_MALFORMED);
    if (field->type == WN_WIRE_VARINT || field->type == WN_WIRE_FIXED32 || field->type == WN_WIRE_FIXED64)
        return read_number(wire, field->type, &field->value);
    if (field->type != WN_WIRE_BYTES || !read_number(wire, WN_WIRE_VARINT, &size))
        return damaged(wire, WN_MALFORMED);
    if (size > wire->rest.size)
        return damaged(wire, WN_CUT_SHORT);
    field->body.rest = (wn_bytes){wire->rest.data, (size_t)size};
    wire->rest = (wn_bytes){wire->rest.data + size, wire->rest.size - (size_t)size};
    return true;
}

wn_field wn_wire_find(wn_wire message, uint64_t number) {
    wn_field found = {.body = {{"", 0}, message.damage}};
    for (wn_field field; wn_wire_next(&message, &field);)
        if (field.number == number)
            found = field;
    return found;
}

size_t wn_wire_count(wn_wire message, uint64_t number) {
    size_t count = 0;
    for (wn_field field; wn_wire_next(&message, &field);)
        count += field.number == number;
    return count;
}

bool wn_numbers_next(wn_numbers *numbers, uint64_t *value) {
    while (!has_more(&numbers->packed)) {
        wn_field field;
        if (!wn_wire_next(&numbers->message, &field))
            return false;
        if (field.number != numbers->number)
            continue;
        numbers->packed = field.body;
        *value = field.value;
        if (field.type != WN_WIRE_BYTES)
            return field.type == numbers->type || damaged(&numbers->message, WN_MALFORMED);
    }
    return read_number(&numbers->packed, numbers->type, value);
}

size_t wn_numbers_count(wn_numbers numbers) {
    size_t count = 0;
    for (uint64_t value; wn_numbers_next(&numbers, &value);)
        count++;
    return count;
}
