/* The node that a command's arguments name, and the terms on which it connects. */
#ifndef PROGRAM_CONNECTION_H
#define PROGRAM_CONNECTION_H

#include "runtime/program/session.h"

/* Makes `session->space`. */
int connection_open(struct session *session, const struct arguments *arguments, bool never_give_up);

/* For a second connection: the options of the first. A command with no session passes NULL. */
muster_options connection_options(struct session *session, const struct arguments *arguments,
                                  bool never_give_up);

/* Yields NULL for the default node. */
int connection_find_url(const struct arguments *arguments, const char **url);
int connection_check_url(const char *url, const char *given_by);

/* The work of a muster_connection_cb, for the connection to `whom`. */
void connection_note(struct session *session, struct connection_state *contact, const char *whom,
                     const char *lost);

#endif
