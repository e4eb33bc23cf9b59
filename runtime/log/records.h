/* Records as one stream of bytes, in which each has its length before it. */
#ifndef LOG_RECORDS_H
#define LOG_RECORDS_H

#include "base/buffer.h"

void records_add(struct buffer *stream, struct slice record);

/* The first record, and the bytes that it takes; or 0 if it is not whole. */
size_t records_peek(struct slice stream, struct slice *record);

#endif
