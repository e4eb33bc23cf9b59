/*
 * muster write.
 *
 * Lines go out in batches: whatever has arrived while the last batch was on its way. Only one is in
 * flight, and a batch is written whole or not at all, so the count before any failure is exact.
 * With --atomic the batches collect in a transaction, whose commit is the only one sent.
 */
#include <inttypes.h>
#include <unistd.h>

#include "runtime/program/commands.h"
#include "runtime/program/input.h"
#include "runtime/program/json.h"
#include "runtime/program/placeholder.h"
#include "runtime/program/words.h"

enum {
    BATCH_TUPLES = 4096,
    BATCH_BYTES = 1 << 20,
    JSON_GROWTH = 10, /* no byte of a tuple prints longer: maps keyed by false come closest */
};

/* How many tuples there are, and the lines that they came from. */
struct span {
    size_t count;
    uint64_t first_line, last_line;
};

struct batch {
    muster_tuple *tuples[BATCH_TUPLES];
    struct span span;
    size_t bytes;
};

struct writer {
    struct session *session;
    const struct arguments *arguments;
    const muster_tuple *words; /* how every tuple begins */
    struct input input;
    struct text scratch;
    struct batch next;
    struct span sent;
    muster_space *transaction; /* or NULL */
    muster_future *future;
    uint64_t written, skipped;
};

static int set_unique(muster_tuple *tuple, const char *key, struct text *scratch,
                      struct problem *problem)
{
    struct placeholder placeholder;

    if (!placeholder_is(key, &placeholder))
        return problem_check(problem, muster_tuple_set_unique(tuple, key));
    muster_value field = placeholder_get(placeholder, tuple);
    if (field.type == MUSTER_ABSENT)
        return problem_set(problem, "the tuple has no field %s for --unique", key);

    /* A key cannot be empty or hold a NUL, so such a string stands for itself as JSON. */
    bool plain = field.size > 0 && !text_has_nul((struct slice){field.data, field.size});
    text_resize(scratch, 0);
    (plain ? print_field : print_value)(scratch, field);
    if (scratch->failed)
        return problem_no_memory(problem);
    return problem_check(problem, muster_tuple_set_unique(tuple, scratch->data));
}

static int set_options(muster_tuple *tuple, const struct arguments *arguments, struct text *scratch,
                       struct problem *problem)
{
    int code = tuple_set_options(tuple, arguments, problem);
    return code || !arguments->unique ? code
                                      : set_unique(tuple, arguments->unique, scratch, problem);
}

static int add_json_line(muster_tuple *tuple, struct slice line, struct text *scratch,
                         struct problem *problem)
{
    enum json_fault fault;
    json_t *json;
    int code = parse_json(line, &json, &fault, problem);

    if (!code)
        code = tuple_add_json(tuple, json, scratch, problem);
    json_decref(json);
    if (!code || fault == FAULT_CONTENT)
        return code;
    struct problem cause = *problem;
    return problem_set(
        problem, "%.200s. --stdin takes one whole value a line: %s", cause.text,
        fault == FAULT_UNFINISHED
            ? "pass pretty-printed JSON through `jq -c .`, or a list through `jq -c '.[]'`"
            : "convert CSV to JSON Lines, or use --lines for plain text");
}

static size_t header_size(size_t items)
{
    return items < 16 ? 1 : items <= UINT16_MAX ? 3 : 5;
}

static size_t tuple_size(const muster_tuple *tuple)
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

    if (tuple_size(tuple) > MUSTER_MAX_TUPLE_BYTES)
        return problem_set(problem, "a tuple of %zu bytes is over the limit of %d MiB",
                           tuple_size(tuple), MUSTER_MAX_TUPLE_BYTES >> 20);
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

static int fill_tuple(struct writer *writer, muster_tuple *tuple, struct slice line,
                      struct problem *problem)
{
    int code = tuple_copy_fields(tuple, writer->words, 1, NULL, problem);

