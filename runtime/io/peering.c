#include "runtime/io/peering.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "runtime/io/member.h"

#define GROUP_NAME "$cluster"

enum {
    REJOIN_MS = 1000, /* from the end of one group to the next */
    SETTLE_MS = 1000, /* for which a wait must have had one reason to be worth telling */
    NOTICE_BYTES = 1280,
};

struct peering {
    struct member member;
    struct ticker *ticker;
    bool joined; /* the node has been given the member's core */
    int64_t rejoin_ms;

    muster_notice_cb *on_notice;
    void *arg;
    struct outline {
        const char *role;
        uint64_t epoch;
        size_t count;
    } outline;
    char told[NOTICE_BYTES], news[NOTICE_BYTES];
    int64_t tell_ms;
    uint64_t handovers; /* that have been told */
    bool told_unlisted;
};

static void on_stir(struct member *member)
{
    ticker_hurry(CONTAINER_OF(member, struct peering, member)->ticker);
}

static int check_options(const muster_node_options *options, struct error *error)
{
    size_t count = 1;

    if (!options->roster || !options->bind)
        return error_set(error, MUSTER_EINVAL,
                         "a cluster's node needs both a roster and a bind address, which is its "
                         "own entry in the roster");
    if (!options->folder)
        return error_set(error, MUSTER_EINVAL,
                         "a cluster's node needs a folder, and cannot be kept in memory");
    for (const char *at = options->roster; *at; at++)
        count += *at == ',';
    if (count != 3 && count != 5)
        return error_set(error, MUSTER_EINVAL, "a cluster has 3 or 5 nodes, and the roster has %zu",
                         count);
    return MUSTER_OK;
}

static int start_member(struct peering *peering, struct station *station,
                        const muster_node_options *options, struct error *error)
{
    char name[MUSTER_MAX_MEMBER_NAME_BYTES + 1];
    muster_group_options addresses = {
        .bind = options->bind, .roster = options->roster, .key_file = options->key_file};
    struct member_options member = {
        .group = GROUP_NAME,
        .addresses = &addresses,
        .core = {.role = GROUP_MEMBER, .name = name, .closed = true, .join_ms = NEVER},
        .follows_names = true,
        .on_stir = on_stir,
    };

    snprintf(name, sizeof name, "%s", options->bind);
    name[utf8_valid_prefix(name, strlen(name))] = '\0';
    return member_start(&peering->member, station, &member, error);
}

int peering_open(struct peering **peering, uv_loop_t *loop, struct ticker *ticker,
                 const muster_node_options *options, struct error *error)
{
    struct station *station;
    int status = check_options(options, error);

    if (status)
        return status;
    struct peering *made = calloc(1, sizeof *made);
    if ((status = made ? station_enter(&station, loop, error) : error_no_memory(error))) {
        free(made);
        return status;
    }
    made->ticker = ticker;
    made->rejoin_ms = made->tell_ms = NEVER;
    made->on_notice = options->on_notice;
    made->arg = options->arg;
    status = start_member(made, station, options, error);
    runner_unlock(station_runner(station));
    if (status)
        peering_close(made);
    else
        *peering = made;
    return status;
}

void peering_close(struct peering *peering)
{
    struct station *station = peering->member.station;
    struct runner *runner = station_runner(station);

    runner_lock(runner);
    member_stop(&peering->member);
    member_free(&peering->member);
    station_leave(station);
    runner_unlock(runner);
    free(peering);
}

size_t peering_count_nodes(const struct peering *peering)
{
    return peering->member.plan.peer_count;
}

const struct error *peering_failure(const struct peering *peering)
{
    return peering->member.failure.status ? &peering->member.failure : NULL;
}

/* Turns */

void peering_receive(struct peering *peering, struct node *node)
{
    struct member *member = &peering->member;
    int64_t now_ms = steady_ms();

    if (now_ms >= peering->rejoin_ms) {
        peering->rejoin_ms = NEVER;
        peering->joined = false;
        member_renew(member);
    }
    if (member->stirred || now_ms >= member->due_ms)
        member_turn(member);
    /* Again at every turn, since the roster's places follow their names. */
    if (member->core && (!peering->joined || node_has_group(node)))
        node_join(node, member->core, member->plan.roster_places, &member->plan.self);
    peering->joined = member->core != NULL;
}

