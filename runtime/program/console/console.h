/*
 * The console: the page in web/, and the JSON that it asks for. See docs/operating/console.md.
 *
 *     console.c    paths and files            lists.c   statistics and listings
 *     question.c   a request's life           pages.c   tuples and messages, and their retries
 *     excerpt.c    stored things as JSON      tail.c    a topic as server-sent events
 */
#ifndef CONSOLE_CONSOLE_H
#define CONSOLE_CONSOLE_H

#include "runtime/program/console/question.h"

struct console {
    muster_space *space; /* the connection that all questions share */
    size_t tails;
};

/* Each answers the question, at once or later. */
typedef void answer_fn(struct question *question);

answer_fn answer_status, answer_spaces, answer_destinations, answer_clients;
answer_fn answer_count, answer_tuples, answer_dead, answer_retry, answer_messages, answer_send_back;
answer_fn answer_tail;

/* Connects to the node, with a patience that suits somebody who is watching. */
int console_connect(struct gateway *gateway, const char *label, const char *name,
                    muster_space **space);

#endif
