/* Exit codes, and messages on standard error. */
#ifndef PROGRAM_REPORT_H
#define PROGRAM_REPORT_H

#include <stdarg.h>

#include "runtime/program/text.h"

/* Unless it says otherwise, a function of the program that returns `int` returns one of these. */
enum exit_code {
    EXIT_DONE = 0,
    EXIT_NO_MATCH = 1,
    EXIT_USAGE = 2,
    EXIT_UNREACHABLE = 3,
    EXIT_LEASE_LOST = 4,
    EXIT_SOME_DEAD = 5,
    EXIT_REFUSED = 6,
    EXIT_SIGNAL = 128,    /* plus the signal that the program ends by, once it has tidied up */
    EXIT_PASSED_ON = 256, /* plus another program's exit status, whatever that means */
};

int exit_code_of(int status);

/* Appends a message as one printable line. */
void report_format(struct text *line, const char *format, va_list arguments) MUSTER_FORMAT(2, 0);

void report(const char *format, ...) MUSTER_FORMAT(1, 2);

/* Reports a failure and yields its code. Macros, so that analysers see which code it is. */
#define fail(code, ...) (report(__VA_ARGS__), (code))
#define fail_no_memory() fail(EXIT_REFUSED, "out of memory")

/* Reports the failure of a library call, if it is one. */
int report_call(int status);

/* Reports why standard output took no more. A reader that has left is no news. */
int fail_to_print(int error);

/* A failure's cause, kept for a caller that can say where it happened. */
struct problem {
    char text[1200];
};

void problem_format(struct problem *problem, const char *format, ...) MUSTER_FORMAT(2, 3);

#define problem_set(problem, ...) (problem_format(problem, __VA_ARGS__), EXIT_USAGE)
#define problem_no_memory(problem) (problem_format(problem, "out of memory"), EXIT_REFUSED)

/* Takes over the status of a library call, and its cause. */
int problem_check(struct problem *problem, int status);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
