#include "runtime/io/member.h"

#include <stdio.h>

#include "runtime/io/key.h"

enum {
    LOOKUP_PAUSE_MS = 1000,
    SEEK_PAUSE_MS = 100,
    CROWDED_PAUSE_MS = 1, /* while another has the registry */
};

static int64_t steady_ns(void)
{
    return (int64_t)uv_hrtime();
}

static uv_loop_t *loop_of(const struct member *member)
{
    return station_runner(member->station)->loop;
}

void member_stir(struct member *member)
{
    member->stirred = true;
    if (member->options.on_stir)
        member->options.on_stir(member);
    else
        ticker_hurry(&member->ticker);
}

/* Datagrams */

static void emit(void *arg, const struct place *to, size_t count, struct slice contents)
{
    struct member *member = arg;
    const struct plan *plan = &member->plan;
    struct udp *udp = member->tenant.udp;

    if (!udp)
        return;
    if (plan->multicasts)
        udp_aim(udp, plan->interface, plan->ttl);
    size_t size = envelope_wrap(&member->envelope, contents, udp_reserve(udp, count), steady_ns());

    /* The core has its places from other members, and without a key they could be anything. */
    for (size_t i = 0; i < count && size; i++)
        if (plan_allows(plan, &to[i]))
            udp_queue(udp, &to[i], size);
}

static void reply(void *arg, const struct place *to, struct slice datagram)
{
    struct udp *udp = ((struct member *)arg)->tenant.udp;

    slice_copy(udp_reserve(udp, 1), datagram);
    udp_queue(udp, to, datagram.size);
}

static void deliver(void *arg, const struct place *from, struct slice contents)
{
    struct member *member = arg;

    group_receive(member->core, from, contents, member->arrival_ns / 1000000);
}

/* Our own multicast comes back to us, since other members may be on this machine. */
static void on_datagram(void *owner, const struct place *from, struct slice datagram)
{
    struct member *member = owner;

    if (!member->core || place_equal(from, &member->plan.self) || !plan_allows(&member->plan, from))
        return;
    member->arrival_ns = steady_ns();
    envelope_open(&member->envelope, from, datagram, member->arrival_ns);
    member->stirred = true;
}

static void on_unreachable(void *owner, const struct place *place)
{
    struct member *member = owner;

    if (member->core)
        group_unreachable(member->core, place, steady_ms());
    member_stir(member);
}

/* Opening */

static int open_sockets(struct member *member, struct error *error)
{
    static const struct udp_events events = {on_datagram, on_unreachable};
    struct plan *plan = &member->plan;
    struct udp_options listening = {plan->multicast, plan->interface, &events, member};

    member->tenant = (struct tenant){
        .tag = envelope_tag(slice_of(member->group)), .events = &events, .owner = member};
    int status = station_attach(member->station, &member->tenant, &plan->self, error);
    if (status)
        return status;
    plan->self = *udp_place(member->tenant.udp);
    if (plan->local)
        return registry_open(&member->registry, member->tenant.tag,
                             plan->outsider ? 0 : ip_port(&plan->self), error);
    if (plan->multicasts && !plan->outsider)
        return udp_open(&member->multicast, loop_of(member), &listening, error);
    return MUSTER_OK;
}

static int open_envelope(struct member *member, struct error *error)
{
    struct envelope_options options = {
        .group = slice_of(member->group),
        .secret = member->plan.keyed ? &member->secret : NULL,
        .self = member->plan.outsider ? NULL : &member->plan.self,
        .deliver = deliver,
        .reply = reply,
        .arg = member,
    };
    bool made = envelope_init(&member->envelope, &options, steady_ns());

    secret_wipe(&member->secret);
    return made ? MUSTER_OK : error_no_memory(error);
}

static int open_core(struct member *member, int64_t now_ms, struct error *error)
{
    const struct plan *plan = &member->plan;
    struct group_options options = member->options.core;
    int failed = uv_random(NULL, NULL, &options.seed, sizeof options.seed, 0, NULL);

    if (failed)
        return error_set(error, MUSTER_EIO, "cannot get random bytes: %s", uv_strerror(failed));
    options.name = member->name;
    options.self = plan->self;
    options.roster = plan->roster ? plan->roster_places : NULL;
    options.roster_count = plan->roster ? plan->peer_count : 0;
    options.multicast = plan->multicasts ? &plan->multicast : NULL;
    options.emit = emit;
    options.arg = member;
    if (options.join_ms != NEVER)
        options.join_ms = MAX(options.join_ms - (now_ms - member->started_ms), 1);
    if (!(member->core = group_new(&options, now_ms)))
        return error_no_memory(error);
    if (plan->create && !plan->local)
        group_found(member->core, now_ms);
    return MUSTER_OK;
}

