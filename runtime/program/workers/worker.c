/*
 * A slot for each command that may run at once, and a few takes for the free ones.
 *
 * Callbacks see to what cannot wait: renewals, limits and pipes. All else happens in `step`, so a
 * worker whose standard error is blocked keeps its leases, and starts nothing new.
 */
#include "runtime/program/workers/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "runtime/program/notation/message.h"
#include "runtime/program/notation/placeholder.h"
#include "runtime/program/process.h"
#include "runtime/program/tuples/renewal.h"
#include "runtime/program/workers/verdict.h"

enum {
    DESCRIPTORS_PER_JOB = 3,
    OWN_DESCRIPTORS = 32,
    MAX_TAKES = 4,
};

struct job {
    muster_tuple *tuple; /* NULL in a free slot */
    const char *token;
    struct renewal renewal;
    struct run run;
};

struct take {
    muster_future *future; /* NULL if it is not in use */
    size_t limit;
    bool is_timed, cancelled;
};

struct worker {
    struct session *session;
    const struct arguments *arguments;
    const struct source *source;
    struct guardian guardian;
    uv_signal_t child_exits;
    struct job *jobs;
    size_t slots, running;
    uint64_t wanted, taken;
    int64_t patience_ms; /* with nothing to do; or MUSTER_FOREVER */
    struct verdicts verdicts;
    struct take takes[MAX_TAKES];
    size_t asked; /* their limits together */
    muster_future *drain;
    bool drained, timed_out;
    bool told_of_left_out;
    int code; /* not 0 once something has made it stop */
};

static bool is_stopping(const struct worker *worker)
{
    return worker->code || worker->verdicts.code || worker->session->signal;
}

static bool has_had_enough(const struct worker *worker)
{
    return worker->drained || worker->timed_out || worker->taken == worker->wanted;
}

static bool is_on_the_clock(const struct worker *worker)
{
    return worker->running == 0 && worker->patience_ms != MUSTER_FOREVER;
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

    worker->source->print(&spec.input, tuple);
    text_put(&spec.input, "\n");
    int error = run_start(&job->run, worker->session, &spec, &exec_failed);
    if (error) {
        fail_to_start(worker, tuple, launch->argv[0], error, exec_failed);
        return;
    }
    job->tuple = tuple;
    job->token = muster_tuple_lease(tuple);
    renewal_start(&job->renewal, &job->token, 1, worker->source->terms.lease_ms);
    worker->running++;
}

static int prepare_launch(const struct worker *worker, struct launch *launch,
                          const muster_tuple *tuple, struct problem *problem)
{
    muster_tuple *content = NULL;
    int code = worker->source->kind == SOURCE_TUPLES ? EXIT_DONE
                                                     : message_content(tuple, &content, problem);

    if (!code)
        code = launch_prepare(launch, worker->arguments->command, content ? content : tuple,
                              muster_tuple_attempts(tuple), problem);
    muster_tuple_free(content);
    return code;
}

