/* What `wait` and `work --drain` share. */
#ifndef PROGRAM_WAIT_H
#define PROGRAM_WAIT_H

#include "runtime/program/session.h"

/* Refuses `job` where `job ...` was meant, which would end at once as if all were done. */
int wait_check_template(struct session *session, const struct arguments *arguments);

#endif