void peering_send(struct peering *peering, const struct node *node)
{
    if (peering->joined && !node_has_group(node) && peering->rejoin_ms == NEVER)
        peering->rejoin_ms = steady_ms() + REJOIN_MS;
    member_turn(&peering->member);
    member_flush(&peering->member);
}

int64_t peering_idle_ms(const struct peering *peering)
{
    int64_t due_ms = MIN(peering->member.due_ms, MIN(peering->rejoin_ms, peering->tell_ms));
    return due_ms == NEVER ? NEVER : due_ms - steady_ms();
}

/* Notices */

static void describe_wait(const struct peering *peering, const struct node *node,
                          const struct replica_stats *stats, char text[NOTICE_BYTES])
{
    const char *discord = peering->member.envelope.discord;
    const struct error *names = &peering->member.plan.trouble;
    struct error why;

    if (stats->leader && !stats->full)
        error_format(&why, MUSTER_EPENDING, "catching up under the leader %s", stats->leader);
    else
        node_explain(node, &why);
    snprintf(text, NOTICE_BYTES, "waiting: %s%s%s%s%s", why.text, discord ? "; " : "",
             discord ? discord : "", names->status ? "; " : "", names->status ? names->text : "");
}

static void describe_role(const struct peering *peering, const struct replica_stats *stats,
                          char text[NOTICE_BYTES])
{
    bool leads = strcmp(stats->role, "leader") == 0;

    snprintf(text, NOTICE_BYTES, "%s%s in epoch %" PRIu64 ", with %zu of %zu nodes up",
             leads ? "leader" : "follower of ", leads ? "" : stats->leader, stats->epoch,
             stats->count, peering_count_nodes(peering));
}

static void tell_handover(struct peering *peering, const struct replica_stats *stats)
{
    char text[NOTICE_BYTES];

    peering->handovers = stats->handovers;
    snprintf(text, sizeof text, "handing over to a node with room: %s", stats->shortage);
    if (peering->on_notice)
        peering->on_notice(text, peering->arg);
}

/* Only a warning, since rosters differ while an address is being replaced. */
static void tell_unlisted(struct peering *peering, const char *name)
{
    char text[NOTICE_BYTES];

    peering->told_unlisted = true;
    snprintf(text, sizeof text,
             "the rosters differ: %s is in the cluster, but not on this node's roster; unless an "
             "address is being replaced, correct that and restart this node",
             name);
    if (peering->on_notice)
        peering->on_notice(text, peering->arg);
}

/* A role is told at once. A wait is told once it has lasted, as an election seldom does. */
static void gather_news(struct peering *peering, const struct node *node)
{
    struct replica_stats stats = node_standing(node);
    struct outline before = peering->outline;
    bool waits = strcmp(stats.role, "waiting") == 0;
    char text[NOTICE_BYTES];

    if (stats.handovers > peering->handovers)
        tell_handover(peering, &stats);
    if (stats.unlisted && !peering->told_unlisted)
        tell_unlisted(peering, stats.unlisted);
    peering->outline = (struct outline){stats.role, stats.epoch, stats.count};
    peering->member.lacks_members = stats.count < peering_count_nodes(peering);
    if (waits) {
        describe_wait(peering, node, &stats, text);
    } else if (stats.role != before.role || stats.epoch != before.epoch ||
               stats.count != before.count) {
        describe_role(peering, &stats, text);
        peering->member.envelope.discord = NULL; /* the next wait may have another cause */
    } else {
        return;
    }
    if (strcmp(text, peering->news) == 0)
        return;
    memcpy(peering->news, text, sizeof text);
    peering->tell_ms = steady_ms() + (waits ? SETTLE_MS : 0);
}

void peering_report(struct peering *peering, const struct node *node)
{
    gather_news(peering, node);
    if (peering->tell_ms == NEVER || steady_ms() < peering->tell_ms)
        return;
    peering->tell_ms = NEVER;
    if (peering->on_notice && strcmp(peering->news, peering->told) != 0)
        peering->on_notice(memcpy(peering->told, peering->news, NOTICE_BYTES), peering->arg);
}
