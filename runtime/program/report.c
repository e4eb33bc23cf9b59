#include "runtime/program/report.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

int exit_code_of(int status)
{
    switch (status) {
    case MUSTER_OK:
        return EXIT_DONE;
    case MUSTER_ETIMEOUT:
        return EXIT_NO_MATCH;
    case MUSTER_EINVAL:
        return EXIT_USAGE;
    case MUSTER_EUNREACHABLE:
    case MUSTER_EUNKNOWN:
        return EXIT_UNREACHABLE;
    case MUSTER_ELEASE:
        return EXIT_LEASE_LOST;
    default:
        return EXIT_REFUSED;
    }
}

void report_format(struct text *line, const char *format, va_list arguments)
{
    char message[2048];

    vsnprintf(message, sizeof message, format, arguments);
    text_put(line, "muster: ");
    text_add_printable(line, slice_of(message));
    text_put(line, "\n");
}

void report(const char *format, ...)
{
    struct text line = {0};
    va_list arguments;

    va_start(arguments, format);
    report_format(&line, format, arguments);
    va_end(arguments);
    fputs(line.failed ? "muster: out of memory\n" : line.data, stderr);
    text_free(&line);
}

int report_call(int status)
{
    return status ? fail(exit_code_of(status), "%s", muster_error()) : EXIT_DONE;
}

int fail_to_print(int error)
{
    if (error == EPIPE)
        return EXIT_SIGNAL + SIGPIPE;
    return fail(EXIT_REFUSED, "cannot write to standard output: %s", strerror(error));
}

void problem_format(struct problem *problem, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
}

int problem_check(struct problem *problem, int status)
{
    if (status)
        problem_format(problem, "%s", muster_error());
    return exit_code_of(status);
}
