#include "runtime/api/item.h"

#include <stdlib.h>

#include "base/pack.h"
#include "runtime/api/status.h"

/* False unless the msgpack is an array that ends with a map. */
static bool split_tuple(struct item *item, struct slice msgpack)
{
    const char *start = value_enter(msgpack.data, &item->fields);

    if (item->fields.type != MUSTER_ARRAY || item->fields.count == 0)
        return false;
    const char *end = value_skip(start, --item->fields.count);
    item->fields.size = (size_t)(end - start);
    const char *pairs = value_enter(end, &item->names);
    item->names.size = (size_t)(msgpack.data + msgpack.size - pairs);
    return item->names.type == MUSTER_MAP;
}

bool item_read(struct item *item, struct reader *reader)
{
    bool well_formed = split_tuple(item, read_raw(reader));

    item->priority = (int)read_uint(reader);
    item->place = read_uint(reader);
    item->attempts = (int)read_uint(reader);
    item->token = read_uint(reader);
    item->reason = reader->left > 0 ? read_str(reader) : slice_of(NULL);
    item->lifetime_ms = read_int(reader);
    if (item->lifetime_ms && item->reason.size == 0) /* it only stood in the way */
        item->reason = slice_of(NULL);
    return well_formed && !reader->bad;
}

muster_tuple *tuple_from_item(const struct item *item)
{
    muster_tuple *tuple = malloc(sizeof *tuple);

    if (!tuple)
        return NULL;
    *tuple = (muster_tuple){
        .fields = {.arity = item->fields.count, .name_count = item->names.count},
        .priority = item->priority,
        .fetched = true,
        .place = item->place,
        .token = item->token,
        .attempts = item->attempts,
        .reason = item->reason.data ? strndup(item->reason.data, item->reason.size) : NULL,
        .lifetime_ms = item->lifetime_ms,
    };
    buffer_append(&tuple->fields.positional, item->fields.data, item->fields.size);
    buffer_append(&tuple->fields.named, item->names.data, item->names.size);
    if (!tuple->fields.positional.failed && !tuple->fields.named.failed &&
        (tuple->reason || !item->reason.data))
        return tuple;
    muster_tuple_free(tuple);
    return NULL;
}

struct item tuple_as_item(const muster_tuple *tuple)
{
    return (struct item){
        .fields = muster_tuple_fields(tuple),
        .names = muster_tuple_names(tuple),
        .priority = tuple->priority,
        .attempts = tuple->attempts,
        .place = tuple->place,
        .token = tuple->lease[0] ? tuple->token : 0,
        .reason = slice_of(tuple->reason),
    };
}

static bool is_plain(const struct item_manner *manner)
{
    return !manner->ttl_ms && !manner->delay_ms && !manner->key && !manner->transient;
}

void item_begin(struct buffer *out, struct slice space, const struct item_manner *manner)
{
    pack_array(out, is_plain(manner) ? 3 : 7);
    pack_str(out, space);
}

void item_end(struct buffer *out, const struct item_manner *manner)
{
    pack_int(out, manner->priority);
    if (is_plain(manner))
        return;
    pack_int(out, manner->ttl_ms);
    pack_int(out, manner->delay_ms);
    pack_str(out, slice_of(manner->key));
    pack_bool(out, manner->transient);
}

int tuple_pack_write(struct buffer *out, struct slice space, const muster_tuple *tuple)
{
    if (!tuple)
        return api_fail(MUSTER_EINVAL, "a tuple is NULL");
    if (tuple->transient && tuple->key)
        return api_fail(MUSTER_EINVAL, "a transient tuple cannot have a unique key");
    struct item_manner manner = {tuple->priority, tuple->ttl_ms, tuple->delay_ms, tuple->key,
                                 tuple->transient};

    item_begin(out, space, &manner);
    pack_array(out, tuple->fields.arity + 1);
    pack_raw(out, buffer_slice(&tuple->fields.positional));
    pack_map(out, tuple->fields.name_count);
    pack_raw(out, buffer_slice(&tuple->fields.named));
    item_end(out, &manner);
    return MUSTER_OK;
}
