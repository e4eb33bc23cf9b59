#include "runtime/program/tuples/listing.h"

int fetch_destinations(muster_space *space, const muster_template *pattern, const muster_fetch *how,
                       muster_future **future)
{
    (void)pattern;
    return muster_destinations_async(space, how->after, future);
}

int fetch_spaces(muster_space *space, const muster_template *pattern, const muster_fetch *how,
                 muster_future **future)
{
    (void)pattern;
    return muster_spaces_async(space, how->after, future);
}

int fetch_clients(muster_space *space, const muster_template *pattern, const muster_fetch *how,
                  muster_future **future)
{
    (void)pattern;
    return muster_clients_async(space, how->after, future);
}

/* EXIT_NO_MATCH at the end. */
static int list_page(struct session *session, const muster_template *pattern,
                     struct listing *listing)
{
    muster_future *future = NULL;
    struct text lines = {0};
    muster_space *space = listing->space ? listing->space : session->space;
    int status = listing->fetch(space, pattern, &listing->how, &future);

    status = session_await_match(session, status, &future);
    for (size_t i = 0; !status && i < muster_future_size(future); i++) {
        muster_tuple_free(listing->last);
        listing->how.after = listing->last = muster_future_claim(future, i);
        listing->count++;
        if (!listing->last) {
            lines.failed = true;
        } else if (listing->print) {
            listing->print(&lines, listing->last);
            text_put(&lines, "\n");
        }
    }
    muster_future_free(future);
    listing->how.timeout_ms = 0;
    return status ? session_fail(session, status) : session_print(session, &lines);
}

int list_first(struct session *session, const muster_template *pattern, struct listing *listing)
{
    int code = list_page(session, pattern, listing);

    muster_tuple_free(listing->last);
    return code;
}

int list_all(struct session *session, const muster_template *pattern, struct listing *listing)
{
    int code = EXIT_DONE;

    listing->how.limit = MUSTER_MAX_FETCH;
    while (!code)
        code =
            session->signal ? EXIT_SIGNAL + session->signal : list_page(session, pattern, listing);
    muster_tuple_free(listing->last);
    return code == EXIT_NO_MATCH ? EXIT_DONE : code;
}
