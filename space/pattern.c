#include "space/pattern.h"

#include <stdlib.h>

#include "base/check.h"
#include "base/equal.h"
#include "base/reader.h"

static int malformed(struct error *error)
{
    return error_set(error, MUSTER_EINVAL,
                     "a template is [fields, names, rest, selector], where each field is a blank's "
                     "number or [value]");
}

static int parse_term(struct term *term, struct slice msgpack, struct error *error)
{
    muster_value item;
    const char *at = value_enter(msgpack.data, &item);

    if (item.type == MUSTER_INT && item.integer >= 0 && item.integer <= MUSTER_ANY_MAP) {
        term->blank = (muster_blank)item.integer;
        return MUSTER_OK;
    }
    if (item.type != MUSTER_ARRAY || item.count != 1)
        return malformed(error);
    value_decode(at, &term->value);
    return value_check(&at, MUSTER_MAX_DEPTH, error);
}

static int by_name(const void *a, const void *b)
{
    struct slice x = ((const struct term *)a)->field.name, y = ((const struct term *)b)->field.name;
    return x.size != y.size ? (x.size < y.size ? -1 : 1) : memcmp(x.data, y.data, x.size);
}

static int parse_names(struct term *terms, const muster_value *names, struct error *error)
{
    struct reader pairs = {.at = names->data, .left = value_items(names)};

    for (size_t i = 0; i < names->count; i++) {
        terms[i] = (struct term){.field.name = read_str(&pairs)};
        int status = pairs.bad ? malformed(error) : parse_term(&terms[i], read_raw(&pairs), error);
        if (status)
            return status;
    }
    if (names->count > 1)
        qsort(terms, names->count, sizeof *terms, by_name);
    for (size_t i = 1; i < names->count; i++)
        if (by_name(&terms[i - 1], &terms[i]) == 0)
            return error_set(error, MUSTER_EINVAL, "the name \"%.*s\" is given twice",
                             (int)MIN(terms[i].field.name.size, 64), terms[i].field.name.data);
    return MUSTER_OK;
}

int pattern_parse(struct pattern *pattern, struct term *terms, struct slice msgpack,
                  struct error *error)
{
    struct reader parts = reader_open(msgpack.data);
    struct reader fields = read_array(&parts);
    muster_value names;

    value_enter(read_raw(&parts).data, &names);
    *pattern = (struct pattern){.msgpack = msgpack, .terms = terms, .arity = fields.left};
    pattern->rest = read_bool(&parts);
    pattern->selector = read_str(&parts);
    if (parts.bad || names.type != MUSTER_MAP)
        return malformed(error);
    pattern->count = fields.left + names.count;
    if (pattern->count > MUSTER_MAX_TEMPLATE_FIELDS)
        return error_set(error, MUSTER_EINVAL, "a template has at most %d fields; end it with ...",
                         MUSTER_MAX_TEMPLATE_FIELDS);
    if (msgpack.size > MUSTER_MAX_TUPLE_BYTES)
        return error_set(error, MUSTER_EINVAL,
                         "a template of %zu bytes is over the limit of %d MiB", msgpack.size,
                         MUSTER_MAX_TUPLE_BYTES >> 20);

    for (size_t i = 0; i < pattern->arity; i++) {
        terms[i] = (struct term){.field.position = i + 1};
        int status = parse_term(&terms[i], read_raw(&fields), error);
        if (status)
            return status;
    }
    return parse_names(terms + pattern->arity, &names, error);
}

static bool blank_admits(muster_blank blank, muster_type type)
{
    static const muster_type types[] = {
        [MUSTER_ANY_INT] = MUSTER_INT,     [MUSTER_ANY_FLOAT] = MUSTER_FLOAT,
        [MUSTER_ANY_STR] = MUSTER_STR,     [MUSTER_ANY_BOOL] = MUSTER_BOOL,
        [MUSTER_ANY_BYTES] = MUSTER_BYTES, [MUSTER_ANY_ARRAY] = MUSTER_ARRAY,
        [MUSTER_ANY_MAP] = MUSTER_MAP,
    };
    if (blank == MUSTER_ANY)
        return type != MUSTER_ABSENT;
    return types[blank] == (type == MUSTER_UINT ? MUSTER_INT : type);
}

bool pattern_fits(const struct pattern *pattern, struct tuple tuple, muster_value *values)
{
    const char *at = tuple.fields;

    if (pattern->rest ? tuple.arity < pattern->arity : tuple.arity != pattern->arity)
        return false;
    for (size_t i = 0; i < pattern->count; i++) {
        const struct term *term = &pattern->terms[i];
        muster_value value;
        if (i < pattern->arity)
            at = value_decode(at, &value);
        else
            value = tuple_get(tuple, term->field);
        if (!blank_admits(term->blank, value.type))
            return false;
        if (!term_is_blank(term))
            *values++ = value;
    }
    return true;
}

bool pattern_matches(const struct pattern *pattern, struct tuple tuple)
{
    muster_value values[MUSTER_MAX_TEMPLATE_FIELDS];
    const muster_value *value = values;

    if (!pattern_fits(pattern, tuple, values))
        return false;
    for (const struct term *term = pattern->terms; term < pattern->terms + pattern->count; term++)
        if (!term_is_blank(term) && !value_equal(&term->value, value++))
            return false;
    return true;
}
