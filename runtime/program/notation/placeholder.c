#include "runtime/program/notation/placeholder.h"

#include <ctype.h>

#include "runtime/program/notation/words.h"

size_t placeholder_parse(struct slice text, struct placeholder *placeholder)
{
    size_t at = 1;

    *placeholder = (struct placeholder){0};
    if (text.size < 3 || text.data[0] != '{')
        return 0;
    if (text.data[1] == '.') {
        size_t size = identifier_size((struct slice){text.data + 2, text.size - 2});
        placeholder->name = (struct slice){text.data + 2, size};
        at += size ? size + 1 : 0;
    } else {
        for (; at < text.size && isdigit((unsigned char)text.data[at]); at++)
            placeholder->position = MIN(placeholder->position, MUSTER_MAX_TUPLE_BYTES) * 10 +
                                    (size_t)(text.data[at] - '0');
    }
    return at > 1 && at < text.size && text.data[at] == '}' ? at + 1 : 0;
}

bool placeholder_is(const char *word, struct placeholder *placeholder)
{
    size_t size = placeholder_parse(slice_of(word), placeholder);
    return size > 0 && word[size] == '\0';
}

bool placeholder_occurs(const char *word)
{
    struct placeholder placeholder;

    for (struct slice rest = slice_of(word); rest.size > 0; rest.data++, rest.size--)
        if (placeholder_parse(rest, &placeholder) > 0)
            return true;
    return false;
}

muster_value placeholder_get(struct placeholder placeholder, const muster_tuple *tuple)
{
    muster_value names = muster_tuple_names(tuple), key, value;

    if (placeholder.name.size == 0)
        return muster_tuple_field(tuple, placeholder.position);
    while (muster_map_next(&names, &key, &value))
        if (slice_equal((struct slice){key.data, key.size}, placeholder.name))
            return value;
    return (muster_value){.type = MUSTER_ABSENT};
}
