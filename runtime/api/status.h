/* How a public call fails: with a status, and words that muster_error finds on the same thread. */
#ifndef API_STATUS_H
#define API_STATUS_H

#include "base/error.h"

struct error *api_error(void);

#define api_fail(status, ...) error_set(api_error(), status, __VA_ARGS__)
#define api_closed() api_fail(MUSTER_ECANCELED, "the connection has been closed")
#define api_no_memory() error_no_memory(api_error())

#define api_cannot_block()                                                                         \
    api_fail(MUSTER_EINVAL, "a call cannot block in a callback, or on a space that runs on the "   \
                            "caller's loop; use the asynchronous form")

/* `what` is "a lease", say. */
int api_check_duration(const char *what, int64_t ms);
int api_check_timeout(int64_t timeout_ms);
int api_check_priority(int priority);
int api_check_text(const char *what, const char *text); /* which may be NULL */

#endif