static int64_t give_up_ms(const struct member *member)
{
    int64_t join_ms = member->options.core.join_ms;
    return join_ms == NEVER ? NEVER : member->started_ms + join_ms;
}

/* Opens the member if its addresses can be settled by now. */
static int try_opening(struct member *member, int64_t now_ms, struct error *error)
{
    struct error cause;
    int status = plan_settle(&member->plan, &cause);

    if (status == MUSTER_EPENDING && now_ms < give_up_ms(member)) {
        member->plan.trouble = cause;
        return MUSTER_OK;
    }
    if (status) {
        status = status == MUSTER_EPENDING ? MUSTER_EUNREACHABLE : status;
        return error_set(error, status, "%s", cause.text);
    }
    if (member->options.follows_names)
        plan_follow_names(&member->plan);
    if ((status = open_sockets(member, error)) || (status = open_envelope(member, error)))
        return status;
    member->seek_due_ms = now_ms;
    return open_core(member, now_ms, error);
}

/* Seeking */

static void on_name(void *arg)
{
    struct member *member = arg;

    if (member->core && member->options.follows_names) {
        plan_follow_names(&member->plan);
        group_move_roster(member->core, member->plan.roster_places);
    }
    member->seek_due_ms = 0;
    member_stir(member);
}

static void look_up_if_due(struct member *member, int64_t now_ms)
{
    if (now_ms < member->lookup_due_ms)
        return;
    member->lookup_due_ms = now_ms + LOOKUP_PAUSE_MS;
    plan_look_up(&member->plan, loop_of(member), on_name, member);
}

static void offer_seeds(struct member *member)
{
    const struct plan *plan = &member->plan;

    for (size_t i = 0; i < plan->peer_count; i++)
        for (size_t j = 0; j < plan->peers[i]->count; j++)
            if (plan_allows(plan, &plan->peers[i]->places[j]))
                group_add_contact(member->core, &plan->peers[i]->places[j]);
}

static int consult_registry(struct member *member, int64_t now_ms, struct error *error)
{
    struct registry_listing listing;
    int status = registry_look(&member->registry, &listing, error);

    if (status == MUSTER_EPENDING) {
        member->seek_due_ms = now_ms + CROWDED_PAUSE_MS;
        return MUSTER_OK;
    }
    if (status)
        return status;
    if (member->plan.create && !listing.founder)
        return error_set(error, MUSTER_EBUSY,
                         "the group \"%s\" has members on this machine already", member->group);
    member->plan.create = false;
    if (listing.founder)
        group_found(member->core, now_ms);
    for (size_t i = 0; i < listing.count; i++) {
        struct place place = ip_loopback(listing.ports[i]);
        group_add_contact(member->core, &place);
    }
    return MUSTER_OK;
}

static bool is_seeking(const struct member *member)
{
    return !member->core || group_is_seeking(member->core);
}

/* A roster's names are looked up only until they are found: the places are its members' names. */
static int seek(struct member *member, int64_t now_ms, struct error *error)
{
    bool fixed = member->core && member->plan.roster;

    member->seek_due_ms = now_ms + SEEK_PAUSE_MS;
    if (!fixed)
        look_up_if_due(member, now_ms);
    if (!member->core || fixed)
        return MUSTER_OK;
    offer_seeds(member);
    return member->plan.local ? consult_registry(member, now_ms, error) : MUSTER_OK;
}

/* Turns */

/* After a turn. A core that has ended is not seeking either, though its owner may not yet know. */
static bool is_with_the_group(const struct member *member)
{
    bool ended = member->due_ms == NEVER && group_quorum_heard_ms(member->core) == INT64_MIN;
    return !ended && !is_seeking(member);
}

