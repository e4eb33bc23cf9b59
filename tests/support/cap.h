/* A cap on a test's memory, so that what is within a limit is shown to be affordable too. */
#ifndef TESTS_SUPPORT_CAP_H
#define TESTS_SUPPORT_CAP_H

#include <stdlib.h>
#include <sys/resource.h>

/* A sanitizer maps terabytes as it starts, so it runs with no cap. Only then is this defined. */
extern void __sanitizer_set_report_path(const char *path) /* NOLINT: it is their name */
    __attribute__((weak));

static inline void cap_memory(rlim_t mib)
{
    struct rlimit cap = {mib << 20, mib << 20};

    if (!__sanitizer_set_report_path && setrlimit(RLIMIT_DATA, &cap) != 0)
        abort();
}

#endif
