/*
 * Tuples as JSON. The input is JSON, or a tuple's msgpack. Whatever tuple it gives must be printed
 * as one line that a terminal only shows, and that reads back as the same tuple. A
 * second parser, jansson, must agree on what is JSON, and on what it says.
 */
#include <jansson.h>

#include "base/equal.h"
#include "base/utf8.h"
#include "runtime/api/item.h"
#include "runtime/program/notation/json.h"
#include "space/tuple.h"
#include "tests/fuzz/script.h"

static muster_tuple *tuple_of_json(struct slice line, enum json_fault *fault)
{
    muster_tuple *tuple = muster_tuple_new();
    char *text = calloc(1, line.size + 1);
    struct text scratch = {0};
    struct problem problem;

    must(tuple && text);
    *fault = FAULT_SYNTAX;
    int code = text_is_utf8(line)
                   ? tuple_add_json(tuple, slice_copy(text, line), &scratch, fault, &problem)
                   : EXIT_USAGE;
    if (code) {
        must(code == EXIT_USAGE);
        muster_tuple_free(tuple);
        tuple = NULL;
    }
    text_free(&scratch);
    free(text);
    return tuple;
}

/* NULL unless a node would take it, and JSON can give its names. */
static muster_tuple *tuple_of_msgpack(struct slice msgpack)
{
    struct reader reader = {msgpack.data, .left = 1};
    struct error error;
    struct item item;

    if (tuple_check(msgpack, &error))
        return NULL;
    must(item_read(&item, &reader));
    for (muster_value names = item.names, name, value; muster_map_next(&names, &name, &value);)
        if (text_has_nul(value_bytes(&name)))
            return NULL;
    return tuple_from_item(&item);
}

static bool is_same(muster_value (*part)(const muster_tuple *), const muster_tuple *a,
                    const muster_tuple *b)
{
    muster_value x = part(a), y = part(b);
    return x.count == y.count && (x.count == 0 || value_equal(&x, &y));
}

static bool has_a_name_twice(const muster_tuple *tuple)
{
    muster_value names = muster_tuple_names(tuple), name;
    return map_find_repeat(&names, &name) != MUSTER_OK;
}

static void check_round_trip(const muster_tuple *tuple)
{
    struct text line = {0}, again = {0};

    print_tuple(&line, tuple);
    for (size_t at = 0; at < line.size; at++)
        must(text_control_size(line.data + at, line.size - at) == 0);
    muster_tuple *copy = tuple_of_json(text_slice(&line), &(enum json_fault){0});
    must(copy);
    must(is_same(muster_tuple_fields, tuple, copy) && is_same(muster_tuple_names, tuple, copy));
    print_tuple(&again, copy);
    must(slice_equal(text_slice(&line), text_slice(&again)));
    muster_tuple_free(copy);
    text_free(&line);
    text_free(&again);
}

/* Written anew by jansson, in ASCII, the JSON must give the same tuple. */
static void check_reading(const json_t *json, const muster_tuple *tuple)
{
    char *anew = json_dumps(json, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    muster_tuple *other = tuple_of_json(slice_of(anew), &(enum json_fault){0});

    must(!other == !tuple);
    must(!tuple ||
         (is_same(muster_tuple_fields, tuple, other) && is_same(muster_tuple_names, tuple, other)));
    muster_tuple_free(other);
    free(anew);
}

static muster_tuple *try_json(struct slice line)
{
    enum json_fault fault;
    json_error_t error;
    muster_tuple *tuple = tuple_of_json(line, &fault);
    json_t *json = json_loadb(line.size ? line.data : "", line.size,
                              JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    enum json_error_code cause = json ? json_error_unknown : json_error_code(&error);

    must(text_is_utf8(line) == utf8_valid(line.data, line.size));
    /* jansson passes over a NUL after a number. */
    if (json && !text_has_nul(line)) {
        must(fault == FAULT_CONTENT);
        check_reading(json, tuple);
    }
    if (cause == json_error_invalid_syntax || cause == json_error_premature_end_of_input ||
        cause == json_error_end_of_input_expected)
        must(fault != FAULT_CONTENT);
    json_decref(json);
    return tuple;
}

void fuzz_try(struct slice input)
{
    muster_tuple *tuple = script_open(input).bad ? try_json(input) : tuple_of_msgpack(input);

    if (tuple && !has_a_name_twice(tuple)) /* which is refused on writing */
        check_round_trip(tuple);
    muster_tuple_free(tuple);
}

void fuzz_sow(void)
{
    sow_text("[\"a\\u0000\\n\",-1,2.5e-3,18446744073709551615,[true,null],{\"k\":{\"l\":1}}]");
    sow_text("[{\"$bytes\":\"AAE=\"},{\"$ext\":[5,\"AQ==\"]},{\"$float\":\"-Infinity\"}]");
    sow_text("[{\"$time\":\"2031-02-03T04:05:06.789Z\"},{\"$time\":\"1969-12-31T23:59:59Z\"}]");
    sow_text("[{\"$map\":[[1,2],[\"$map\",3]]},{\"$names\":[[\"$bytes\",{\"$uint\":\"1\"}]]}]");
    sow_text("{\"\\ud83d\\ude00\\\\u\":[1e2, -0 ,\"é\\/\"]} ");
    sow_text("1 \"a");
    sow_text("\"\\ud83d\\u0041\"");
    sow_json("['a',0.1,[1],{'$map':1},{'$names':2}]");
    sow_text(
        "\x94\xd7\xff\0\0\0\x04\0\0\0\x01\xc7\x0c\xff\0\0\0\x01\0\0\0\0\0\0\0\x02\xc4\x01.\x80");
    sow_words("$bytes $time $ext $float $uint $map $names NaN Infinity null true \\u0000 \\ud83d "
              "1e999 -0.0 +01:00 == {\"\":} [[ ]]");
}
