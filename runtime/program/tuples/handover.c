#include "runtime/program/tuples/handover.h"

#include <errno.h>

#include "runtime/program/tuples/printer.h"
#include "runtime/program/tuples/renewal.h"

enum {
    PAGE_TUPLES = 1024, /* also the most lines that killing the command can repeat */
    PAGE_GROWTH = 64,   /* a page of messages grows by one for so many that came without a pause */
};

struct handover {
    struct session *session;
    const struct source *source;
    bool leaves_leases;
    muster_fetch how;
    struct printer printer;
    struct renewal renewal;

    /* The page in hand. */
    muster_tuple *tuples[PAGE_TUPLES];
    const char *tokens[PAGE_TUPLES];
    size_t count;
};

static void drop_page(struct handover *handover)
{
    for (size_t i = 0; i < handover->count; i++)
        muster_tuple_free(handover->tuples[i]);
    handover->count = 0;
}

/* Returns early only if the source fails. */
static int tend_source_until(struct handover *handover, muster_future *future)
{
    struct session *session = handover->session;
    int code;

    session_wake_on(session, future);
    while (!(code = source_tend(handover->source)) && !session->signal &&
           muster_future_wait(future, 0) == MUSTER_EPENDING)
        session_sleep(session);
    return code;
}

/* A subscriber outlasts a node that has forgotten it, or its leases. */
static bool carries_on(const struct handover *handover, int status)
{
    return handover->source->kind == SOURCE_SUBSCRIPTION &&
           (status == MUSTER_ELEASE || status == MUSTER_EUNKNOWN);
}

static int fetch_page(struct handover *handover)
{
    struct session *session = handover->session;
    const struct source *source = handover->source;
    muster_future *future = NULL;
    int status = muster_take_async(source->space, source->pattern, &handover->how, &future);
    int code = status ? EXIT_DONE : tend_source_until(handover, future);

    drop_page(handover);
    if (code) {
        muster_future_free(future);
        return code;
    }
    status = session_await_match(session, status, &future);
    for (size_t i = 0; !status && i < muster_future_size(future); i++) {
        muster_tuple *tuple = muster_future_claim(future, i);
        if (!tuple) {
            status = session_check(session, MUSTER_ENOMEM);
            break;
        }
        handover->tokens[i] = muster_tuple_lease(tuple);
        handover->tuples[handover->count++] = tuple;
    }
    muster_future_free(future);
    return session_fail(session, status);
}

/* Returns an errno: EINTR after a signal, and ESTALE if a lease was lost. */
static int print_lines(struct handover *handover)
{
    struct printer *printer = &handover->printer;
    struct renewal *renewal = &handover->renewal;
    int error = 0;

    renewal_start(renewal, handover->tokens, handover->count, handover->how.lease_ms);
    while (!error && printer->printed < handover->count) {
        if (handover->leaves_leases) {
            /* A printed lease is the reader's, who may have finished it already. */
            renewal->tokens = handover->tokens + printer->printed;
            renewal->count = handover->count - printer->printed;
        }
        if (handover->session->signal)
            error = EINTR;
        else
            error = renewal->refused ? ESTALE : printer_advance(printer);
    }
    renewal_stop(renewal);
    return error;
}

static int print_page(struct handover *handover)
{
    struct text lines = {0};
    size_t ends[PAGE_TUPLES];

    for (size_t i = 0; i < handover->count; i++) {
        handover->source->print(&lines, handover->tuples[i]);
        text_put(&lines, "\n");
        ends[i] = lines.size;
    }
    printer_load(&handover->printer, lines.data, ends, handover->count);
    int error = lines.failed ? ENOMEM : print_lines(handover);
    text_free(&lines);

    if (error == EINTR)
        return EXIT_SIGNAL + handover->session->signal;
    if (error == ESTALE && carries_on(handover, MUSTER_ELEASE))
        return EXIT_DONE;
    if (error == ESTALE)
        return fail(EXIT_LEASE_LOST, "a lease ended before its tuple could be printed");
    return error ? fail_to_print(error) : EXIT_DONE;
}

/* Returns the library's status. One lease that has ended must not bring back all the others. */
static int finish(struct session *session, const char *const *tokens, size_t count)
{
    muster_future *future;
    int status = muster_finish_async(session->space, tokens, count, NULL, 0, &future);

    status = session_complete(session, status, &future);
    if (status != MUSTER_ELEASE || count == 1)
        return status;
    for (size_t i = 0; i < count; i++)
        muster_finish_async(session->space, tokens + i, 1, NULL, 0, NULL);
    return status;
}

