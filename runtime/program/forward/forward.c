/*
 * muster forward. It works in rounds: attach at the source, learn who the two sites are, and run a
 * pump for the queue and one for the topic. Whatever goes wrong ends the round.
 */
#include "runtime/program/commands.h"
#include "runtime/program/connection.h"
#include "runtime/program/forward/pump.h"
#include "runtime/program/forward/topic_store.h"

enum {
    PAUSE_MS = 100 /* between rounds */
};

struct relay {
    struct session *session;
    const struct arguments *arguments;
    const char *name;
    bool has_queue, has_topic;
    struct site source, target;
    muster_consumer *consumer; /* of the queue */
    struct topic_store store;
    struct pump *pumps[2];
    size_t pump_count;
    uint64_t losses;                 /* as the session counted them when the round began */
    struct connection_state contact; /* with the target */
    bool announced;
    struct problem trouble; /* the latest that was told, until all is well again */
};

static void on_target_connection(const char *lost, void *arg)
{
    struct relay *relay = arg;

    connection_note(relay->session, &relay->contact, "the target", lost);
}

/* If it cannot, every message would be refused, and be taken for the culprit. */
static int check_holds_messages(muster_space *space)
{
    muster_consumer *browser;
    int status = muster_browse(space, muster_queue("any"), NULL, &browser);

    muster_consumer_close(browser);
    return status;
}

static int open_sites(struct relay *relay)
{
    const struct arguments *arguments = relay->arguments;
    struct site *source = &relay->source, *target = &relay->target;
    muster_options options = connection_options(relay->session, arguments, true);

    source->space = relay->session->space;
    source->space_name = options.space ? options.space : "default";
    options.space = target->space_name =
        arguments->to_space ? arguments->to_space : source->space_name;
    if (arguments->to_key_file)
        options.key_file = arguments->to_key_file;
    options.on_connection = on_target_connection;
    options.arg = relay;

    int status = muster_open(&target->space, arguments->to, &options);
    if (!status && !(status = check_holds_messages(target->space)) &&
        !(status = muster_named(target->space, SITE_BOOKS, &target->books)))
        status = muster_named(source->space, SITE_BOOKS, &source->books);
    return session_check(relay->session, status);
}

static void announce(struct relay *relay)
{
    const char *what = !relay->has_topic   ? "queue"
                       : !relay->has_queue ? "topic"
                                           : "queue and the topic";

    if (relay->has_topic)
        session_note(relay->session,
                     "the topic is stored even while no relay runs, until `muster unsubscribe %s`",
                     relay->store.name);
    session_note(relay->session, "forwarding the %s %s to %s", what, relay->name,
                 relay->arguments->to);
    relay->announced = true;
}

static int attach(struct relay *relay)
{
    int status = MUSTER_OK;

    if (relay->has_queue)
        status = site_attach(relay->session, muster_queue(relay->name),
                             (muster_consumer_options){0}, &relay->consumer);
    if (status || !relay->has_topic)
        return status;
    status = topic_store_open(&relay->store);
    if (status != MUSTER_EINVAL || !relay->has_queue)
        return status;
    relay->has_topic = false; /* as for a..b, which only a queue can be called */
    return MUSTER_OK;
}

static int refuse_oneself(struct relay *relay)
{
    if (relay->store.is_new)
        (void)topic_store_discard(&relay->store);
    problem_format(&relay->session->cause,
                   "--to leads to the source itself. If it is a restored copy, give it an identity "
                   "of its own: run `muster take site _ _ --all --space " SITE_BOOKS "` there");
    return MUSTER_EINVAL;
}

static int add_pump(struct relay *relay, muster_destination from)
{
    struct pump *pump;
    int status = pump_open(&pump, relay->session, &relay->source, &relay->target, from,
                           relay->arguments->where);

    if (pump)
        relay->pumps[relay->pump_count++] = pump;
    return status;
}

static bool is_lost(const struct relay *relay)
{
    return relay->session->losses != relay->losses;
}

static int begin_round(struct relay *relay)
{
    int status = attach(relay);

    if (!status && !relay->announced)
        announce(relay);
    if (status || (status = site_identify(&relay->source, relay->session)) ||
        (status = site_identify(&relay->target, relay->session)))
        return status;
    if (strcmp(relay->source.id, relay->target.id) == 0)
        return refuse_oneself(relay);
    if (relay->has_topic && !(status = topic_store_bind(&relay->store, &relay->target)))
        status = add_pump(relay, muster_subscription(relay->store.name));
    return status || !relay->has_queue ? status : add_pump(relay, muster_queue(relay->name));
}

/* After a signal, a batch that is on its way is seen through. */
static int run_pumps(struct relay *relay)
{
    struct session *session = relay->session;

    while (!is_lost(relay) && !session->gave_up) {
        int64_t due_ms = NEVER;
        bool busy = false;
        for (size_t i = 0; i < relay->pump_count; i++) {
            int status = pump_step(relay->pumps[i], &due_ms);
            if (status)
                return status;
            busy |= pump_is_busy(relay->pumps[i]);
        }
        if (session->signal && !busy)
            break;
        if (due_ms == NEVER)
            session_sleep(session);
        else
            session_nap(session, due_ms - session_now(session));
    }
    return MUSTER_OK;
}

