/* A progress bar on standard error, drawn only if that is a terminal. */
#ifndef PROGRAM_PROGRESS_H
#define PROGRAM_PROGRESS_H

#include "runtime/program/session.h"

struct progress {
    bool enabled, drawn, under_way;
    uint64_t left, done;
    int64_t start_ms;
};

void progress_init(struct progress *progress);
void progress_update(struct progress *progress, struct session *session, muster_counts counts);

/* Makes way for a message. */
void progress_erase(struct progress *progress, struct session *session);

#endif
