#include "tests/support/json.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "base/pack.h"
#include "base/value.h"
#include "tests/support/test.h"

void json_pack_tree(struct buffer *out, json_t *json, json_string_packer *pack_string)
{
    const char *key;
    json_t *item;
    size_t i;

    if (json_is_array(json)) {
        pack_array(out, json_array_size(json));
        json_array_foreach (json, i, item)
            json_pack_tree(out, item, pack_string);
    } else if (json_is_object(json)) {
        pack_map(out, json_object_size(json));
        json_object_foreach (json, key, item) {
            pack_str(out, slice_of(key));
            json_pack_tree(out, item, pack_string);
        }
    } else if (json_is_string(json)) {
        pack_string(out, (struct slice){json_string_value(json), json_string_length(json)});
    } else if (json_is_integer(json)) {
        pack_int(out, json_integer_value(json));
    } else if (json_is_real(json)) {
        pack_value(out, &(muster_value){MUSTER_FLOAT, .real = json_real_value(json)});
    } else if (json_is_boolean(json)) {
        pack_bool(out, json_is_true(json));
    } else {
        pack_nil(out);
    }
}

void json_pack_text(struct buffer *out, const char *format, ...)
{
    va_list args;
    char *text;

    va_start(args, format);
    require(vasprintf(&text, format, args) >= 0);
    va_end(args);
    for (char *c = text; *c; c++)
        *c = (char)(*c == '\'' ? '"' : *c == '`' ? '\'' : *c);
    json_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
    if (!json)
        fail_msg("not JSON: %s", text);
    json_pack_tree(out, json, pack_str);
    json_decref(json);
    free(text);
}

static const char *show(FILE *out, const char *at)
{
    muster_value value;

    at = value_enter(at, &value);
    if (value.type == MUSTER_ARRAY || value.type == MUSTER_MAP) {
        bool map = value.type == MUSTER_MAP;
        fputc(map ? '{' : '[', out);
        for (size_t i = 0; i < value_items(&value); i++) {
            fputs(i == 0 ? "" : map && i % 2 ? ":" : ",", out);
            at = show(out, at);
        }
        fputc(map ? '}' : ']', out);
    } else if (value.type == MUSTER_STR) {
        fprintf(out, "'%.*s'", (int)MIN(value.size, 200), value.data);
    } else if (value.type == MUSTER_INT) {
        fprintf(out, "%" PRId64, value.integer);
    } else if (value.type == MUSTER_UINT) {
        fprintf(out, "%" PRIu64, value.uinteger);
    } else if (value.type == MUSTER_FLOAT) {
        fprintf(out, "%g", value.real);
    } else {
        fputs(value.type != MUSTER_BOOL ? "null" : value.boolean ? "true" : "false", out);
    }
    return at;
}

const char *json_show(const char *msgpack)
{
    static char text[4096];
    FILE *out = fmemopen(text, sizeof text - 1, "w");

    require(out);
    show(out, msgpack);
    fclose(out);
    return text;
}