static void end_round(struct relay *relay)
{
    for (size_t i = 0; i < relay->pump_count; i++)
        pump_stop(relay->pumps[i]);
    while (relay->pump_count > 0)
        pump_close(relay->pumps[--relay->pump_count]);
    topic_store_close(&relay->store);
    muster_consumer_close(relay->consumer);
    relay->consumer = NULL;
}

static bool is_final(const struct relay *relay, int status)
{
    return status == MUSTER_EINVAL || status == MUSTER_EDENIED || status == MUSTER_EPROTOCOL ||
           status == MUSTER_EBUSY ||
           (status == MUSTER_EUNREACHABLE && GIVEN(relay->arguments, RECONNECT));
}

/* The library says this of one call, and a relay has made many. */
static void drop_reassurance(struct problem *cause)
{
    char *words = strstr(cause->text, "; nothing was changed");

    if (words)
        *words = '\0';
}

static void tell_trouble(struct relay *relay)
{
    if (strcmp(relay->trouble.text, relay->session->cause.text) != 0)
        session_note(relay->session, "%s; trying again", relay->session->cause.text);
    relay->trouble = relay->session->cause;
}

static void rest(struct session *session)
{
    int64_t end_ms = session_now(session) + PAUSE_MS;

    while (!session->signal && session_now(session) < end_ms)
        session_nap(session, end_ms - session_now(session));
}

static int run_rounds(struct relay *relay)
{
    struct session *session = relay->session;

    while (!session->signal) {
        relay->losses = session->losses;
        int status = begin_round(relay);
        if (!status)
            status = run_pumps(relay);
        end_round(relay);
        drop_reassurance(&session->cause);
        if (is_final(relay, status))
            return status;
        if (status && !session->signal && !is_lost(relay))
            tell_trouble(relay);
        else
            relay->trouble.text[0] = '\0';
        rest(session);
    }
    return MUSTER_OK;
}

static bool has_wildcard(const char *name)
{
    for (const char *part = name; *part; part += strspn(part, ".")) {
        size_t size = strcspn(part, ".");
        if (size == 1 && strchr("*>#", *part))
            return true;
        part += size;
    }
    return false;
}

/* Alone, so that it can neither escape the brackets that it is put in nor be blamed wrongly. */
static int check_selector(struct session *session, const char *where)
{
    muster_template *pattern = muster_template_new();
    int status = pattern ? muster_template_where(pattern, where) : MUSTER_ENOMEM;

    muster_template_free(pattern);
    return session_check(session, status);
}

static int run_forward(struct session *session, const struct arguments *arguments)
{
    const char *name = arguments->words.items[0];
    struct relay relay = {
        session,
        arguments,
        name,
        .has_queue = GIVEN(arguments, QUEUE) || (!GIVEN(arguments, TOPIC) && !has_wildcard(name)),
        .has_topic = GIVEN(arguments, TOPIC) || !GIVEN(arguments, QUEUE),
        .store = {session, &relay.source, name, .where = arguments->where},
    };

    if (!arguments->to)
        return fail(EXIT_USAGE, "forward needs --to, with the address of another node");
    int code = connection_check_url(arguments->to, "--to");
    if (code)
        return code;
    int status = arguments->where ? check_selector(session, arguments->where) : MUSTER_OK;
    if (!status && !(status = open_sites(&relay))) {
        topic_store_choose_name(&relay.store, arguments->to, relay.target.space_name);
        status = run_rounds(&relay);
    }
    muster_close(relay.source.books);
    muster_close(relay.target.books);
    muster_close(relay.target.space);
    code = session_fail(session, status);
    if (code && relay.store.is_storing)
        session_note(session,
                     "the topic is still being stored; forward it again, or end that with `muster "
                     "unsubscribe %s`",
                     relay.store.name);
    return code;
}

const struct command command_forward = {
    .name = "forward",
    .usage = "QUEUE|TOPIC --to URL [--where S] [--queue | --topic] [OPTION...]",
    .summary = "Relay a queue or a topic to another node or cluster",
    .details =
        "Each message arrives once and in order, and waits at the source while the target is out\n"
        "of reach. A queue's messages move, and a topic's are copied. A name with a wildcard is a\n"
        "topic, and any other stands for both. No message returns to a site that it has left.\n"
        "It says \"forwarding\" on standard error once it is storing, and runs until it is "
        "stopped.",
    .example = "muster forward orders --to tcp://hq:7400 --where \"region = 'eu'\"",
    .options = {WITH(TO), WITH(TO_SPACE), WITH(TO_KEY_FILE), WITH(QUEUE), WITH(TOPIC), WITH(WHERE)},
    .never_gives_up = true,
    .subject = "a queue or a topic",
    .run = run_forward,
};
