/*
 * Tuples as JSON. The input is JSON, or a tuple's msgpack. Whatever tuple it gives must be printed
 * as one line that a terminal only shows, and that reads back as the same tuple.
 */
#include "base/equal.h"
#include "runtime/api/tuple.h"
#include "runtime/program/notation/json.h"
#include "space/tuple.h"
#include "tests/fuzz/script.h"

static muster_tuple *tuple_of_json(struct slice line)
{
    muster_tuple *tuple = muster_tuple_new();
    char *text = calloc(1, line.size + 1);
    struct text scratch = {0};
    struct problem problem;
    enum json_fault fault;
    json_t *json = NULL;

    must(tuple && text);
    int code = text_is_utf8(line) ? parse_json(slice_copy(text, line), &json, &fault, &problem)
                                  : EXIT_USAGE;
    if (code || (code = tuple_add_json(tuple, json, &scratch, &problem))) {
        must(code == EXIT_USAGE);
        muster_tuple_free(tuple);
        tuple = NULL;
    }
    json_decref(json);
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
    muster_tuple *copy = tuple_of_json(text_slice(&line));
    must(copy);
    must(is_same(muster_tuple_fields, tuple, copy) && is_same(muster_tuple_names, tuple, copy));
    print_tuple(&again, copy);
    must(slice_equal(text_slice(&line), text_slice(&again)));
    muster_tuple_free(copy);
    text_free(&line);
    text_free(&again);
}

void fuzz_try(struct slice input)
{
    muster_tuple *tuple = script_open(input).bad ? tuple_of_json(input) : tuple_of_msgpack(input);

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
    sow_json("['a',0.1,[1],{'$map':1},{'$names':2}]");
    sow_text(
        "\x94\xd7\xff\0\0\0\x04\0\0\0\x01\xc7\x0c\xff\0\0\0\x01\0\0\0\0\0\0\0\x02\xc4\x01.\x80");
    sow_words("$bytes $time $ext $float $uint $map $names NaN Infinity null true \\u0000 \\ud83d "
              "1e999 -0.0 +01:00 == {\"\":} [[ ]]");
}
