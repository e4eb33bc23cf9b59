#include "tests/selector/fixture.h"

#include <stdio.h>

#include "base/equal.h"
#include "base/pack.h"
#include "tests/support/json.h"

void append(struct buffer *text, const char *format, ...)
{
    const size_t room = 1024;
    char *end = buffer_reserve(text, room);
    va_list args;

    require(end);
    va_start(args, format);
    size_t size = (size_t)vsnprintf(end, room, format, args);
    va_end(args);
    require(size < room);
    text->size += size;
}

static void pack_string(struct buffer *out, struct slice text)
{
    if (text.size < 2 || text.data[0] != '#')
        pack_str(out, text);
    else if (slice_equal(text, slice_of("#bytes")))
        pack_bytes(out, slice_of("a"));
    else if (text.data[1] >= '0' && text.data[1] <= '9')
        pack_uint(out, strtoull(text.data + 1, NULL, 10));
    else
        pack_value(out, &(muster_value){MUSTER_FLOAT, .real = strtod(text.data + 1, NULL)});
}

void pack_json(struct buffer *out, json_t *json)
{
    json_pack_tree(out, json, pack_string);
}

static struct slice pack_text(struct buffer *storage, const char *text)
{
    char *quoted = strdup(text);

    require(quoted);
    for (char *at = quoted; (at = strchr(at, '\''));)
        *at = '"';
    json_t *json = json_loads(quoted, JSON_ALLOW_NUL, NULL);
    if (!json)
        fail_msg("not JSON: %s", quoted);
    buffer_truncate(storage, 0);
    pack_json(storage, json);
    json_decref(json);
    free(quoted);
    return buffer_slice(storage);
}

struct tuple tuple_from(struct buffer *storage, const char *json)
{
    struct slice msgpack = pack_text(storage, json);
    struct error error;

    if (tuple_check(msgpack, &error))
        fail_msg("%s: %s", json, error.text);
    return tuple_open(msgpack.data);
}

struct pattern pattern_from(struct buffer *storage, const char *json)
{
    struct term terms[MUSTER_MAX_TEMPLATE_FIELDS];
    struct pattern pattern;
    struct error error;

    if (pattern_parse(&pattern, terms, pack_text(storage, json), &error))
        fail_msg("%s: %s", json, error.text);
    pattern.terms = calloc(pattern.count + 1, sizeof *terms);
    require(pattern.terms);
    memcpy(pattern.terms, terms, pattern.count * sizeof *terms);
    return pattern;
}

struct selector *compile(struct memory *memory, struct slice text)
{
    struct selector *selector;
    struct error error;

    if (selector_compile(&selector, memory, text, &error))
        fail_msg("%.*s: %s", (int)MIN(text.size, 300), text.data, error.text);
    return selector;
}

bool meets_equalities(const struct selector *selector, struct tuple tuple)
{
    struct equality equalities[4];
    size_t count = selector_equalities(selector, equalities, COUNT_OF(equalities));

    for (size_t i = 0; i < count; i++) {
        muster_value value = tuple_get(tuple, equalities[i].field);
        if (equalities[i].field.position == 0 && equalities[i].value.type != MUSTER_STR)
            value = selector_reading(&value);
        bool is_twin = value.type == MUSTER_FLOAT && value_equal(&value, &equalities[i].twin);
        if (!is_twin && !value_equal(&value, &equalities[i].value))
            return false;
    }
    return true;
}
