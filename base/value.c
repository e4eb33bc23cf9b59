#include "base/value.h"

/* A long form's first byte is followed by a big-endian number. */
struct form {
    _Alignas(8) uint8_t type;
    uint8_t width;        /* of the number */
    uint8_t whole;        /* its size, if that does not depend on the number */
    uint8_t fixed;        /* further bytes: an extension's type, and perhaps its data */
    uint8_t bytes, items; /* that follow, for each unit of the number */
};

/* clang-format off */
#define NONE                   {MUSTER_ABSENT, 0, 0, 0, 0, 0}
#define SCALAR(type, width)    {MUSTER_##type, width, 1 + (width), 0, 0, 0}
#define SIZED(type, width)     {MUSTER_##type, width, 0, 0, 1, 0}
#define EXT(width)             {MUSTER_EXT, width, 0, 1, 1, 0}
#define FIXED_EXT(size)        {MUSTER_EXT, 0, 2 + (size), 1 + (size), 0, 0}
#define ARRAY(width)           {MUSTER_ARRAY, width, 0, 0, 0, 1}
#define MAP(width)             {MUSTER_MAP, width, 0, 0, 0, 2}

static const struct form forms[MARK_NEGATIVE - MARK_LONG] = {
    SCALAR(NIL, 0),   NONE,              SCALAR(BOOL, 0), SCALAR(BOOL, 0),
    SIZED(BYTES, 1),  SIZED(BYTES, 2),   SIZED(BYTES, 4),
    EXT(1),           EXT(2),            EXT(4),
    SCALAR(FLOAT, 4), SCALAR(FLOAT, 8),
    SCALAR(UINT, 1),  SCALAR(UINT, 2),   SCALAR(UINT, 4), SCALAR(UINT, 8),
    SCALAR(INT, 1),   SCALAR(INT, 2),    SCALAR(INT, 4),  SCALAR(INT, 8),
    FIXED_EXT(1),     FIXED_EXT(2),      FIXED_EXT(4),    FIXED_EXT(8),    FIXED_EXT(16),
    SIZED(STR, 1),    SIZED(STR, 2),     SIZED(STR, 4),
    ARRAY(2),         ARRAY(4),          MAP(2),          MAP(4),
};
/* clang-format on */

/*
 * The bytes that a value takes apart from its items, which are added to `*due`. That is more than
 * `left` if it is cut short, or is no value.
 */
static inline uint64_t measure(const char *at, uint64_t left, uint64_t *due)
{
    uint8_t first = (uint8_t)*at;

    if (first < MARK_MAP)
        return 1;
    if (first < MARK_STR) {
        *due += (first & 0xfU) << (first < MARK_ARRAY);
        return 1;
    }
    if (first < MARK_LONG)
        return 1U + first - MARK_STR;
    if (first >= MARK_NEGATIVE)
        return 1;
    const struct form *form = &forms[first - MARK_LONG];
    if (form->whole)
        return form->whole;
    if (form->width >= left || form->type == MUSTER_ABSENT)
        return left + 1;
    uint64_t number = value_load(at + 1, form->width);
    *due += number * form->items;
    return 1U + form->width + form->fixed + number * form->bytes;
}

bool value_scan(struct slice msgpack)
{
    uint64_t at = 0, due = 1;

    for (; due > 0 && at < msgpack.size; due--)
        at += measure(msgpack.data + at, msgpack.size - at, &due);
    return due == 0 && at == msgpack.size;
}

const char *value_skip(const char *at, size_t count)
{
    for (uint64_t due = count; due > 0; due--)
        at += measure(at, UINT32_MAX, &due);
    return at;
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

static uint64_t extend_sign(uint64_t number, size_t width)
{
    uint64_t sign = UINT64_C(1) << (8 * width - 1) % 64;
    return (number ^ sign) - sign;
}

const char *value_enter_long(const char *at, muster_value *value)
{
    uint8_t first = (uint8_t)*at++;

    if (first >= MARK_NEGATIVE) {
        *value = (muster_value){MUSTER_INT, .integer = first - 0x100};
        return at;
    }
    const struct form *form = &forms[first - MARK_LONG];
    uint64_t number = value_load(at, form->width);

    at += form->width;
    *value = (muster_value){.type = form->type};
    switch (value->type) {
    case MUSTER_BOOL:
        value->boolean = first & 1;
        return at;
    case MUSTER_INT:
        value->uinteger = extend_sign(number, form->width);
        return at;
    case MUSTER_UINT:
        value->type = number <= INT64_MAX ? MUSTER_INT : MUSTER_UINT;
        value->uinteger = number;
        return at;
    case MUSTER_FLOAT:
        value->real = real_from_bits(number, form->width);
        return at;
    case MUSTER_ARRAY:
    case MUSTER_MAP:
        value->count = number;
        return value->data = at;
    case MUSTER_EXT:
        value->ext_type = (int8_t)*at++;
        number += form->fixed - 1U;
        break;
    default:
        break;
    }
    value->data = at;
    value->size = number;
    return at + number;
}
