/* Values as JSON, with floats in their shortest form, and nothing that a terminal would obey. */
#include "runtime/program/notation/json.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static struct slice bytes_of(muster_value value)
{
    return (struct slice){value.data, value.size};
}

static void print_escape(struct text *out, unsigned char character)
{
    static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt",
                      hex[] = "0123456789abcdef";
    const char *known = memchr(plain, character, sizeof plain - 1);

    if (known)
        text_add(out, (char[]){'\\', letters[known - plain]}, 2);
    else
        text_add(out, (char[]){'\\', 'u', '0', '0', hex[character >> 4], hex[character & 15]}, 6);
}

void print_string(struct text *out, struct slice utf8)
{
    size_t copied = 0;

    text_put(out, "\"");
    for (size_t at = 0; at < utf8.size; at++) {
        const char *next = utf8.data + at;
        size_t size = *next == '"' || *next == '\\' ? 1 : text_control_size(next, utf8.size - at);
        if (size == 0)
            continue;
        text_add(out, utf8.data + copied, at - copied);
        /* The second byte of a C1 control is its code. */
        at += size - 1;
        print_escape(out, (unsigned char)utf8.data[at]);
        copied = at + 1;
    }
    if (copied < utf8.size)
        text_add(out, utf8.data + copied, utf8.size - copied);
    text_put(out, "\"");
}

static void print_number(struct text *out, muster_value value)
{
    char digits[32];

    if (value.type == MUSTER_INT) {
        snprintf(digits, sizeof digits, "%" PRId64, value.integer);
    } else if (value.type == MUSTER_UINT) {
        snprintf(digits, sizeof digits, "%" PRIu64, value.uinteger);
    } else {
        int precision = DBL_DIG;
        do
            snprintf(digits, sizeof digits, "%.*g", precision, value.real);
        while (precision++ < DBL_DECIMAL_DIG && strtod(digits, NULL) != value.real);
    }
    text_put(out, digits);
    if (value.type == MUSTER_FLOAT && !strpbrk(digits, ".e"))
        text_put(out, ".0");
}

/* Prints an array's items without its brackets, and returns the last one's type. */
static muster_type print_items(struct text *out, muster_value array)
{
    muster_type last = MUSTER_ABSENT;

    for (muster_value item; muster_array_next(&array, &item); last = item.type) {
        if (last != MUSTER_ABSENT)
            text_put(out, ",");
        print_value(out, item);
    }
    return last;
}

static bool reads_back_as_object(muster_value map)
{
    muster_value key, item;

    if (tag_of(map, &item) != TAG_NONE)
        return false;
    while (muster_map_next(&map, &key, &item))
        if (key.type != MUSTER_STR || text_has_nul(bytes_of(key)))
            return false;
    return true;
}

/* Prints an object where that will do, and otherwise pairs under the tag. */
static void print_map(struct text *out, muster_value map, const char *tag)
{
    bool object = reads_back_as_object(map), first = true;

    if (object)
        text_put(out, "{");
    else
        text_format(out, "{\"%s\":[[", tag);
    for (muster_value key, item; muster_map_next(&map, &key, &item); first = false) {
        if (!first)
            text_put(out, object ? "," : "],[");
        print_value(out, key);
        text_put(out, object ? ":" : ",");
        print_value(out, item);
    }
    text_put(out, object ? "}" : "]]}");
}

void print_value(struct text *out, muster_value value)
{
    switch (value.type) {
    case MUSTER_ABSENT:
    case MUSTER_NIL:
        text_put(out, "null");
        break;
    case MUSTER_BOOL:
        text_put(out, value.boolean ? "true" : "false");
        break;
    case MUSTER_INT:
    case MUSTER_UINT:
        print_number(out, value);
        break;
    case MUSTER_FLOAT:
        (isfinite(value.real) ? print_number : tag_print)(out, value);
        break;
    case MUSTER_STR:
        print_string(out, bytes_of(value));
        break;
    case MUSTER_ARRAY:
        text_put(out, "[");
        print_items(out, value);
        text_put(out, "]");
        break;
    case MUSTER_MAP:
        print_map(out, value, "$map");
        break;
    case MUSTER_BYTES:
    case MUSTER_EXT:
        tag_print(out, value);
        break;
    }
}

void print_tuple(struct text *out, const muster_tuple *tuple)
{
    muster_value names = muster_tuple_names(tuple);

    text_put(out, "[");
    muster_type last = print_items(out, muster_tuple_fields(tuple));
    if (names.count > 0 || last == MUSTER_MAP) {
        if (last != MUSTER_ABSENT)
            text_put(out, ",");
        print_map(out, names, "$names");
    }
    text_put(out, "]");
}

void print_field(struct text *out, muster_value value)
{
    if (value.type == MUSTER_STR)
        text_add(out, value.data, value.size);
    else
        print_value(out, value);
}
