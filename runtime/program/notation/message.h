/* Messages on the command line: made from tuples and options, and printed as JSON. */
#ifndef PROGRAM_MESSAGE_H
#define PROGRAM_MESSAGE_H

#include "muster/message.h"
#include "runtime/program/options.h"
#include "runtime/program/report.h"

/* A tuple that the user gave, with --type, --correlation-id and --reply-to. NULL on failure. */
int message_make(const muster_tuple *tuple, const struct arguments *arguments,
                 muster_message **message, struct problem *problem);

/* A received tuple's body and properties alone. The caller frees them, even after a failure. */
int message_content(const muster_tuple *tuple, muster_tuple **content, struct problem *problem);

void print_message(struct text *out, muster_message *message);

/* The same for a tuple from a consumer's space, without and with its lease. */
void print_received(struct text *out, const muster_tuple *tuple);
void print_received_leased(struct text *out, const muster_tuple *tuple);

#endif
