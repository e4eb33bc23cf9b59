/* Destinations as ActiveMQ spells them, and each client's own names for its temporary ones. */
#include <stdlib.h>

#include "runtime/program/gateway/stomp_client.h"

enum {
    MAX_SPELLING_BYTES = 2 * MUSTER_MAX_NAME_BYTES
};

enum reach {
    LASTING,
    OWN_TEMPORARY,
    OTHERS_TEMPORARY,
};

static const struct prefix {
    const char *text;
    muster_destination_kind kind;
    enum reach reach;
} prefixes[] = {
    {"/queue/", MUSTER_QUEUE, LASTING},
    {"/topic/", MUSTER_TOPIC, LASTING},
    {"/temp-queue/", MUSTER_QUEUE, OWN_TEMPORARY},
    {"/temp-topic/", MUSTER_TOPIC, OWN_TEMPORARY},
    {"/remote-temp-queue/", MUSTER_QUEUE, OTHERS_TEMPORARY},
    {"/remote-temp-topic/", MUSTER_TOPIC, OTHERS_TEMPORARY},
};

struct stomp_temporary {
    struct list link;
    muster_destination destination;
    char spelling[];
};

static const struct prefix *prefix_of(const char *text)
{
    for (const struct prefix *prefix = prefixes; prefix < prefixes + COUNT_OF(prefixes); prefix++)
        if (strncmp(text, prefix->text, strlen(prefix->text)) == 0)
            return prefix;
    return NULL;
}

bool stomp_destination_has_prefix(const char *text)
{
    return prefix_of(text) != NULL;
}

/* No other name may start so. */
bool stomp_destination_is_temporary(muster_destination destination)
{
    return destination.name[0] == '$';
}

static int make_temporary(struct stomp_client *client, const char *text,
                          muster_destination_kind kind, muster_destination *made)
{
    size_t size = strlen(text) + 1;
    muster_future *future;

    if (client->temporary_count == STOMP_MAX_TEMPORARIES || size > MAX_SPELLING_BYTES)
        return stomp_refuse(client,
                            "a client may have %d temporary destinations, of under %d bytes",
                            STOMP_MAX_TEMPORARIES, MAX_SPELLING_BYTES);
    int status = muster_temporary_async(client->space, kind, made, &future);
    if (status || (status = stomp_await(client, future, MUSTER_OK)))
        return status;
    struct stomp_temporary *temporary = malloc(sizeof *temporary + size);
    if (!temporary)
        return stomp_no_memory(client);
    temporary->destination = *made;
    memcpy(temporary->spelling, text, size);
    list_append(&client->temporaries, &temporary->link);
    client->temporary_count++;
    return MUSTER_OK;
}

static bool has_wildcard(const char *name)
{
    for (const char *c = name; (c = strpbrk(c, "*>")); c++)
        if ((c == name || c[-1] == '.') && (c[1] == '\0' || c[1] == '.'))
            return true;
    return false;
}

/* What ActiveMQ would take for several destinations must not pass for the name of one. */
int stomp_destination_read(struct stomp_client *client, const char *text, muster_destination *found)
{
    const struct prefix *prefix = prefix_of(text);

    *found = prefix ? (muster_destination){prefix->kind, text + strlen(prefix->text)}
                    : muster_queue(text);
    if (strchr(text, ','))
        return stomp_refuse(client, "a destination cannot be a list with commas");
    if (found->kind == MUSTER_QUEUE && has_wildcard(found->name))
        return stomp_refuse(client, "wildcards are for topics, not queues");
    if (!prefix || prefix->reach != OWN_TEMPORARY)
        return MUSTER_OK;
    LIST_EACH (link, &client->temporaries) {
        const struct stomp_temporary *temporary = CONTAINER_OF(link, struct stomp_temporary, link);
        if (strcmp(temporary->spelling, text) == 0) {
            *found = temporary->destination;
            return MUSTER_OK;
        }
    }
    return make_temporary(client, text, prefix->kind, found);
}

static void spell(struct text *out, const struct stomp_client *client, muster_destination to)
{
    enum reach reach = stomp_destination_is_temporary(to) ? OTHERS_TEMPORARY : LASTING;

    for (struct list *link = client->temporaries.prev;
         reach != LASTING && link != &client->temporaries; link = link->prev) {
        const struct stomp_temporary *temporary = CONTAINER_OF(link, struct stomp_temporary, link);
        if (strcmp(temporary->destination.name, to.name) == 0) {
            text_put(out, temporary->spelling);
            return;
        }
    }
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (prefixes[i].kind == to.kind && prefixes[i].reach == reach)
            text_put(out, prefixes[i].text);
    text_put(out, to.name);
}

void stomp_destination_put(struct stomp_client *client, const char *header, muster_destination to)
{
    struct text spelling = {0};

    spell(&spelling, client, to);
    frame_put_header(&client->out, client->reader.version, slice_of(header), text_slice(&spelling));
    client->out.failed |= spelling.failed;
    text_free(&spelling);
}

void stomp_destinations_free(struct stomp_client *client)
{
    for (struct list *link; (link = list_shift(&client->temporaries));)
        free(CONTAINER_OF(link, struct stomp_temporary, link));
}
