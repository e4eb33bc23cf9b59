#include "runtime/log/records.h"

#include <endian.h>

#include "runtime/log/format.h"

void records_add(struct buffer *stream, struct slice record)
{
    uint32_t length = htole32((uint32_t)record.size);

    buffer_append(stream, &length, sizeof length);
    buffer_append(stream, record.data, record.size);
}

size_t records_peek(struct slice stream, struct slice *record)
{
    size_t size = stream.size < LOG_LENGTH_BYTES ? SIZE_MAX : log_record_bytes(stream.data);

    *record = slice_of("");
    if (size > stream.size)
        return 0;
    *record = (struct slice){stream.data + LOG_LENGTH_BYTES, size - LOG_LENGTH_BYTES};
    return size;
}