static int settle_page(struct handover *handover, size_t printed)
{
    struct session *session = handover->session;
    muster_future *future;
    int status = MUSTER_OK;

    if (printed > 0 && !handover->leaves_leases)
        status = finish(session, handover->tokens, printed);
    int code = session_fail(session, status);
    if (code)
        session_note(session, "of the last %zu printed, some may be taken again", printed);
    if (carries_on(handover, status))
        code = EXIT_DONE;
    if (printed == handover->count || code == EXIT_UNREACHABLE)
        return code;

    status = muster_put_back_async(session->space, handover->tokens + printed,
                                   handover->count - printed, &future);
    if (session_complete(session, status, &future))
        session_note(session, "what was not printed returns when its lease ends");
    return code;
}

static int hand_over_page(struct handover *handover)
{
    int code = fetch_page(handover);

    if (code)
        return code;
    code = print_page(handover);
    int settled = settle_page(handover, handover->printer.printed);
    return settled ? settled : code;
}

static int hand_over_all(struct handover *handover, int64_t timeout_ms)
{
    int code;

    handover->how.limit = PAGE_TUPLES;
    handover->how.timeout_ms = timeout_ms;
    while (!(code = hand_over_page(handover))) {
        if (handover->session->signal)
            return EXIT_SIGNAL + handover->session->signal;
        handover->how.after = handover->tuples[handover->count - 1];
        handover->how.timeout_ms = 0;
    }
    return code == EXIT_NO_MATCH ? EXIT_DONE : code;
}

/*
 * Consumers of messages take turns, so a page is one message, and grows only as a backlog lasts.
 * A subscriber's timeout starts anew with each page.
 */
static int hand_over_count(struct handover *handover, int64_t count, int64_t timeout_ms)
{
    struct session *session = handover->session;
    enum source_kind kind = handover->source->kind;
    int64_t start_ms = session_now(session);
    size_t streak = 0;
    int code = EXIT_DONE;

    for (; !code && count > 0; count -= (int64_t)handover->printer.printed) {
        if (session->signal)
            return EXIT_SIGNAL + session->signal;
        int64_t spent_ms = kind == SOURCE_SUBSCRIPTION ? 0 : session_now(session) - start_ms;
        size_t share = kind == SOURCE_TUPLES ? PAGE_TUPLES : 1 + streak / PAGE_GROWTH;
        handover->how.limit = MIN(share, (size_t)MIN(count, PAGE_TUPLES));
        handover->how.timeout_ms =
            timeout_ms == MUSTER_FOREVER ? timeout_ms : MAX(timeout_ms - spent_ms, 0);
        code = hand_over_page(handover);
        streak = handover->count == handover->how.limit ? streak + handover->count : 0;
    }
    return code;
}

int handover_check(const struct arguments *arguments)
{
    const char *for_leases = GIVEN_AMONG(arguments, WITH(TRIES), WITH(BACKOFF));

    if (GIVEN(arguments, ALL) && GIVEN(arguments, COUNT))
        return fail(EXIT_USAGE, "give --all or --count, not both");
    if (for_leases && !GIVEN(arguments, LEASE) && arguments->command.count == 0)
        return fail(EXIT_USAGE, "--%s needs --lease", for_leases);
    return EXIT_DONE;
}

int handover(struct session *session, const struct arguments *arguments,
             const struct source *source)
{
    struct handover state = {
        .session = session,
        .source = source,
        .leaves_leases = GIVEN(arguments, LEASE),
        .how = source->terms,
    };
    int64_t usual_count = source->kind == SOURCE_SUBSCRIPTION ? INT64_MAX : 1;
    int64_t count = GIVEN(arguments, COUNT) ? arguments->count : usual_count;
    int code;

    printer_init(&state.printer, session, GIVEN(arguments, ALL) || count > 1);
    renewal_init(&state.renewal, session, NULL);
    if (GIVEN(arguments, ALL))
        code = hand_over_all(&state, GIVEN(arguments, TIMEOUT) ? arguments->timeout_ms : 0);
    else
        code = hand_over_count(&state, count, arguments->timeout_ms);
    drop_page(&state);
    renewal_close(&state.renewal);
    session_turn(session);
    return code;
}
