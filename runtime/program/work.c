/*
 * muster work: a slot for each command that may run at once, and one take for the free ones.
 *
 * Callbacks see to what cannot wait: renewals, limits and pipes. All else happens in `step`, so a
 * worker whose standard error is blocked keeps its leases, and starts nothing new.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "runtime/program/commands.h"
#include "runtime/program/json.h"
#include "runtime/program/placeholder.h"
#include "runtime/program/process.h"
#include "runtime/program/renewal.h"
#include "runtime/program/verdict.h"
#include "runtime/program/wait.h"
#include "runtime/program/words.h"

enum {
    DESCRIPTORS_PER_JOB = 3,
    OWN_DESCRIPTORS = 32
};

struct job {
    muster_tuple *tuple; /* NULL in a free slot */
    const char *token;
    struct renewal renewal;
    struct run run;
};

struct worker {
    struct session *session;
    const struct arguments *arguments;
    struct guardian guardian;
    uv_signal_t child_exits;
    struct job *jobs;
    size_t slots, running;
    struct verdicts verdicts;
    muster_future *take, *drain;
    bool take_cancelled;
    bool drained;
    bool told_of_left_out;
    int code; /* not 0 once something has made it stop */
};

static bool is_stopping(const struct worker *worker)
{
    return worker->code || worker->verdicts.code || worker->session->signal;
}

static void stop_for(struct worker *worker, int code)
{
    if (!worker->code)
        worker->code = code;
}

static void on_child_exit(uv_signal_t *handle, int number)
{
    struct worker *worker = CONTAINER_OF(handle, struct worker, child_exits);

    (void)number;
    for (size_t i = 0; i < worker->slots; i++)
        if (worker->jobs[i].tuple)
            run_check_exit(&worker->jobs[i].run);
}

static void on_renewal_refused(struct renewal *renewal)
{
    run_stop(&CONTAINER_OF(renewal, struct job, renewal)->run, RUN_CALLED_OFF);
}

/* Only what this one tuple is to blame for counts against it. */
static void fail_to_start(struct worker *worker, muster_tuple *tuple, const char *program,
                          int error, bool exec_failed)
{
    struct placeholder placeholder;
    struct problem cause;
    bool named_by_tuple = placeholder_is(worker->arguments->command.items[0], &placeholder);

    problem_format(&cause, "cannot start '%.200s': %s", program, strerror(error));
    if (error == E2BIG || (exec_failed && named_by_tuple)) {
        verdict_failed(&worker->verdicts, tuple, cause.text);
        return;
    }
    session_note(worker->session, "%s", cause.text);
    stop_for(worker, exec_failed ? EXIT_USAGE : EXIT_REFUSED);
    verdict_put_back(&worker->verdicts, tuple);
}

static void launch_job(struct worker *worker, size_t slot, muster_tuple *tuple,
                       const struct launch *launch)
{
    const struct arguments *arguments = worker->arguments;
    struct job *job = &worker->jobs[slot];
    struct run_spec spec = {
        .launch = launch,
        .keeps_output = GIVEN(arguments, RESULT),
        .limit_ms = arguments->limit_ms,
        .group = &worker->guardian.groups[slot],
    };
    bool exec_failed;

    print_tuple(&spec.input, tuple);
    text_put(&spec.input, "\n");
    int error = run_start(&job->run, worker->session, &spec, &exec_failed);
    if (error) {
        fail_to_start(worker, tuple, launch->argv[0], error, exec_failed);
        return;
    }
    job->tuple = tuple;
    job->token = muster_tuple_lease(tuple);
    renewal_start(&job->renewal, &job->token, 1, arguments->lease_ms);
    worker->running++;
}

static void start_job(struct worker *worker, size_t slot, muster_tuple *tuple)
{
    struct launch launch;
    struct problem problem;

    if (launch_prepare(&launch, worker->arguments->command, tuple, &problem)) {
        verdict_failed(&worker->verdicts, tuple, problem.text);
    } else {
        if (launch.left_out && !worker->told_of_left_out)
            session_note(worker->session, "a field that is too long for a TUPLE_ variable, or has "
                                          "a NUL or an unfit name, is on standard input only");
        worker->told_of_left_out |= launch.left_out > 0;
        launch_job(worker, slot, tuple, &launch);
    }
    launch_free(&launch);
}

