#include "runtime/program/workers/verdict.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/program/notation/copy.h"
#include "runtime/program/notation/json.h"

enum {
    TUPLE_IN_NOTE_BYTES = 120
};

/* One that the node has yet to answer. */
struct verdict {
    struct list link;
    struct verdicts *verdicts;
    muster_tuple *tuple;
    muster_future *future;
    bool finishes;
};

static void note(struct verdicts *verdicts, const muster_tuple *tuple, const char *what,
                 const char *why)
{
    struct text json = {0};

    verdicts->source->print(&json, tuple);
    text_abridge(&json, TUPLE_IN_NOTE_BYTES);
    session_note(verdicts->session, "%s %s: %s", text_slice(&json).data, what, why);
    text_free(&json);
}

void verdict_lease_lost(struct verdicts *verdicts, muster_tuple *tuple)
{
    note(verdicts, tuple, "is not recorded", "the lease is no longer ours");
    muster_tuple_free(tuple);
}

/* Takes over the tuple. Going on after a refusal would use up the tries of every job in turn. */
static void conclude(struct verdicts *verdicts, muster_tuple *tuple, int status, bool finishes)
{
    struct problem cause;
    int code = problem_check(&cause, status);

    if (status == MUSTER_ELEASE) {
        verdict_lease_lost(verdicts, tuple);
        return;
    }
    if (status)
        note(verdicts, tuple, status == MUSTER_EUNKNOWN ? "may not be recorded" : "is not recorded",
             cause.text);
    if (status && status != MUSTER_EUNKNOWN && !verdicts->code)
        verdicts->code = code;
    if (code == EXIT_REFUSED && finishes)
        verdict_put_back(verdicts, tuple);
    else
        muster_tuple_free(tuple);
}

static void forget(struct verdict *verdict)
{
    list_remove(&verdict->link);
    muster_future_free(verdict->future);
    free(verdict);
}

static void on_answer(muster_future *future, int status, void *arg)
{
    struct verdict *verdict = arg;

    /* Only the node knows a queue's tries. */
    if (!status && !verdict->finishes && muster_future_size(future) > 0 &&
        verdict->verdicts->source->kind != SOURCE_TUPLES)
        note(verdict->verdicts, verdict->tuple, "is dead", "it is out of tries");
    conclude(verdict->verdicts, verdict->tuple, status, verdict->finishes);
    session_wake(verdict->verdicts->session);
    forget(verdict);
}

/* Follows up a call that returned `status`. */
static void follow(struct verdicts *verdicts, muster_tuple *tuple, int status,
                   muster_future *future, bool finishes)
{
    struct verdict *verdict = status ? NULL : malloc(sizeof *verdict);

    if (!verdict) {
        conclude(verdicts, tuple, status, finishes);
        muster_future_free(future); /* the call goes ahead unobserved */
        return;
    }
    *verdict = (struct verdict){.verdicts = verdicts, tuple, future, finishes};
    list_append(&verdicts->unanswered, &verdict->link);
    muster_future_then(future, on_answer, verdict);
}

void verdict_put_back(struct verdicts *verdicts, muster_tuple *tuple)
{
    const char *token = muster_tuple_lease(tuple);
    muster_future *future = NULL;
    int status = muster_put_back_async(verdicts->session->space, &token, 1, &future);

    follow(verdicts, tuple, status, future, false);
}

static void release(struct verdicts *verdicts, muster_tuple *tuple, const char *cause,
                    struct slice errors)
{
    char attempt[80], reason[sizeof(struct problem) + 2 + RUN_TAIL_BYTES];
    int attempts = muster_tuple_attempts(tuple);
    int64_t tries = verdicts->arguments->tries;
    muster_future *future = NULL;

    if (verdicts->source->kind == SOURCE_TUPLES)
        snprintf(attempt, sizeof attempt, "failed attempt %d of %" PRId64 "%s", attempts, tries,
                 attempts >= tries ? ", and is dead" : "");
    else
        snprintf(attempt, sizeof attempt, "failed attempt %d", attempts);
    note(verdicts, tuple, attempt, cause);

    while (errors.size > 0 && errors.data[errors.size - 1] == '\n')
        errors.size--;
    size_t size = (size_t)snprintf(reason, sizeof reason, "%s%s", cause, errors.size ? ": " : "");
    size += slice_copy(reason + size, errors).size;
    text_repair(reason, size);
    reason[size] = '\0';
    int status = muster_release_async(verdicts->session->space, muster_tuple_lease(tuple),
                                      MUSTER_BACKOFF, reason, &future);
    follow(verdicts, tuple, status, future, false);
}

