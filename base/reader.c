#include "base/reader.h"

void reader_reject(struct reader *reader)
{
    muster_value item;

    reader->at = value_decode(reader->at, &item);
    reader->left--;
    reader->bad |= item.type != MUSTER_NIL;
}

uint64_t read_long_uint(struct reader *reader)
{
    muster_value item;
    const char *next = value_enter(reader->at, &item);

    if (item.type != MUSTER_UINT && (item.type != MUSTER_INT || item.integer < 0)) {
        reader_reject(reader);
        return 0;
    }
    reader->at = next;
    reader->left--;
    return item.uinteger;
}
