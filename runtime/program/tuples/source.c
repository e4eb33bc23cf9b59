#include "runtime/program/tuples/source.h"

int given_tries(const struct arguments *arguments)
{
    return GIVEN(arguments, TRIES) ? (int)arguments->tries : 0;
}

int64_t given_backoff_ms(const struct arguments *arguments)
{
    if (!GIVEN(arguments, BACKOFF))
        return 0;
    return arguments->backoff_ms ? arguments->backoff_ms : MUSTER_NO_BACKOFF;
}

struct source source_of_tuples(struct session *session, const struct arguments *arguments)
{
    return (struct source){
        .space = session->space,
        .pattern = arguments->pattern,
        .terms.lease_ms = arguments->lease_ms,
        .terms.tries = given_tries(arguments),
        .terms.backoff_ms = given_backoff_ms(arguments),
        .print = print_tuple,
    };
}

int source_tend(const struct source *source)
{
    return source->feed ? feed_flush(source->feed) : EXIT_DONE;
}
