#include "runtime/api/status.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"
#include "muster/listen.h"

struct error *api_error(void)
{
    static _Thread_local struct error latest;
    return &latest;
}

const char *muster_error(void)
{
    return api_error()->text;
}

const char *muster_version(void)
{
    return MUSTER_VERSION;
}

int api_check_duration(const char *what, int64_t ms)
{
    if (ms >= 0 && ms <= MUSTER_MAX_DURATION_MS)
        return MUSTER_OK;
    return api_fail(MUSTER_EINVAL, "%s runs from 0 to 100 years, not %lld ms", what, (long long)ms);
}

int api_check_timeout(int64_t timeout_ms)
{
    return timeout_ms == MUSTER_FOREVER ? MUSTER_OK : api_check_duration("a timeout", timeout_ms);
}

int api_check_priority(int priority)
{
    if (priority >= 0 && priority <= MUSTER_MAX_PRIORITY)
        return MUSTER_OK;
    return api_fail(MUSTER_EINVAL, "a priority runs from 0 to %d", MUSTER_MAX_PRIORITY);
}

int api_check_text(const char *what, const char *text)
{
    if (text && !utf8_valid(text, strlen(text)))
        return api_fail(MUSTER_EINVAL, "%s is not valid UTF-8", what);
    return MUSTER_OK;
}

int muster_fail(const char *format, ...)
{
    char text[sizeof api_error()->text]; /* an argument may be muster_error itself */
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return api_fail(MUSTER_EINVAL, "%s", text);
}