    if (!code && GIVEN(writer->arguments, STDIN))
        code = add_json_line(tuple, line, &writer->scratch, problem);
    else if (!code)
        code = problem_check(problem,
                             muster_tuple_add(tuple, NULL, muster_strn(line.data, line.size)));
    if (!code)
        code = check_tuple(tuple, problem);
    return code ? code : set_options(tuple, writer->arguments, &writer->scratch, problem);
}

static void span_extend(struct span *span, struct span more)
{
    if (span->count == 0)
        span->first_line = more.first_line;
    span->last_line = more.last_line;
    span->count += more.count;
}

static void batch_clear(struct batch *batch)
{
    for (size_t i = 0; i < batch->span.count; i++)
        muster_tuple_free(batch->tuples[i]);
    batch->span.count = batch->bytes = 0;
}

static int add_line(struct writer *writer, struct slice line, struct problem *problem)
{
    struct batch *batch = &writer->next;
    uint64_t number = writer->input.line_number;
    muster_tuple *tuple = muster_tuple_new();
    int code = tuple ? fill_tuple(writer, tuple, line, problem) : problem_no_memory(problem);

    if (code) {
        muster_tuple_free(tuple);
        return code;
    }
    batch->tuples[batch->span.count] = tuple;
    batch->bytes += tuple_size(tuple);
    span_extend(&batch->span, (struct span){1, number, number});
    return EXIT_DONE;
}

/* Fills the next batch with the lines that have arrived. */
static int gather(struct writer *writer, struct problem *problem)
{
    const struct batch *batch = &writer->next;
    int code = EXIT_DONE;

    while (!code && batch->span.count < BATCH_TUPLES && batch->bytes < BATCH_BYTES) {
        struct slice line;
        code = input_next(&writer->input, &line, problem);
        if (code || line.size == 0)
            break;
        code = add_line(writer, line, problem);
    }
    return code;
}

/* This and the next return the library's status. */
static int send_batch(struct writer *writer)
{
    struct session *session = writer->session;
    struct batch *batch = &writer->next;
    size_t count = batch->span.count;
    int status = MUSTER_OK;

    if (count > 0)
        span_extend(&writer->sent, batch->span);
    if (count > 0 && writer->transaction)
        status = muster_write_async(writer->transaction, batch->tuples, count, NULL);
    else if (count > 0)
        status = muster_write_async(session->space, batch->tuples, count, &writer->future);
    if (!status && writer->transaction && writer->input.ended && writer->sent.count > 0)
        status = muster_commit_async(writer->transaction, &writer->future);
    batch_clear(batch);
    return session_check(session, status);
}

static int await_batch(struct writer *writer)
{
    if (!writer->future)
        return MUSTER_OK;
    int status = session_await(writer->session, MUSTER_OK, &writer->future);
    if (!status) {
        writer->written += muster_future_size(writer->future);
        writer->skipped += writer->sent.count - muster_future_size(writer->future);
        writer->sent.count = 0;
    }
    muster_future_free(writer->future);
    writer->future = NULL;
    return status;
}

static int fail_batch(struct writer *writer, int status)
{
    int code = session_fail(writer->session, status);
    bool unknown = status == MUSTER_EUNKNOWN || status == MUSTER_EPENDING;

    session_note(writer->session, "%" PRIu64 " written before line %" PRIu64, writer->written,
                 writer->sent.first_line);
    if (unknown)
        session_note(writer->session, "the outcome of lines %" PRIu64 " to %" PRIu64 " is unknown",
                     writer->sent.first_line, writer->sent.last_line);
    return code;
}

static int write_lines(struct writer *writer)
{
    struct session *session = writer->session;
    struct problem problem;
    int code = EXIT_DONE, status = MUSTER_OK;

    while (!code && !status && !writer->input.ended && !session->signal) {
        code = gather(writer, &problem);
        bool idle = writer->next.span.count == 0;
        status = await_batch(writer);
        if (!status)
            status = send_batch(writer);
        if (!code && !status && idle && !writer->input.ended)
            session_await_input(session, STDIN_FILENO);
        else
            session_turn(session);
    }
    if (status || (status = await_batch(writer)))
        return fail_batch(writer, status);
    if (code) {
        session_note(session, "line %" PRIu64 ": %s; %" PRIu64 " written before it",
                     writer->input.line_number, problem.text, writer->written);
    } else if (!writer->input.ended) {
        session_note(session, "interrupted; %" PRIu64 " written", writer->written);
        code = EXIT_SIGNAL + session->signal;
    }
    return code;
}

