/*
 * The story of one run, told if it fails.
 *
 * MUSTER_TRACE=1 tells all of it as it happens, and MUSTER_TRACE=2 adds every datagram.
 */
#ifndef TESTS_GROUPS_TRACE_H
#define TESTS_GROUPS_TRACE_H

#include "base/common.h"
#include "muster/common.h"

/* Starts a new story, whose lines take their time from `clock_ms`. */
void trace_open(uint64_t seed, const int64_t *clock_ms);

/* The run went well. */
void trace_close(void);

void trace(const char *format, ...) MUSTER_FORMAT(1, 2);
void trace_datagram(int from, int to, const char *fate, struct slice datagram);

/* A cmocka teardown: tells the end of a story that was not closed. */
int trace_tell(void **state);

_Noreturn void trace_fail(const char *format, ...) MUSTER_FORMAT(1, 2);

#define demand(condition, ...) ((condition) ? (void)0 : trace_fail(__VA_ARGS__))

#endif
