/*
 * Lines go out in batches: whatever has arrived while the last batch was on its way. Only one is in
 * flight, and a batch is written whole or not at all, so the count before any failure is exact.
 * One that is refused goes again in pieces, so that all that fits is written.
 * With --atomic the batches collect in a transaction, whose commit is the only one sent.
 */
#include "runtime/program/tuples/writer.h"

#include <inttypes.h>
#include <unistd.h>

#include "runtime/program/input.h"
#include "runtime/program/notation/message.h"
#include "runtime/program/notation/words.h"
#include "runtime/program/tuples/compose.h"

enum {
    BATCH_TUPLES = 4096,
    BATCH_BYTES = 1 << 20,
    JSON_GROWTH = 10, /* no byte of a tuple prints longer: maps keyed by false come closest */
};

struct batch {
    muster_tuple *tuples[BATCH_TUPLES];
    muster_message *messages[BATCH_TUPLES]; /* in their place, if there is a destination */
    uint64_t lines[BATCH_TUPLES];
    size_t count, bytes;
};

struct writer {
    struct session *session;
    const struct arguments *arguments;
    const muster_destination *to; /* or NULL */
    muster_tuple *words;          /* how every tuple begins */
    struct input input;
    struct text scratch;
    struct batch batches[2], *next, *sent;
    uint64_t first_line, last_line; /* of the latest request, or of the transaction */
    muster_space *transaction;      /* or NULL */
    muster_future *future;
    uint64_t total, written, skipped;
};

static void batch_clear(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        muster_tuple_free(batch->tuples[i]);
        muster_message_free(batch->messages[i]);
    }
    batch->count = batch->bytes = 0;
}

/* Takes over the tuple. */
static int add_tuple(struct writer *writer, muster_tuple *tuple, struct problem *problem)
{
    struct batch *batch = writer->next;
    muster_message *message = NULL;
    int code = compose_options(tuple, writer->arguments, &writer->scratch, problem);

    if (!code && writer->to)
        code = message_make(tuple, writer->arguments, &message, problem);
    if (!code) {
        batch->tuples[batch->count] = message ? NULL : tuple;
        batch->messages[batch->count] = message;
        batch->lines[batch->count++] = writer->input.line_number;
        batch->bytes += composed_size(tuple);
    }
    if (code || message)
        muster_tuple_free(tuple);
    return code;
}

static int add_line(struct writer *writer, struct slice line, struct problem *problem)
{
    muster_tuple *tuple = muster_tuple_new();
    int code = tuple ? compose_line(tuple, writer->words, line, GIVEN(writer->arguments, STDIN),
                                    &writer->scratch, problem)
                     : problem_no_memory(problem);

    if (!code)
        return add_tuple(writer, tuple, problem);
    muster_tuple_free(tuple);
    return code;
}

/* Fills the next batch with the lines that have arrived. */
static int gather(struct writer *writer, struct problem *problem)
{
    const struct batch *batch = writer->next;
    int code = EXIT_DONE;

    while (!code && batch->count < BATCH_TUPLES && batch->bytes < BATCH_BYTES) {
        struct slice line;
        code = input_next(&writer->input, &line, problem);
        if (code || line.size == 0)
            break;
        code = add_line(writer, line, problem);
    }
    return code;
}

/* This and the next four return the library's status. */
static int send_part(struct writer *writer, const struct batch *batch, size_t first, size_t count)
{
    muster_space *space = writer->transaction ? writer->transaction : writer->session->space;
    muster_future **future = writer->transaction ? NULL : &writer->future;

    if (!writer->transaction || !writer->first_line)
        writer->first_line = batch->lines[first];
    writer->last_line = batch->lines[first + count - 1];
    int status = writer->to
                     ? muster_send_async(space, *writer->to, batch->messages + first, count, future)
                     : muster_write_async(space, batch->tuples + first, count, future);
    return session_check(writer->session, status);
}

static int await_answer(struct writer *writer, size_t count)
{
    size_t written;
    int status = session_count(writer->session, MUSTER_OK, &writer->future, &written);

    writer->future = NULL;
    if (status)
        return status;
    writer->written += writer->arguments->unique ? written : count;
    writer->skipped += writer->arguments->unique ? count - written : 0;
    return MUSTER_OK;
}

