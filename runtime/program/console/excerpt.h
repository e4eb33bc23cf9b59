/*
 * Stored things as JSON that a browser can take: short, and with no number that it would round.
 *
 * So a tuple or a body goes as a string, which has the JSON that the command line prints. A text
 * that has been cut goes as {"text": its start, "more": the bytes left out}.
 */
#ifndef CONSOLE_EXCERPT_H
#define CONSOLE_EXCERPT_H

#include "muster/message.h"
#include "muster/space.h"
#include "runtime/program/notation/json.h"

/* Each of these appends an object. */
void excerpt_names(struct text *out, const muster_tuple *tuple);
void excerpt_tuple(struct text *out, const muster_tuple *tuple);
void excerpt_message(struct text *out, muster_message *message);
void excerpt_queued(struct text *out, const muster_tuple *tuple);

/* A bookmark is a string, which the page only hands back. */
void bookmark_print(struct text *out, muster_bookmark bookmark);
bool bookmark_parse(const char *text, muster_bookmark *bookmark);

#endif