static int write_input(struct session *session, const struct arguments *arguments,
                       const muster_tuple *words)
{
    struct writer writer = {
        .session = session,
        .arguments = arguments,
        .words = words,
        .input.max_line_bytes =
            MUSTER_MAX_TUPLE_BYTES * (GIVEN(arguments, STDIN) ? JSON_GROWTH : 1),
    };

    if (GIVEN(arguments, ATOMIC) && muster_begin(session->space, &writer.transaction))
        return fail_no_memory();
    int code = write_lines(&writer);
    if (writer.transaction)
        muster_close(writer.transaction);
    if (writer.skipped)
        session_note(session, "%" PRIu64 " skipped for their --unique keys, %" PRIu64 " written",
                     writer.skipped, writer.written);
    batch_clear(&writer.next);
    text_free(&writer.scratch);
    input_free(&writer.input);
    return code;
}

static int write_one(struct session *session, const struct arguments *arguments,
                     muster_tuple *tuple)
{
    struct text scratch = {0};
    struct problem problem;
    muster_future *future;

    int code = set_options(tuple, arguments, &scratch, &problem);
    text_free(&scratch);
    if (code)
        return fail(code, "%s", problem.text);
    int status = muster_write_async(session->space, &tuple, 1, &future);
    return session_fail(session, session_complete(session, status, &future));
}

static int check_usage(const struct arguments *arguments, bool reads_input)
{
    struct placeholder placeholder;

    if (GIVEN(arguments, STDIN) && GIVEN(arguments, LINES))
        return fail(EXIT_USAGE, "give --stdin for JSON or --lines for text, not both");
    if (!reads_input && arguments->words.count == 0)
        return fail(EXIT_USAGE, "write needs fields, --stdin or --lines");
    if (!arguments->unique || placeholder_is(arguments->unique, &placeholder))
        return EXIT_DONE;
    if (placeholder_occurs(arguments->unique))
        return fail(EXIT_USAGE,
                    "a field must be the whole key: '%.200s' would be the same for every tuple",
                    arguments->unique);
    if (reads_input)
        return fail(EXIT_USAGE, "with --stdin or --lines, --unique must name a field, as {2} or "
                                "{.name}; one key for all would skip every line but the first");
    return EXIT_DONE;
}

static int run_write(struct session *session, const struct arguments *arguments)
{
    bool reads_input = GIVEN(arguments, STDIN) || GIVEN(arguments, LINES);
    muster_tuple *tuple = NULL;
    int code = check_usage(arguments, reads_input);

    if (!code)
        code = words_to_tuple(arguments->words, &tuple);
    if (!code && reads_input)
        code = write_input(session, arguments, tuple);
    else if (!code)
        code = write_one(session, arguments, tuple);
    muster_tuple_free(tuple);
    return code;
}

const struct command command_write = {
    .name = "write",
    .usage = "FIELD... [--stdin | --lines] [OPTION...]",
    .summary = "Write tuples",
    .details = "Exits 0 once everything is durable. With --stdin or --lines, each line makes one\n"
               "tuple after the fields given: a JSON array adds fields, an object adds named\n"
               "fields, and any other value or a line of text adds one field.",
    .example = "muster write job 17 kind=c\n"
               "  find . -name '*.c' | muster write file --lines --unique {2}",
    .options = WITH(STDIN) | WITH(LINES) | WITH(ATOMIC) | WITH(PRIORITY) | WITH(TTL) | WITH(DELAY) |
               WITH(UNIQUE),
    .run = run_write,
};
