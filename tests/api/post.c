#include "tests/api/post.h"

static struct belonging {
    muster_space *handle;
    muster_consumer *consumer;
    muster_message *message;
} belongings[512];
static size_t belonging_count;

static pthread_mutex_t diaries_lock = PTHREAD_MUTEX_INITIALIZER;
static struct diary spelling;

static void let_go(struct belonging *belonging)
{
    if (belonging->consumer)
        muster_consumer_close(belonging->consumer);
    muster_close(belonging->handle);
    muster_message_free(belonging->message);
    *belonging = (struct belonging){0};
}

static void let_all_go(void)
{
    while (belonging_count > 0)
        let_go(&belongings[--belonging_count]);
}

static struct belonging *belonging_new(void)
{
    CHECK(belonging_count < COUNT_OF(belongings));
    site.on_close = let_all_go;
    return &belongings[belonging_count++];
}

void close_now(void *thing)
{
    struct belonging *belonging = belongings;

    while (belonging->handle != thing && belonging->consumer != thing)
        CHECK(++belonging < belongings + belonging_count);
    let_go(belonging);
}

muster_space *connection_as(const char *client_id)
{
    muster_space **handle = &belonging_new()->handle;

    OK(muster_open(handle, site.url, &(muster_options){.client_id = client_id}));
    return *handle;
}

muster_space *context_of(muster_space *of, muster_ack_mode mode)
{
    muster_space **handle = &belonging_new()->handle;

    OK(muster_context(of, mode, handle));
    return *handle;
}

muster_space *space_named(const char *name)
{
    muster_space **handle = &belonging_new()->handle;

    OK(muster_named(space, name, handle));
    return *handle;
}

muster_consumer *consumer_of(muster_space *context, muster_destination from)
{
    muster_consumer **consumer = &belonging_new()->consumer;

    OK(muster_consume(context, from, NULL, consumer));
    return *consumer;
}

muster_consumer *consumer_with(muster_space *context, muster_destination from,
                               muster_consumer_options options)
{
    muster_consumer **consumer = &belonging_new()->consumer;

    OK(muster_consume(context, from, &options, consumer));
    return *consumer;
}

int refusal_of(muster_space *context, muster_destination from, muster_consumer_options options)
{
    muster_consumer *consumer;

    return muster_consume(context, from, &options, &consumer);
}

muster_message *kept_message(muster_message *message)
{
    CHECK(message);
    return belonging_new()->message = message;
}

muster_message *next_message(muster_consumer *consumer)
{
    muster_message *message;

    OK(muster_receive(consumer, &message, PATIENCE_MS));
    return kept_message(message);
}

void send_words(muster_space *through, muster_destination to, const char *words)
{
    while (*words) {
        size_t size = strcspn(words, " ");
        muster_message *message = muster_message_new(muster_strn(words, size));

        OK(muster_send(through, to, message));
        muster_message_free(message);
        words += size + (words[size] == ' ');
    }
}

void diary_note(struct diary *diary, const char *word)
{
    pthread_mutex_lock(&diaries_lock);
    size_t size = strlen(diary->text);
    snprintf(diary->text + size, sizeof diary->text - size, "%s%s", size ? " " : "", word);
    diary->count++;
    pthread_mutex_unlock(&diaries_lock);
}

void diary_add(struct diary *diary, muster_message *message)
{
    const muster_headers *headers = muster_message_headers(message);
    const char *text = muster_message_text(message);
    char word[100];

    CHECK(text && headers->delivery_count >= 1);
    CHECK(headers->redelivered == (headers->delivery_count > 1));
    if (headers->redelivered)
        snprintf(word, sizeof word, "%s#%d", text, headers->delivery_count);
    diary_note(diary, headers->redelivered ? word : text);
}

const char *diary_after(struct diary *diary, int count)
{
    EVENTUALLY(diary->count >= count);
    return diary->text;
}

static int spell_next(muster_consumer *consumer, int64_t timeout_ms)
{
    muster_message *message;
    int status = muster_receive(consumer, &message, timeout_ms);

    if (status == MUSTER_OK) {
        diary_add(&spelling, message);
        muster_message_free(message);
    }
    return status;
}

const char *received(muster_consumer *consumer, int count)
{
    spelling = (struct diary){0};
    while (count-- > 0)
        OK(spell_next(consumer, PATIENCE_MS));
    return spelling.text;
}

const char *drained(muster_consumer *consumer)
{
    int status;

    /* A plain subscriber looks only at what has reached its connection. */
    settle(space);
    spelling = (struct diary){0};
    while (!(status = spell_next(consumer, 0)))
        CHECK(spelling.count < 1000);
    FAILS(status, MUSTER_ETIMEOUT, "");
    return spelling.text;
}

const char *browsed(muster_space *in, muster_destination from, const char *selector)
{
    muster_consumer *browser;

    OK(muster_browse(in, from, selector, &browser));
    const char *words = drained(browser);
    muster_consumer_close(browser);
    return words;
}

struct search {
    const char *kind, *name;
    muster_tuple *found;
};

static void copy_if_sought(const muster_tuple *entry, void *arg)
{
    struct search *search = arg;
    muster_value fields = muster_tuple_names(entry), key, value;

    if (!is_text(muster_tuple_named(entry, "kind"), search->kind) ||
        !is_text(muster_tuple_named(entry, "name"), search->name))
        return;
    CHECK(!search->found);
    search->found = muster_tuple_new();
    while (muster_map_next(&fields, &key, &value)) {
        char name[100];
        snprintf(name, sizeof name, "%.*s", (int)key.size, key.data);
        OK(muster_tuple_add(search->found, name, value));
    }
}

static muster_tuple *look_up(muster_space *in, const char *kind, const char *name)
{
    struct search search = {kind, name, NULL};

    OK(muster_destinations(in, copy_if_sought, &search));
    return search.found;
}

const muster_tuple *listed(muster_space *in, const char *kind, const char *name)
{
    muster_tuple *entry = look_up(in, kind, name);

    return entry ? kept(entry) : NULL;
}

int64_t depth(muster_destination of, const char *field)
{
    muster_tuple *entry =
        look_up(space, of.kind == MUSTER_QUEUE ? "queue" : "subscription", of.name);

    CHECK(entry);
    muster_value value = muster_tuple_named(entry, field);
    muster_tuple_free(entry);
    CHECK(value.type == MUSTER_INT);
    return value.integer;
}
