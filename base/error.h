/* A status together with the words that name its cause. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "muster/common.h"

struct error {
    int status;
    char text[512];
};

void error_format(struct error *error, int status, const char *format, ...) MUSTER_FORMAT(3, 4);

/* Records a failure and yields its status. A macro, so that analysers see which status it is. */
#define error_set(error, status, ...) (error_format(error, status, __VA_ARGS__), (status))

#define error_no_memory(error) error_set(error, MUSTER_ENOMEM, "out of memory")

#endif
