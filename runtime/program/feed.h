/* Lines that come unasked, and cannot wait for a slow reader: what would pile up becomes a gap. */
#ifndef PROGRAM_FEED_H
#define PROGRAM_FEED_H

#include "runtime/program/session.h"

struct feed {
    struct session *session;
    const struct arguments *arguments;
    struct text lines;
    int64_t wanted; /* lines still to print; gaps do not count */
    int64_t missed; /* since the last line, or -1 if that is unknown */
    int code;       /* not 0 once nothing more will come */
};

/* One that ends after --count lines, if that is given. */
struct feed feed_of(struct session *session, const struct arguments *arguments);
void feed_free(struct feed *feed);

/* These three are for callbacks. If a line is admitted, the caller appends it to `lines`. */
bool feed_admit(struct feed *feed);
void feed_miss(struct feed *feed, int64_t missed);
void feed_end(struct feed *feed, int status, const char *cause);

/* Prints what has gathered. Not 0 if that fails, or the feed has ended. */
int feed_flush(struct feed *feed);

/* Prints until no more is wanted. EXIT_NO_MATCH after a silence, which may be MUSTER_FOREVER. */
int feed_follow(struct feed *feed, int64_t silence_ms);

#endif