static void start_job(struct worker *worker, size_t slot, muster_tuple *tuple)
{
    struct launch launch = {0};
    struct problem problem;

    worker->taken++;
    if (prepare_launch(worker, &launch, tuple, &problem)) {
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

static void start_jobs(struct worker *worker, muster_future *take)
{
    for (size_t i = 0, slot = 0; i < muster_future_size(take); i++, slot++) {
        muster_tuple *tuple = muster_future_claim(take, i);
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
}

static void collect_take(struct worker *worker, struct take *take)
{
    int status = take->future ? muster_future_wait(take->future, 0) : MUSTER_EPENDING;

    if (status == MUSTER_EPENDING)
        return;
    if (status == MUSTER_ETIMEOUT)
        worker->timed_out |= take->is_timed;
    else
        check_call(worker, status);
    if (!status)
        start_jobs(worker, take->future);
    muster_future_free(take->future);
    worker->asked -= take->limit;
    *take = (struct take){0};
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

static void start_take(struct worker *worker, struct take *take, size_t limit)
{
    const struct source *source = worker->source;
    muster_fetch how = source->terms;
    bool waits = worker->asked == 0;

    take->is_timed = waits && is_on_the_clock(worker);
    how.timeout_ms = take->is_timed ? worker->patience_ms : waits ? MUSTER_FOREVER : 0;
    how.limit = limit;
    int status = muster_take_async(source->space, source->pattern, &how, &take->future);
    take->limit = status ? 0 : limit;
    worker->asked += take->limit;
    follow_call(worker, status, take->future);
}

/*
 * A slot that has just come free does not wait for an earlier take's answer, so that its own take
 * shares a sync with its verdict. But that one only looks, since waiting workers take turns.
 */
static void ask_for_more(struct worker *worker, bool slot_came_free)
{
    size_t room = MIN(worker->slots - worker->running, worker->wanted - worker->taken);
    struct take *take = worker->takes;

    while (take < worker->takes + MAX_TAKES && take->future)
        take++;
    if (take < worker->takes + MAX_TAKES && room > worker->asked &&
        (worker->asked == 0 || slot_came_free))
        start_take(worker, take, room - worker->asked);
    if (!worker->drain && GIVEN(worker->arguments, DRAIN)) {
        const struct source *source = worker->source;
        int status =
            muster_wait_async(source->space, source->pattern, MUSTER_FOREVER, &worker->drain);
        follow_call(worker, status, worker->drain);
    }
}

static void cancel_takes(struct worker *worker, bool timed_too)
{
    for (struct take *take = worker->takes; take < worker->takes + MAX_TAKES; take++) {
        if (!take->future || take->cancelled || (take->is_timed && !timed_too))
            continue;
        muster_future_cancel(take->future);
        take->cancelled = true;
    }
}

/* False once there is nothing left to wait for. */
static bool step(struct worker *worker)
{
    if (!is_stopping(worker))
        stop_for(worker, source_tend(worker->source));
    /* In this order, a slot is not used again before the loop has closed its handles. */
    collect_drain(worker);
    for (size_t i = 0; i < MAX_TAKES; i++)
        collect_take(worker, &worker->takes[i]);
    /* A take that is still open would get back what we are about to put back. */
    if (is_stopping(worker) || has_had_enough(worker))
        cancel_takes(worker, true);
    size_t were_running = worker->running;
    tend_jobs(worker);
    if (is_on_the_clock(worker))
        cancel_takes(worker, false);
    if (!is_stopping(worker) && !has_had_enough(worker)) {
        ask_for_more(worker, worker->running < were_running);
        return true;
    }
    return worker->asked > 0 || worker->running > 0 || !list_empty(&worker->verdicts.unanswered);
}

/* Of a worker that nothing went wrong for. */
static int outcome(const struct worker *worker)
{
    const struct arguments *arguments = worker->arguments;
    int signal = worker->session->signal;

    /* A signal is the one way to end an endless worker, but it leaves any other unfinished. */
    if (signal && !worker->drained && GIVEN_AMONG(arguments, WITH(DRAIN), WITH(COUNT), WITH(ALL)))
        return EXIT_SIGNAL + signal;
    bool fell_short = GIVEN(arguments, COUNT) || (worker->taken == 0 && !GIVEN(arguments, ALL));
    return worker->timed_out && fell_short ? EXIT_NO_MATCH : EXIT_DONE;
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
    return outcome(worker);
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
    for (size_t i = 0; i < MAX_TAKES; i++)
        muster_future_free(worker->takes[i].future);
    muster_future_free(worker->drain);
    for (size_t i = 0; i < worker->slots; i++)
        renewal_close(&worker->jobs[i].renewal);
    session_close_signal(session, &worker->child_exits);
    free(worker->jobs);
    return code;
}

int worker_run(struct session *session, const struct arguments *arguments,
               const struct source *source, muster_value result_name)
{
    struct worker worker = {
        .session = session,
        .arguments = arguments,
        .source = source,
        .slots = (size_t)arguments->jobs,
        .wanted = GIVEN(arguments, COUNT) ? (uint64_t)arguments->count : UINT64_MAX,
        .patience_ms =
            GIVEN(arguments, ALL) ? MAX(arguments->timeout_ms, 0) : arguments->timeout_ms,
        .verdicts = {session, arguments, source, .result_name = result_name},
    };

    if (!process_allow_descriptors(OWN_DESCRIPTORS + DESCRIPTORS_PER_JOB * worker.slots))
        return fail(EXIT_REFUSED, "-j %zu needs more open files than `ulimit -n` allows",
                    worker.slots);
    int error = guardian_start(&worker.guardian, worker.slots);
    if (error)
        return fail(EXIT_REFUSED, "cannot start a process: %s", strerror(error));
    int code = work_in_slots(&worker);
    guardian_stop(&worker.guardian);
    return code;
}
