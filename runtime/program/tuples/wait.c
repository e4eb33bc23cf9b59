/* muster wait. One long call decides when it ends; the looks taken beside it only inform. */
#include "runtime/program/tuples/wait.h"

#include <inttypes.h>

#include "runtime/program/commands.h"
#include "runtime/program/notation/words.h"
#include "runtime/program/tuples/progress.h"

enum {
    LOOK_EVERY_MS = 250,
    LOOK_COST_SHARE = 10, /* a look that takes long is taken so much less often */
    START_UP_MS = 1500,   /* that workers started beside us may need to connect */
};

struct vigil {
    struct session *session;
    const muster_template *pattern;
    struct progress progress;
    int64_t unwanted_since_ms; /* or NEVER */
    bool warned;
};

/* Returns the library's status. */
static int count(struct session *session, const muster_template *pattern, muster_counts *counts)
{
    muster_future *future = NULL;
    int status = muster_count_async(session->space, pattern, &future);

    status = session_await_match(session, status, &future);
    *counts = status ? (muster_counts){0} : muster_future_counts(future);
    muster_future_free(future);
    return status;
}

static bool any(muster_counts counts)
{
    return counts.ready || counts.held || counts.delayed || counts.dead;
}

int wait_check_template(struct session *session, const struct arguments *arguments)
{
    const char *words[] = {arguments->words.items[0], "_", "..."};
    muster_template *longer;
    muster_counts counts;

    if (arguments->words.count != 1 || words_arity(arguments->words) != 1)
        return EXIT_DONE;
    int status = count(session, arguments->pattern, &counts);
    if (status || any(counts))
        return session_fail(session, status);

    int code = words_to_template((struct words){words, COUNT_OF(words)}, NULL, &longer);
    if (!code)
        code = session_fail(session, count(session, longer, &counts));
    muster_template_free(longer);
    if (code || !any(counts))
        return code;
    return fail(EXIT_USAGE,
                "no tuple is just '%.200s', but longer ones begin with it; to match them, "
                "write: %.200s ...",
                words[0], words[0]);
}

static void warn_unwanted(struct vigil *vigil)
{
    progress_erase(&vigil->progress, vigil->session);
    session_note(vigil->session, "some ready jobs match no connected worker; is one running, with "
                                 "the right template, --where and --space?");
    vigil->warned = true;
}

/* Returns the library's status. */
static int look_for_unwanted(struct vigil *vigil)
{
    struct session *session = vigil->session;
    muster_future *future = NULL;
    int status = muster_unwanted_async(session->space, vigil->pattern, &future);

    status = session_await_match(session, status, &future);
    bool found = !status && muster_future_size(future) > 0;
    int64_t now_ms = session_now(session);
    muster_future_free(future);
    vigil->unwanted_since_ms = found ? MIN(vigil->unwanted_since_ms, now_ms) : NEVER;
    if (found && now_ms - vigil->unwanted_since_ms >= START_UP_MS)
        warn_unwanted(vigil);
    return status;
}

/* Returns when to look next. */
static int64_t look(struct vigil *vigil)
{
    struct session *session = vigil->session;
    int64_t start_ms = session_now(session);
    muster_counts counts;

    int status = vigil->warned ? MUSTER_OK : look_for_unwanted(vigil);
    if (!status && vigil->progress.enabled && count(session, vigil->pattern, &counts) == MUSTER_OK)
        progress_update(&vigil->progress, session, counts);
    int64_t cost_ms = MIN(session_now(session) - start_ms, 1000);
    return session_now(session) + MAX(LOOK_EVERY_MS, cost_ms * LOOK_COST_SHARE);
}

static void look_until_done(struct vigil *vigil, muster_future *future)
{
    struct session *session = vigil->session;
    int64_t next_ms = 0;

    session_wake_on(session, future);
    while (muster_future_wait(future, 0) == MUSTER_EPENDING && !session->signal) {
        if (session->contact.is_lacking)
            session_sleep(session);
        else if (session_now(session) >= next_ms)
            next_ms = look(vigil);
        else
            session_nap(session, next_ms - session_now(session));
    }
    progress_erase(&vigil->progress, session);
}

static int conclude(struct vigil *vigil, int status, const muster_future *future)
{
    struct session *session = vigil->session;

    if (status == MUSTER_ETIMEOUT) {
        session_note(session, "timed out with matches still ready, held or delayed");
        if (!vigil->warned && vigil->unwanted_since_ms != NEVER)
            warn_unwanted(vigil);
    }
    if (status)
        return session_fail(session, status);
    uint64_t dead = muster_future_counts(future).dead;
    if (dead == 0)
        return EXIT_DONE;
    session_note(session, "finished, but with %" PRIu64 " dead tuple%s; `muster dead` says why",
                 dead, plural(dead));
    return EXIT_SOME_DEAD;
}

static int run_wait(struct session *session, const struct arguments *arguments)
{
    struct vigil vigil = {session, arguments->pattern, .unwanted_since_ms = NEVER};
    muster_future *future = NULL;
    int code = wait_check_template(session, arguments);

    if (code)
        return code;
    progress_init(&vigil.progress);
    int status = muster_wait_async(session->space, vigil.pattern, arguments->timeout_ms, &future);
    if (!status)
        look_until_done(&vigil, future);
    code = conclude(&vigil, session_await_match(session, status, &future), future);
    muster_future_free(future);
    return code;
}

const struct command command_wait = {
    .name = "wait",
    .usage = "TEMPLATE... [--where S] [--timeout D]",
    .summary = "Wait until the workers have finished",
    .details = "Ends when no match is ready, held or delayed. Exits 5 if any match is then dead,\n"
               "and 1 if --timeout passes first. On a terminal it shows progress and time left.",
    .example = "muster wait job ... --timeout 1h",
    .options = {WITH(TIMEOUT)},
    .takes_template = true,
    .run = run_wait,
};
