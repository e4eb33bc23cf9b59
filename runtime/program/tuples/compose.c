#include "runtime/program/tuples/compose.h"

#include "runtime/program/notation/copy.h"
#include "runtime/program/notation/json.h"
#include "runtime/program/notation/placeholder.h"
#include "runtime/program/notation/words.h"

static bool is_json(struct slice text)
{
    struct problem ignored;
    enum json_fault fault;
    struct text scratch = {0};
    muster_value value;
    int code = value_from_json(text, &scratch, &value, &fault, &ignored);

    text_free(&scratch);
    return !code || fault == FAULT_CONTENT;
}

/* As a word would, it quotes a string that could pass for another value, or cannot be a key. */
static void spell_key(struct text *key, muster_value field)
{
    text_resize(key, 0);
    print_field(key, field);
    struct slice plain = text_slice(key);
    if (field.type == MUSTER_STR && (plain.size == 0 || text_has_nul(plain) || is_json(plain))) {
        text_resize(key, 0);
        print_value(key, field);
    }
}

static int set_unique(muster_tuple *tuple, const char *key, struct text *scratch,
                      struct problem *problem)
{
    struct placeholder placeholder;

    if (!placeholder_is(key, &placeholder))
        return problem_check(problem, muster_tuple_set_unique(tuple, key));
    muster_value field = placeholder_get(placeholder, tuple);
    if (field.type == MUSTER_ABSENT)
        return problem_set(problem, "the tuple has no field %s for --unique", key);
    spell_key(scratch, field);
    if (scratch->failed)
        return problem_no_memory(problem);
    return problem_check(problem, muster_tuple_set_unique(tuple, scratch->data));
}

int compose_options(muster_tuple *tuple, const struct arguments *arguments, struct text *scratch,
                    struct problem *problem)
{
    int code = tuple_set_options(tuple, arguments, problem);
    return code || !arguments->unique ? code
                                      : set_unique(tuple, arguments->unique, scratch, problem);
}

/* What a line that is not JSON may be instead. */
static const char *advice_for(struct slice line, enum json_fault fault)
{
    char first = line.data[strspn(line.data, " \t")];
    bool opens = first == '{' || first == '[';

    if (opens && (fault == FAULT_UNFINISHED || line.data[line.size - 1] == ','))
        return ": pass pretty-printed JSON through `jq -c .`, or a list through `jq -c '.[]'`";
    if (opens)
        return "";
    return ": convert CSV to JSON Lines, as `mlr --icsv --ojsonl cat` does, or use --lines for "
           "plain text";
}

static int add_json_line(muster_tuple *tuple, struct slice line, struct text *scratch,
                         struct problem *problem)
{
    enum json_fault fault;
    int code = tuple_add_json(tuple, line, scratch, &fault, problem);

    if (!code || fault == FAULT_CONTENT)
        return code;
    struct problem cause = *problem;
    return problem_set(problem, "%.200s. --stdin takes one whole value a line%s", cause.text,
                       advice_for(line, fault));
}

static size_t header_size(size_t items)
{
    return items < 16 ? 1 : items <= UINT16_MAX ? 3 : 5;
}

size_t composed_size(const muster_tuple *tuple)
{
    muster_value fields = muster_tuple_fields(tuple), names = muster_tuple_names(tuple);
    return header_size(fields.count + 1) + fields.size + header_size(names.count) + names.size;
}

/* The library would refuse the whole batch for these, and could not say which line was at fault. */
static int check_tuple(const muster_tuple *tuple, struct problem *problem)
{
    muster_value names = muster_tuple_names(tuple), key, value;
    struct text packed = {0};
    msgpack_packer packer = text_packer(&packed);

    if (composed_size(tuple) > MUSTER_MAX_TUPLE_BYTES)
        return problem_set(problem, "a tuple of %zu bytes is over the limit of %d MiB",
                           composed_size(tuple), MUSTER_MAX_TUPLE_BYTES >> 20);
    if (names.count < 2)
        return EXIT_DONE;
    /* A map of the names alone shows whether one is given twice. */
    msgpack_pack_map(&packer, names.count);
    while (muster_map_next(&names, &key, &value)) {
        msgpack_pack_str_with_body(&packer, key.data, key.size);
        msgpack_pack_nil(&packer);
    }
    int code = packed.failed
                   ? problem_no_memory(problem)
                   : problem_check(problem, muster_unpack(packed.data, packed.size, &value));
    text_free(&packed);
    return code;
}

int compose_line(muster_tuple *tuple, const muster_tuple *words, struct slice line, bool as_json,
                 struct text *scratch, struct problem *problem)
{
    int code = tuple_copy_fields(tuple, words, 1, NULL, problem);

    if (!code && as_json)
        code = add_json_line(tuple, line, scratch, problem);
    else if (!code)
        code = problem_check(problem,
                             muster_tuple_add(tuple, NULL, muster_strn(line.data, line.size)));
    return code ? code : check_tuple(tuple, problem);
}
