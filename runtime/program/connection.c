#include "runtime/program/connection.h"

void connection_note(struct session *session, struct connection_state *contact, const char *whom,
                     const char *lost)
{
    session->losses += lost != NULL;
    if (lost && contact->has_been_made && !contact->is_lacking)
        session_note(session, "lost %s (%s); reconnecting", whom, lost);
    else if (lost)
        session_note(session, "still trying %s (%s)", whom, lost);
    else if (contact->is_lacking)
        session_note(session, "%sconnected to %s", contact->has_been_made ? "re" : "", whom);
    contact->is_lacking = lost != NULL;
    contact->has_been_made |= !lost;
}

static void on_connection(const char *lost, void *arg)
{
    struct session *session = arg;

    connection_note(session, &session->contact, "the node", lost);
}

/* The library also takes memory: and dir:, which would make a space that no other command sees. */
int connection_check_url(const char *url, const char *given_by)
{
    if (!url || strncmp(url, "unix:", 5) == 0 || strncmp(url, "tcp://", 6) == 0)
        return EXIT_DONE;
    return fail(EXIT_USAGE, "%s takes a node's address, unix:PATH or tcp://HOST:PORT, not '%s'",
                given_by, url);
}

muster_options connection_options(struct session *session, const struct arguments *arguments,
                                  bool never_give_up)
{
    muster_options options = {
        .loop = session ? &session->loop : NULL,
        .space = given_or_inherited(arguments->space, "MUSTER_SPACE"),
        .reconnect_ms = never_give_up ? MUSTER_FOREVER : 0,
        .key_file = options_key_file(arguments),
        .on_connection = session ? on_connection : NULL,
        .arg = session,
    };

    if (GIVEN(arguments, RECONNECT))
        options.reconnect_ms = MAX(arguments->reconnect_ms, 1);
    return options;
}

int connection_find_url(const struct arguments *arguments, const char **url)
{
    *url = given_or_inherited(arguments->url, "MUSTER_URL");
    return connection_check_url(*url, arguments->url ? "--url" : "MUSTER_URL");
}

int connection_open(struct session *session, const struct arguments *arguments, bool never_give_up)
{
    const char *url;
    muster_options options = connection_options(session, arguments, never_give_up);
    int code = connection_find_url(arguments, &url);

    if (code)
        return code;
    int status = session_check(session, muster_open(&session->space, url, &options));
    return session_fail(session, status);
}
