#include "runtime/program/bench/bench.h"

#include <stdlib.h>

bool bench_adopt(struct bench *bench, int code)
{
    if (code && !bench->code) {
        bench->code = code;
        session_wake(bench->session);
    }
    return !code;
}

void bench_fail(struct bench *bench, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!bench->code)
        report_format(&bench->session->notes, format, arguments);
    va_end(arguments);
    bench_adopt(bench, code);
}

bool bench_check(struct bench *bench, int status)
{
    if (status)
        bench_fail(bench, exit_code_of(status), "%s", muster_error());
    return !status;
}

void *bench_allocate(struct bench *bench, size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (!memory)
        bench_fail(bench, EXIT_REFUSED, "out of memory");
    return memory;
}

void bench_tell(struct bench *bench, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!GIVEN(bench->arguments, QUIET))
        report_format(&bench->session->notes, format, arguments);
    va_end(arguments);
    session_flush_notes(bench->session);
}
