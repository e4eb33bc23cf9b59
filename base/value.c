#include "base/value.h"

/* The first bytes from 0xc0 to 0xdf, each followed by a big-endian number `width` bytes wide. */
static const struct form {
    uint8_t type, width;
    uint8_t size; /* of an extension that has no length field */
} forms[32] = {
    {MUSTER_NIL, 0, 0},   {MUSTER_ABSENT, 0, 0}, {MUSTER_BOOL, 0, 0},  {MUSTER_BOOL, 0, 0},
    {MUSTER_BYTES, 1, 0}, {MUSTER_BYTES, 2, 0},  {MUSTER_BYTES, 4, 0}, {MUSTER_EXT, 1, 0},
    {MUSTER_EXT, 2, 0},   {MUSTER_EXT, 4, 0},    {MUSTER_FLOAT, 4, 0}, {MUSTER_FLOAT, 8, 0},
    {MUSTER_UINT, 1, 0},  {MUSTER_UINT, 2, 0},   {MUSTER_UINT, 4, 0},  {MUSTER_UINT, 8, 0},
    {MUSTER_INT, 1, 0},   {MUSTER_INT, 2, 0},    {MUSTER_INT, 4, 0},   {MUSTER_INT, 8, 0},
    {MUSTER_EXT, 0, 1},   {MUSTER_EXT, 0, 2},    {MUSTER_EXT, 0, 4},   {MUSTER_EXT, 0, 8},
    {MUSTER_EXT, 0, 16},  {MUSTER_STR, 1, 0},    {MUSTER_STR, 2, 0},   {MUSTER_STR, 4, 0},
    {MUSTER_ARRAY, 2, 0}, {MUSTER_ARRAY, 4, 0},  {MUSTER_MAP, 2, 0},   {MUSTER_MAP, 4, 0},
};

static inline bool has_form(uint8_t first)
{
    return (first & 0xe0) == 0xc0;
}

static double real_from_bits(uint64_t bits, size_t width)
{
    union {
        uint32_t bits;
        float real;
    } narrow = {(uint32_t)bits};
    union {
        uint64_t bits;
        double real;
    } wide = {bits};
    return width == 4 ? narrow.real : wide.real;
}

/* A value whose first byte holds its number too. */
static inline void read_short(uint8_t first, muster_value *value)
{
    if (first < 0x80 || first >= 0xe0)
        *value = (muster_value){MUSTER_INT, .integer = first < 0x80 ? first : first - 0x100};
    else if (first >= 0xa0)
        *value = (muster_value){MUSTER_STR, .size = first & 0x1fU};
    else
        *value = (muster_value){first >= 0x90 ? MUSTER_ARRAY : MUSTER_MAP, .count = first & 0xfU};
}

static inline const char *read_long(uint8_t first, const char *at, muster_value *value)
{
    const struct form *form = &forms[first - 0xc0];
    bool negative = form->type == MUSTER_INT && (*at & 0x80);
    uint64_t number = negative ? UINT64_MAX : form->size;

    for (size_t i = 0; i < form->width; i++)
        number = number << 8 | (uint8_t)*at++;
    *value = (muster_value){.type = form->type};
    switch (value->type) {
    case MUSTER_BOOL:
        value->boolean = first & 1;
        break;
    case MUSTER_INT:
    case MUSTER_UINT:
        value->type = negative || number <= INT64_MAX ? MUSTER_INT : MUSTER_UINT;
        value->uinteger = number;
        break;
    case MUSTER_FLOAT:
        value->real = real_from_bits(number, form->width);
        break;
    case MUSTER_ARRAY:
    case MUSTER_MAP:
        value->count = number;
        break;
    case MUSTER_EXT:
        value->ext_type = (int8_t)*at++;
        value->size = number;
        break;
    default:
        value->size = number;
    }
    return at;
}

/* Reads up to where the value's bytes or items start. */
static inline const char *read_head(const char *at, muster_value *value)
{
    uint8_t first = (uint8_t)*at++;
    if (has_form(first))
        at = read_long(first, at, value);
    else
        read_short(first, value);
    return value->data = at;
}

static inline size_t head_size(uint8_t first)
{
    if (!has_form(first))
        return 1;
    const struct form *form = &forms[first - 0xc0];
    return 1U + form->width + (form->type == MUSTER_EXT);
}

bool value_scan(struct slice msgpack)
{
    const char *at = msgpack.data;
    size_t left = msgpack.size;

    for (uint64_t due = 1; due > 0; due--) {
        if (due > left || head_size((uint8_t)*at) > left)
            return false;
        muster_value value;
        const char *body = read_head(at, &value);
        left -= (size_t)(body - at);
        bool container = value.type == MUSTER_ARRAY || value.type == MUSTER_MAP;
        if (value.type == MUSTER_ABSENT || (container ? value.count : value.size) > left)
            return false;
        at = body + value.size;
        left -= value.size;
        due += value_items(&value);
    }
    return left == 0;
}

const char *value_enter(const char *at, muster_value *value)
{
    at = read_head(at, value);
    return at + value->size;
}

const char *value_skip(const char *at, size_t count)
{
    for (; count > 0; count--) {
        muster_value value;
        at = read_head(at, &value);
        at += value.size;
        count += value_items(&value);
    }
    return at;
}

const char *value_decode(const char *at, muster_value *value)
{
    at = read_head(at, value);
    if (value_items(value) > 0)
        value->size = (size_t)(value_skip(at, value_items(value)) - at);
    return at + value->size;
}
