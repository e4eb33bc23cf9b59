/* A libuv loop whose clocks move only when asked, and whose random numbers repeat in each run. */
#ifndef TESTS_FUZZ_LOOP_H
#define TESTS_FUZZ_LOOP_H

#include <uv.h>

#include "tests/fuzz/fuzz.h"

uv_loop_t *loop_open(void);

/* Runs until it would sleep. */
void loop_settle(void);

void loop_pass(int64_t ms);

/* Whatever was on it must end by itself, in time. */
void loop_close(void);

#endif
