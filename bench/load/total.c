#include "bench/load/total.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_MEMBERS = 64,
    ITEMS_PER_GLANCE = 100, /* at the clock */
    MAX_TIMINGS = 1 << 26,
};

/* An item is its sender's count of earlier ones, times the number of members, plus the sender. */
#define LAST_ITEM (UINT64_C(1) << 63) /* and this, if the sender has no more */

struct member {
    struct client *client;
    uint64_t self, count, in_flight, warm_up_ns, measure_ns;
    enum {
        GATHERING,
        WARMING_UP,
        MEASURING,
        ENDING, /* our last item is still to be sent */
        DRAINING,
    } phase;
    uint64_t phase_start_ns;

    uint64_t sent, delivered, delivered_from[MAX_MEMBERS];
    uint64_t order; /* a hash of the sequence delivered */
    uint64_t senders_left;

    uint64_t delivered_at_start, measured_items, measured_ns;
    uint64_t sent_ns, *timings_ns;
    size_t timing_count;
};

static bool is_timing(const struct member *member)
{
    return member->in_flight == 1;
}

void member_has_room(struct member *member)
{
    while (member->phase != GATHERING && member->phase != DRAINING &&
           member->sent - member->delivered_from[member->self] < member->in_flight) {
        bool last = member->phase == ENDING;
        char payload[PAYLOAD_BYTES];
        payload_fill(payload,
                     (member->sent * member->count + member->self) | (last ? LAST_ITEM : 0));
        if (is_timing(member))
            member->sent_ns = uv_hrtime();
        if (!client_send(member->client, payload))
            return;
        member->sent++;
        if (last)
            member->phase = DRAINING;
    }
}

static void note_timing(struct member *member, uint64_t now_ns)
{
    if (member->timing_count == MAX_TIMINGS)
        errx(EXIT_FAILURE, "too many messages to time: make the run shorter");
    member->timings_ns[member->timing_count++] = now_ns - member->sent_ns;
}

static int compare_timings(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void end_measuring(struct member *member, uint64_t elapsed_ns)
{
    member->phase = ENDING;
    member->measured_ns = elapsed_ns;
    member->measured_items = member->delivered - member->delivered_at_start;
    if (is_timing(member)) {
        qsort(member->timings_ns, member->timing_count, sizeof(uint64_t), compare_timings);
        member->measured_ns = member->timings_ns[member->timing_count / 2];
        member->measured_items = 1;
    }
}

/* Not a timer's job: a client with a steady supply of messages may never return to the loop. */
static void watch_clock(struct member *member)
{
    uint64_t now_ns = uv_hrtime(), elapsed_ns = now_ns - member->phase_start_ns;
    if (member->phase == WARMING_UP && elapsed_ns >= member->warm_up_ns) {
        member->phase = MEASURING;
        member->phase_start_ns = now_ns;
        member->delivered_at_start = member->delivered;
    } else if (member->phase == MEASURING) {
        if (is_timing(member))
            note_timing(member, now_ns);
        if (elapsed_ns >= member->measure_ns)
            end_measuring(member, elapsed_ns);
    }
}

/* Each sender's items must come in turn, up to its last, so none is missing or repeated. */
void member_delivers(struct member *member, const char *payload, size_t size)
{
    uint64_t item = payload_check(payload, size);
    uint64_t sender = (item & ~LAST_ITEM) % member->count,
             number = (item & ~LAST_ITEM) / member->count;
    if (number != member->delivered_from[sender])
        errx(EXIT_FAILURE, "member %" PRIu64 "'s message %" PRIu64 " came in place of %" PRIu64,
             sender, number, member->delivered_from[sender]);
    member->delivered_from[sender]++;
    member->delivered++;
    member->order = (member->order ^ item) * UINT64_C(0x9e3779b97f4a7c15);
    member->order ^= member->order >> 32;
    if (item & LAST_ITEM)
        member->senders_left--;

    if (sender == member->self) {
        if (is_timing(member) || number % ITEMS_PER_GLANCE == 0)
            watch_clock(member);
        member_has_room(member);
    }
}

void member_sees_view(struct member *member, size_t count)
{
    if (member->phase != GATHERING && member->senders_left > 0)
        errx(EXIT_FAILURE, "the group changed during the run, to %zu members", count);
    if (member->phase != GATHERING || count < member->count)
        return;
    if (is_timing(member) && member->self != member->count - 1) {
        member->phase = DRAINING;
        return;
    }
    member->phase = WARMING_UP;
    member->phase_start_ns = uv_hrtime();
    member_has_room(member);
}

static void run(struct member *member, char **words)
{
    uv_loop_t *loop = must_have(uv_default_loop());
    member->client = client_join(loop, member, words);
    while (member->senders_left > 0)
        uv_run(loop, UV_RUN_ONCE);
    client_leave(member->client);
    uv_run(loop, UV_RUN_DEFAULT);
}

int main(int argc, char **argv)
{
    if (argc < 6)
        errx(2, "arguments: NUMBER MEMBERS WARM_UP_MS MEASURE_MS IN_FLIGHT ...");
    struct member member = {
        .self = parse_count(argv[1]) - 1,
        .count = parse_count(argv[2]),
        .warm_up_ns = parse_count(argv[3]) * 1000000,
        .measure_ns = parse_count(argv[4]) * 1000000,
        .in_flight = parse_count(argv[5]),
        .timings_ns = must_have(calloc(MAX_TIMINGS, sizeof(uint64_t))),
    };
    if (member.self >= member.count || member.count > MAX_MEMBERS)
        errx(2, "a member's number is from 1 to MEMBERS, which is at most %d", MAX_MEMBERS);
    member.senders_left = is_timing(&member) ? 1 : member.count;
    run(&member, argv + 6);
    printf("{\"items\":%" PRIu64 ",\"seconds\":%.9f,\"sent\":%" PRIu64 ",\"delivered\":%" PRIu64
           ",\"order\":\"%016" PRIx64 "\"}\n",
           member.measured_items, (double)member.measured_ns / 1e9, member.sent, member.delivered,
           member.order);
    free(member.timings_ns);
    return EXIT_SUCCESS;
}