/* After a refusal of the whole batch, finds by halving the first line that is refused alone. */
static int send_what_fits(struct writer *writer, int status)
{
    const struct batch *batch = writer->sent;
    size_t done = 0, size = batch->count;

    while (!writer->transaction && done < batch->count) {
        if (status && (size == 1 || (status != MUSTER_ELIMIT && status != MUSTER_EINVAL)))
            break;
        size = MIN(status ? size / 2 : size, batch->count - done);
        status = send_part(writer, batch, done, size);
        if (!status)
            status = await_answer(writer, size);
        done += status ? 0 : size;
    }
    return status;
}

static int send_batch(struct writer *writer)
{
    struct batch *batch = writer->next;

    batch_clear(writer->sent);
    writer->next = writer->sent;
    writer->sent = batch;
    writer->total += batch->count;
    int status = batch->count > 0 ? send_part(writer, batch, 0, batch->count) : MUSTER_OK;
    if (status)
        return send_what_fits(writer, status);
    if (writer->transaction && writer->input.ended && writer->total > 0)
        status = muster_commit_async(writer->transaction, &writer->future);
    return session_check(writer->session, status);
}

static int await_batch(struct writer *writer)
{
    if (!writer->future)
        return MUSTER_OK;
    int status = await_answer(writer, writer->transaction ? writer->total : writer->sent->count);
    return status ? send_what_fits(writer, status) : MUSTER_OK;
}

static int fail_batch(struct writer *writer, int status)
{
    int code = session_fail(writer->session, status);
    bool unknown = status == MUSTER_EUNKNOWN || status == MUSTER_EPENDING;

    session_note(writer->session, "%" PRIu64 " written before line %" PRIu64, writer->written,
                 writer->first_line);
    if (unknown)
        session_note(writer->session, "the outcome of lines %" PRIu64 " to %" PRIu64 " is unknown",
                     writer->first_line, writer->last_line);
    return code;
}

static int write_lines(struct writer *writer)
{
    struct session *session = writer->session;
    struct problem problem;
    int code = EXIT_DONE, status = MUSTER_OK;

    while (!code && !status && !writer->input.ended && !session->signal) {
        code = gather(writer, &problem);
        bool idle = writer->next->count == 0;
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

static int write_input(struct writer *writer)
{
    struct session *session = writer->session;
    const struct arguments *arguments = writer->arguments;

    writer->input.max_line_bytes =
        (size_t)MUSTER_MAX_TUPLE_BYTES * (GIVEN(arguments, STDIN) ? JSON_GROWTH : 1);
    if (GIVEN(arguments, ATOMIC) && muster_begin(session->space, &writer->transaction))
        return fail_no_memory();
    int code = write_lines(writer);
    if (writer->transaction)
        muster_close(writer->transaction);
    if (writer->skipped)
        session_note(session, "%" PRIu64 " skipped for their --unique keys, %" PRIu64 " written",
                     writer->skipped, writer->written);
    return code;
}

static int write_one(struct writer *writer)
{
    struct problem problem;
    int code = add_tuple(writer, writer->words, &problem);

    writer->words = NULL;
    if (code)
        return fail(code, "%s", problem.text);
    int status = send_batch(writer);
    return session_fail(writer->session, status ? status : await_batch(writer));
}

int writer_run(struct session *session, const struct arguments *arguments, struct words fields,
               const muster_destination *to)
{
    if (GIVEN(arguments, STDIN) && GIVEN(arguments, LINES))
        return fail(EXIT_USAGE, "give --stdin for JSON or --lines for text, not both");
    struct writer writer = {session, arguments, to, .next = &writer.batches[0],
                            .sent = &writer.batches[1]};
    bool reads_input = GIVEN(arguments, STDIN) || GIVEN(arguments, LINES);
    int code = words_to_tuple(fields, &writer.words);

    if (!code)
        code = reads_input ? write_input(&writer) : write_one(&writer);
    batch_clear(writer.next);
    batch_clear(writer.sent);
    muster_tuple_free(writer.words);
    text_free(&writer.scratch);
    input_free(&writer.input);
    return code;
}