static void end_job(struct worker *worker, struct job *job)
{
    renewal_stop(&job->renewal);
    run_end(&job->run);
    if (job->renewal.refused)
        verdict_lease_lost(&worker->verdicts, job->tuple);
    else
        verdict_of_run(&worker->verdicts, job->tuple, &job->run);
    text_free(&job->run.output);
    job->tuple = NULL;
    worker->running--;
}

static void tend_jobs(struct worker *worker)
{
    for (struct job *job = worker->jobs; job < worker->jobs + worker->slots; job++) {
        if (!job->tuple)
            continue;
        if (is_stopping(worker))
            run_stop(&job->run, RUN_CALLED_OFF);
        if (run_is_over(&job->run) || worker->session->gave_up)
            end_job(worker, job);
        else
            run_resume(&job->run);
    }
}

/* A node that has forgotten us, as one in memory does when it restarts, is simply asked again. */
static void check_call(struct worker *worker, int status)
{
    if (status && status != MUSTER_ECANCELED && status != MUSTER_EUNKNOWN)
        stop_for(worker, session_fail(worker->session, session_check(worker->session, status)));
}

static void collect_take(struct worker *worker)
{
    int status = worker->take ? muster_future_wait(worker->take, 0) : MUSTER_EPENDING;

    if (status == MUSTER_EPENDING)
        return;
    check_call(worker, status);
    for (size_t i = 0, slot = 0; !status && i < muster_future_size(worker->take); i++, slot++) {
        muster_tuple *tuple = muster_future_claim(worker->take, i);
        while (worker->jobs[slot].tuple)
            slot++;
        worker->drained = false;
        if (!tuple)
            stop_for(worker, fail_no_memory());
        else if (is_stopping(worker))
            verdict_put_back(&worker->verdicts, tuple);
        else
            start_job(worker, slot, tuple);
    }
    muster_future_free(worker->take);
    worker->take = NULL;
    worker->take_cancelled = false;
}

static void collect_drain(struct worker *worker)
{
    int status = worker->drain ? muster_future_wait(worker->drain, 0) : MUSTER_EPENDING;

    if (status == MUSTER_EPENDING)
        return;
    check_call(worker, status);
    worker->drained = status == MUSTER_OK;
    muster_future_free(worker->drain);
    worker->drain = NULL;
}

static void follow_call(struct worker *worker, int status, muster_future *future)
{
    check_call(worker, status);
    if (status)
        session_wake(worker->session);
    else
        session_wake_on(worker->session, future);
}

static void ask_for_more(struct worker *worker)
{
    const struct arguments *arguments = worker->arguments;
    muster_space *space = worker->session->space;

    if (!worker->take && worker->running < worker->slots) {
        muster_fetch how = renewal_terms(arguments);
        how.timeout_ms = MUSTER_FOREVER;
        how.limit = worker->slots - worker->running;
        int status = muster_take_async(space, arguments->pattern, &how, &worker->take);
        follow_call(worker, status, worker->take);
    }
    if (!worker->drain && GIVEN(arguments, DRAIN)) {
        int status = muster_wait_async(space, arguments->pattern, MUSTER_FOREVER, &worker->drain);
        follow_call(worker, status, worker->drain);
    }
}

/* False once there is nothing left to wait for. */
static bool step(struct worker *worker)
{
    /* In this order, a slot is not used again before the loop has closed its handles. */
    collect_drain(worker);
    collect_take(worker);
    /* A take that is still open would get back what we are about to put back. */
    if (worker->take && !worker->take_cancelled && (is_stopping(worker) || worker->drained)) {
        worker->take_cancelled = true;
        muster_future_cancel(worker->take);
    }
    tend_jobs(worker);
    if (!is_stopping(worker) && !worker->drained) {
        ask_for_more(worker);
        return true;
    }
    return worker->take || worker->running > 0 || !list_empty(&worker->verdicts.unanswered);
}