static int turn(struct member *member, int64_t now_ms, struct error *error)
{
    int status;

    if (!member->core && (status = try_opening(member, now_ms, error)))
        return status;
    if (is_seeking(member) && now_ms >= member->seek_due_ms &&
        (status = seek(member, now_ms, error)))
        return status;
    member->due_ms = member->core ? group_turn(member->core, now_ms) : give_up_ms(member);
    if (is_seeking(member))
        member->due_ms = MIN(member->due_ms, member->seek_due_ms);
    if (member->options.follows_names && member->lacks_members) {
        look_up_if_due(member, now_ms);
        member->due_ms = MIN(member->due_ms, member->lookup_due_ms);
    }
    if (!member->core || !member->plan.local)
        return MUSTER_OK;

    /* It is listed before it is heard, so nobody founds a group beside one that counts on it. */
    return registry_mark(&member->registry, is_with_the_group(member), error);
}

void member_turn(struct member *member)
{
    member->stirred = false;
    if (member->failure.status || turn(member, steady_ms(), &member->failure))
        member->due_ms = NEVER;
}

void member_flush(struct member *member)
{
    if (member->tenant.udp && !member->failure.status)
        udp_flush(member->tenant.udp);
}

void member_renew(struct member *member)
{
    group_free(member->core);
    member->core = NULL;
    member->stirred = true;
    open_core(member, steady_ms(), &member->failure);
}

static void on_tick(struct ticker *ticker)
{
    struct member *member = CONTAINER_OF(ticker, struct member, ticker);
    struct runner *runner = station_runner(member->station);

    if (member->stirred || steady_ms() >= member->due_ms) {
        runner_lock(runner);
        member_turn(member);
        member_flush(member);
        member->options.on_turn(member);
        runner_unlock(runner);
    }
    if (!member->stopped)
        ticker_sleep(ticker, member->due_ms == NEVER ? NEVER : member->due_ms - steady_ms());
}

int member_start(struct member *member, struct station *station,
                 const struct member_options *options, struct error *error)
{
    const char *key_file = options->addresses->key_file;
    bool outsider = options->core.role != GROUP_MEMBER;
    int status;

    member->station = station;
    member->options = *options;
    member->registry.fd = -1;
    member->started_ms = steady_ms();
    snprintf(member->group, sizeof member->group, "%s", options->group);
    snprintf(member->name, sizeof member->name, "%s", options->core.name);
    if (!options->on_stir)
        ticker_start(&member->ticker, loop_of(member), on_tick);
    if ((status = plan_parse(&member->plan, options->addresses, outsider, error)) ||
        (key_file && (status = key_read_secret(key_file, "datagrams", &member->secret, error))))
        return status;
    member->plan.partial = options->follows_names;
    return try_opening(member, member->started_ms, error);
}

/* A member has one address, so a seed of the other family is never asked. */
static const char *skipped_seed(const struct plan *plan)
{
    for (size_t i = 0; i < plan->peer_count; i++)
        if (plan->peers[i]->count > 0 && !host_name_place(plan->peers[i], ip_family(&plan->self)))
            return plan->peers[i]->text;
    return NULL;
}

void member_explain(const struct member *member, int status, const char *cause, struct error *error)
{
    const struct plan *plan = &member->plan;
    char where[sizeof plan->peers[0]->text + 32] = "on this machine";

    if (status != MUSTER_EUNREACHABLE) {
        error_format(error, status, "%s", cause);
        return;
    }
    if (plan->peer_count > 0)
        snprintf(where, sizeof where, "at %s%s", plan->peers[0]->text,
                 plan->peer_count > 1 ? " and the rest" : "");
    else if (plan->multicasts)
        snprintf(where, sizeof where, "at %s", ip_text(&plan->multicast).text);
    error_format(error, status, "cannot reach the group \"%s\" %s: %s", member->group, where,
                 member->envelope.discord ? member->envelope.discord : cause);
    if (skipped_seed(plan))
        error_format(
            error, status,
            "%s; %s was not tried, since it is of the other IP family: bind an address of that one",
            error->text, skipped_seed(plan));
}

static void on_closed(struct ticker *ticker)
{
    struct member *member = CONTAINER_OF(ticker, struct member, ticker);
    struct runner *runner = station_runner(member->station);

    runner_lock(runner);
    member->options.on_stopped(member);
    runner_unlock(runner);
}

void member_stop(struct member *member)
{
    if (member->stopped)
        return;
    member->stopped = true;
    registry_close(&member->registry);
    station_detach(&member->tenant);
    if (member->multicast)
        udp_close(member->multicast);
    plan_free(&member->plan);
    secret_wipe(&member->secret);
    envelope_free(&member->envelope);
    if (!member->options.on_stir)
        ticker_close(&member->ticker, on_closed);
}

void member_free(struct member *member)
{
    if (member->core)
        group_free(member->core);
}
