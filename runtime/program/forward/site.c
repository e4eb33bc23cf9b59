#include "runtime/program/forward/site.h"

#include <inttypes.h>
#include <stdio.h>

int site_random(struct session *session, uint64_t *number)
{
    int error = uv_random(NULL, NULL, number, sizeof *number, 0, NULL);

    if (error)
        problem_format(&session->cause, "cannot get random bytes: %s", uv_strerror(error));
    return error ? MUSTER_EIO : MUSTER_OK;
}

int site_record_async(const struct site *site, muster_tuple *record, const char *key,
                      muster_future **future)
{
    int status = record ? muster_tuple_set_unique(record, key) : MUSTER_ENOMEM;

    if (!status)
        status = muster_write_async(site->books, &record, 1, future);
    muster_tuple_free(record);
    return status;
}

int site_look_up(const struct site *site, struct session *session, muster_template *pattern,
                 muster_future **future)
{
    static const muster_fetch all = {.limit = MUSTER_MAX_FETCH};
    int status = pattern ? muster_read_async(site->books, pattern, &all, future) : MUSTER_ENOMEM;

    muster_template_free(pattern);
    return session_await_match(session, status, future);
}

static void on_end(int status, const char *cause, void *arg)
{
    struct session *session = arg;

    (void)status, (void)cause; /* attaching again meets them again */
    session->losses++;
    session_wake(session);
}

int site_attach(struct session *session, muster_destination from, muster_consumer_options options,
                muster_consumer **consumer)
{
    muster_future *future = NULL;

    options.on_end = on_end;
    options.arg = session;
    int status = muster_consume_async(session->space, from, &options, consumer, &future);
    status = session_await_match(session, status, &future);
    muster_future_free(future);
    return status;
}

static int read_id(struct site *site, struct session *session)
{
    muster_future *future = NULL;
    int status =
        site_look_up(site, session, muster_templatef("site %s :str", site->space_name), &future);
    muster_tuple *record = status ? NULL : muster_future_claim(future, 0);
    const char *id = record ? muster_tuple_str(record, 3) : NULL;

    if (id)
        snprintf(site->id, sizeof site->id, "%s", id);
    else if (!status)
        status = session_check(session, MUSTER_ENOMEM);
    muster_tuple_free(record);
    muster_future_free(future);
    return status;
}

/* Of two relays that do this at once, one has its way. */
static int propose_id(struct site *site, struct session *session)
{
    char key[sizeof "site " + MUSTER_MAX_NAME_BYTES];
    muster_future *future;
    uint64_t number;
    int status = site_random(session, &number);

    if (status)
        return status;
    snprintf(site->id, sizeof site->id, "%016" PRIx64, number);
    snprintf(key, sizeof key, "site %s", site->space_name);
    status = site_record_async(site, muster_tuplef("site %s %s", site->space_name, site->id), key,
                               &future);
    return session_complete(session, status, &future);
}

int site_identify(struct site *site, struct session *session)
{
    int status = read_id(site, session);

    if (status == MUSTER_ETIMEOUT && !(status = propose_id(site, session)))
        status = read_id(site, session);
    return status;
}
