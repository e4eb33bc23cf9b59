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
    unsigned form = (uint8_t)*reader->at - (unsigned)MARK_UINT8;
    const char *number = reader->at + 1;

    if (form < 4) {
        reader->at = number + (1U << form);
        reader->left--;
        return value_load(number, 1U << form);
    }
    int64_t integer = read_long_int(reader);
    reader->bad |= integer < 0;
    return (uint64_t)MAX(integer, 0);
}

int64_t read_long_int(struct reader *reader)
{
    muster_value item;
    return reader_next(reader, &item, MUSTER_INT) ? item.integer : 0;
}