static int work(struct worker *worker)
{
    struct session *session = worker->session;
    bool busy;

    while ((busy = step(worker)) && !session->gave_up)
        session_sleep(session);
    if (busy)
        session_note(session, "stopped before the node answered; any tuple that was held returns "
                              "when its lease ends");
    if (worker->code || worker->verdicts.code)
        return worker->code ? worker->code : worker->verdicts.code;
    /* A signal is the one way to end an endless worker, but it leaves a drain unfinished. */
    return GIVEN(worker->arguments, DRAIN) && !worker->drained ? EXIT_SIGNAL + session->signal
                                                               : EXIT_DONE;
}

static int work_in_slots(struct worker *worker)
{
    struct session *session = worker->session;

    worker->jobs = calloc(worker->slots, sizeof *worker->jobs);
    if (!worker->jobs)
        return fail_no_memory();
    for (size_t i = 0; i < worker->slots; i++)
        renewal_init(&worker->jobs[i].renewal, session, on_renewal_refused);
    uv_signal_init(&session->loop, &worker->child_exits);
    uv_signal_start(&worker->child_exits, on_child_exit, SIGCHLD);
    list_init(&worker->verdicts.unanswered);

    int code = work(worker);

    verdicts_abandon(&worker->verdicts);
    muster_future_free(worker->take);
    muster_future_free(worker->drain);
    for (size_t i = 0; i < worker->slots; i++)
        renewal_close(&worker->jobs[i].renewal);
    session_close_signal(session, &worker->child_exits);
    free(worker->jobs);
    return code;
}

static int work_guarded(struct worker *worker)
{
    if (!process_allow_descriptors(OWN_DESCRIPTORS + DESCRIPTORS_PER_JOB * worker->slots))
        return fail(EXIT_REFUSED, "-j %zu needs more open files than `ulimit -n` allows",
                    worker->slots);
    int error = guardian_start(&worker->guardian, worker->slots);
    if (error)
        return fail(EXIT_REFUSED, "cannot start a process: %s", strerror(error));
    int code = work_in_slots(worker);
    guardian_stop(&worker->guardian);
    return code;
}

static int run_work(struct session *session, const struct arguments *arguments)
{
    struct worker worker = {
        .session = session,
        .arguments = arguments,
        .slots = (size_t)arguments->jobs,
        .verdicts = {.session = session, .arguments = arguments},
    };
    struct text scratch = {0};
    int code = launch_check(arguments->command, words_arity(arguments->words));

    if (!code && arguments->result)
        code = word_to_value(arguments->result, &scratch, &worker.verdicts.result_name);
    if (!code && GIVEN(arguments, DRAIN))
        code = wait_check_template(session, arguments);
    if (!code)
        code = work_guarded(&worker);
    text_free(&scratch);
    return code;
}

const struct command command_work = {
    .name = "work",
    .usage = "TEMPLATE... [OPTION...] -- COMMAND [ARG...]",
    .summary = "Run a command for each matching tuple",
    .details =
        "COMMAND runs with no shell, under a lease (10s) that is renewed meanwhile. The tuple\n"
        "is on its standard input as JSON, and the fields are in TUPLE_2, TUPLE_name and so\n"
        "on. An argument that is exactly {2} or {.name} becomes that field; {{ is a brace.\n"
        "Exit 0 finishes the tuple. Anything else is a failed attempt, which is tried again.",
    .example = "muster work file :str --result sum -j 4 -- sha256sum {2}",
    .options = WITH(RESULT) | WITH(JOBS) | WITH(LEASE) | WITH(TRIES) | WITH(BACKOFF) | WITH(LIMIT) |
               WITH(DRAIN),
    .never_gives_up = true,
    .takes_template = true,
    .takes_command = true,
    .run = run_work,
};
