#include "runtime/api/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#include "base/utf8.h"
#include "pubsub/path.h"
#include "runtime/api/status.h"

#define WORD_FORMAT "%016" PRIx64 "-"

/* A colon ends it in ids and subscriptions' names, so with one it could pass for another. */
static int check_client_id(const char *client_id)
{
    struct path path = {PATH_DURABLE, .name = slice_of(client_id)};

    if (!utf8_valid(client_id, path.name.size) || path_check(&path, api_error()) ||
        strchr(client_id, ':'))
        return api_fail(MUSTER_EINVAL,
                        "a client id takes 1 to %d bytes of UTF-8, with no colon, control "
                        "character or leading $",
                        MUSTER_MAX_NAME_BYTES);
    return MUSTER_OK;
}

int names_init(struct names *names, const char *client_id)
{
    int status = client_id ? check_client_id(client_id) : MUSTER_OK;

    if (status)
        return status;
    *names = (struct names){0};
    int failed = uv_random(NULL, NULL, &names->word, sizeof names->word, 0, NULL);
    if (failed)
        return api_fail(MUSTER_EIO, "cannot get random bytes: %s", uv_strerror(failed));
    size_t size = slice_copy(names->client_id, slice_of(client_id)).size;
    names->id_size = (size_t)snprintf(names->id, sizeof names->id, "ID:%s%s" WORD_FORMAT "0",
                                      size ? client_id : "", size ? ":" : "", names->word);
    names->counter_at = names->id_size - 1;
    names->origin_size = size ? strlen("ID::") + size : names->counter_at;
    return MUSTER_OK;
}

/* Counts in decimal, in place. */
struct slice names_next_id(struct names *names)
{
    size_t at = names->id_size;

    while (at > names->counter_at && names->id[at - 1] == '9')
        names->id[--at] = '0';
    if (at > names->counter_at) {
        names->id[at - 1]++;
    } else {
        names->id[at] = '1';
        names->id[names->id_size++] = '0';
    }
    return (struct slice){names->id, names->id_size};
}

struct slice names_origin(const struct names *names)
{
    return (struct slice){names->id, names->origin_size};
}

static void format_temporary(const struct names *names, char name[TEMPORARY_NAME_SIZE],
                             uint64_t number)
{
    snprintf(name, TEMPORARY_NAME_SIZE, TEMPORARY_PREFIX WORD_FORMAT "%" PRIu64, names->word,
             number);
}

uint64_t names_next_temporary(struct names *names, char name[TEMPORARY_NAME_SIZE])
{
    format_temporary(names, name, ++names->temporaries);
    return names->temporaries;
}

uint64_t names_temporary_number(const struct names *names, const char *name)
{
    const char *dash = strrchr(name, '-');
    uint64_t number = dash ? strtoull(dash + 1, NULL, 10) : 0;
    char own[TEMPORARY_NAME_SIZE];

    format_temporary(names, own, number);
    return strcmp(name, own) == 0 ? number : 0;
}
