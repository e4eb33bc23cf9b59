/*
 * Prints lines, and knows how many of them got through.
 *
 * A write to a pipe proves little: `head -1` leaves with the rest unread, or read and thrown away.
 * So a pipe is fed slowly at first, each piece once the last has been read, and what still lies in
 * it when its reader leaves does not count. A reader that lags is not waited for, since it may not
 * mean to read before we exit.
 */
#ifndef PROGRAM_PRINTER_H
#define PROGRAM_PRINTER_H

#include "runtime/program/session.h"

struct printer {
    struct session *session;
    bool is_pipe;
    bool paced;
    uint64_t total; /* lines written since the start */

    /* The lines in hand: `ends` has the offset after each. */
    const char *bytes;
    const size_t *ends;
    size_t count;
    size_t written_bytes;
    size_t printed; /* whole lines; falls if a pipe's reader leaves some behind */
};

/* Pacing is of no use for a single line. */
void printer_init(struct printer *printer, struct session *session, bool several_lines);

void printer_load(struct printer *printer, const char *bytes, const size_t *ends, size_t count);

/* Prints the next few lines. Returns as session_write does. */
int printer_advance(struct printer *printer);

#endif