void verdict_failed(struct verdicts *verdicts, muster_tuple *tuple, const char *cause)
{
    release(verdicts, tuple, cause, (struct slice){0});
}

static int fill_result(muster_tuple *result, muster_value name, const muster_tuple *job,
                       struct slice output, struct problem *problem)
{
    if (output.size > 0 && output.data[output.size - 1] == '\n')
        output.size--;
    muster_value value = text_is_utf8(output) ? muster_strn(output.data, output.size)
                                              : muster_bytes(output.data, output.size);

    int code = problem_check(problem, muster_tuple_add(result, NULL, name));
    if (!code)
        code = tuple_copy_fields(result, job, 2, "output", problem);
    if (!code)
        code = problem_check(problem, muster_tuple_add(result, "output", value));
    if (!code)
        code =
            problem_check(problem, muster_tuple_set_priority(result, muster_tuple_priority(job)));
    return code;
}

static int make_result(muster_tuple **result, const struct verdicts *verdicts,
                       const muster_tuple *job, const struct text *output, struct problem *problem)
{
    if (verdicts->result_name.type == MUSTER_ABSENT)
        return EXIT_DONE;
    *result = muster_tuple_new();
    if (!*result || output->failed)
        return problem_no_memory(problem);
    return fill_result(*result, verdicts->result_name, job, text_slice(output), problem);
}

static void finish(struct verdicts *verdicts, muster_tuple *tuple, const struct text *output)
{
    const char *token = muster_tuple_lease(tuple);
    muster_tuple *result = NULL;
    muster_future *future = NULL;
    struct problem problem, cause;
    bool is_endless = false;

    int code = make_result(&result, verdicts, tuple, output, &problem);
    if (!code && result)
        code = problem_check(&problem,
                             muster_template_test(verdicts->source->pattern, result, &is_endless));
    if (!code && !is_endless)
        code = problem_check(&problem, muster_finish_async(verdicts->session->space, &token, 1,
                                                           &result, result ? 1 : 0, &future));
    muster_tuple_free(result);
    if (is_endless) {
        note(verdicts, tuple, "is not recorded", "its result " VERDICT_ENDLESS);
        verdicts->code = verdicts->code ? verdicts->code : EXIT_USAGE;
        verdict_put_back(verdicts, tuple);
    } else if (code) {
        problem_format(&cause, "its output cannot be made a result: %s", problem.text);
        verdict_failed(verdicts, tuple, cause.text);
    } else {
        follow(verdicts, tuple, MUSTER_OK, future, true);
    }
}

/* False if the run succeeded. */
static bool find_failure(const struct run *run, int64_t limit_ms, struct problem *cause)
{
    if (run->stop == RUN_TOO_LONG)
        problem_format(cause, "ran past its --limit of %" PRId64 "%s",
                       limit_ms % 1000 ? limit_ms : limit_ms / 1000, limit_ms % 1000 ? "ms" : "s");
    else if (run->stop == RUN_TOO_MUCH_OUTPUT)
        problem_format(cause, "its output is over a tuple's limit of %d MiB",
                       MUSTER_MAX_TUPLE_BYTES >> 20);
    else if (run->exit_signal)
        problem_format(cause, "killed by signal %d (%s)", run->exit_signal,
                       strsignal(run->exit_signal));
    else if (run->exit_status)
        problem_format(cause, "exit status %d", run->exit_status);
    else
        return false;
    return true;
}

/* As in `muster work ... | head`, where every job would now fail until it was dead. */
static bool reader_has_left(const struct verdicts *verdicts)
{
    return verdicts->result_name.type == MUSTER_ABSENT &&
           poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, 0) > 0;
}

void verdict_of_run(struct verdicts *verdicts, muster_tuple *tuple, const struct run *run)
{
    struct problem cause;
    bool failed = find_failure(run, verdicts->arguments->limit_ms, &cause);

    if (failed && !verdicts->code && reader_has_left(verdicts))
        verdicts->code = EXIT_SIGNAL + SIGPIPE;
    /* What stops us may well have hit the command too: a service manager signals both at once. */
    bool excused = failed && !run->stop && (verdicts->session->signal || verdicts->code);
    if (run->stop == RUN_CALLED_OFF || excused)
        verdict_put_back(verdicts, tuple);
    else if (failed)
        release(verdicts, tuple, cause.text, (struct slice){run->tail, run->tail_size});
    else
        finish(verdicts, tuple, &run->output);
}

void verdicts_abandon(struct verdicts *verdicts)
{
    for (struct list *link; (link = list_shift(&verdicts->unanswered));) {
        struct verdict *verdict = CONTAINER_OF(link, struct verdict, link);
        muster_tuple_free(verdict->tuple);
        forget(verdict);
    }
}
