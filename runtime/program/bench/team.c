#include "runtime/program/bench/team.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WORD_BYTES = sizeof(uint64_t),
    PLAN_WORDS = 5,
    CLOCK_QUESTIONS = 16,
    GATHER_MS = 30000, /* for members that we started */
    TICK_MS = 200,
};

static bool adopt_plan(struct team *team, const muster_view *view, struct slice words)
{
    if (words.size != PLAN_WORDS * WORD_BYTES || team->heard[NOTICE_PLAN] > 0)
        return false;
    struct settings plan = {
        .members = (int64_t)view->count,
        .in_flight = (int64_t)word_get(words.data, 0),
        .size = (int64_t)word_get(words.data, 1),
        .time_ms = (int64_t)word_get(words.data, 2),
        .rate = (int64_t)word_get(words.data, 3),
        .order = (muster_order)word_get(words.data, 4),
    };
    if (plan.in_flight < 1 || plan.size < ITEM_MIN_BYTES || plan.size > ITEM_MAX_BYTES ||
        plan.time_ms < 1 || plan.rate < PEAK_THEN_HALF || plan.order > MUSTER_TOTAL)
        return false;
    team->bench->settings = plan;
    return true;
}

static void put_kind(void *notice, enum team_notice kind)
{
    word_put(notice, 0, UINT64_MAX - kind);
}

/* Nothing else is on its way between two members, so there is room. */
static void tell_time(struct team *team, uint64_t member, enum team_notice kind)
{
    uint64_t notice[2];

    put_kind(notice, kind);
    word_put(notice, 1, now_ns());
    int status = muster_group_send_to(team->member.group, member, notice, sizeof notice);
    if (!team->changed && !team->member.leaving)
        bench_check(team->bench, status);
}

static bool hear_notice(struct team *team, const muster_group_event *event, size_t sender,
                        enum team_notice kind)
{
    struct slice words = {(const char *)event->data + WORD_BYTES, event->size - WORD_BYTES};

    if (kind == NOTICE_PLAN)
        return adopt_plan(team, event->view, words);
    if (kind == NOTICE_REPORT)
        return team->on_report(team, sender, words);
    if (kind == NOTICE_ASK)
        tell_time(team, event->from.id, NOTICE_TIME);
    if (kind == NOTICE_TIME && words.size == WORD_BYTES)
        team->told_ns = word_get(words.data, 0);
    return true;
}

static bool hear(struct team *team, const muster_group_event *event)
{
    size_t sender = 0;

    while (sender < event->view->count && event->view->members[sender].id != event->from.id)
        sender++;
    if (sender == event->view->count || event->size < WORD_BYTES)
        return false;
    uint64_t kind = UINT64_MAX - word_get(event->data, 0);
    if (kind >= NOTICE_KINDS && team->heard[NOTICE_PLAN] > 0)
        team->on_item(team, sender, (struct slice){event->data, event->size});
    else if (kind < NOTICE_KINDS && hear_notice(team, event, sender, (enum team_notice)kind))
        team->heard[kind]++;
    else
        return false;
    return true;
}

static void on_event(struct membership *member, const muster_group_event *event)
{
    struct team *team = CONTAINER_OF(member, struct team, member);

    if (team->changed || event->kind == MUSTER_GROUP_ROOM)
        return;
    if (event->kind == MUSTER_GROUP_MESSAGE || event->kind == MUSTER_GROUP_DIRECT) {
        if (!hear(team, event))
            bench_fail(team->bench, EXIT_REFUSED, "%s sent what is no part of this benchmark",
                       event->from.name);
    } else if (team->heard[NOTICE_PLAN] > 0) {
        team->changed = true;
    } else if (event->kind == MUSTER_GROUP_VIEW) {
        team->size = event->view->count;
        team->self = event->view->self;
        team->oldest = event->view->members[0].id;
    }
}

/* A change is no failure in itself: whoever has every report leaves. */
bool team_sleep(struct team *team)
{
    struct bench *bench = team->bench;

    bench_adopt(bench, team->member.code);
    if (team->changed && !bench_is_stopping(bench))
        bench_fail(bench, EXIT_UNREACHABLE, "the group changed during the benchmark");
    if (bench_is_stopping(bench))
        return false;
    session_nap(bench->session, TICK_MS);
    return true;
}

bool team_send(struct team *team, muster_order order, struct slice bytes)
{
    if (team->changed)
        return false;
    int status = muster_group_send(team->member.group, order, bytes.data, bytes.size);
    return status != MUSTER_EPENDING && bench_check(team->bench, status);
}

static bool announce(struct team *team, enum team_notice kind, const uint64_t *words, size_t count)
{
    char *notice = bench_allocate(team->bench, 1 + count, WORD_BYTES);
    bool sent;

    if (!notice)
        return false;
    put_kind(notice, kind);
    for (size_t i = 0; i < count; i++)
        word_put(notice, 1 + i, words[i]);
    do
        sent = team_send(team, MUSTER_FIFO, (struct slice){notice, (1 + count) * WORD_BYTES});
    while (!sent && team_sleep(team));
    free(notice);
    return sent;
}

static bool await_notices(struct team *team, enum team_notice kind, uint64_t count)
{
    while (team->heard[kind] < count)
        if (!team_sleep(team))
            return false;
    return true;
}

/* Nobody can be a whole round ahead, since each round needs a notice of ours. */
bool team_exchange(struct team *team, enum team_notice kind, const uint64_t *words, size_t count)
{
    uint64_t round = team->heard[kind] / team->size + 1;

    return announce(team, kind, words, count) && await_notices(team, kind, round * team->size);
}

/* Each answer was given between our question and its arrival, which bounds the difference. */
uint64_t team_compare_clocks(struct team *team)
{
    int64_t least = INT64_MIN, most = INT64_MAX;

    if (team->self == 0)
        return 0;
    for (int i = 0; i < CLOCK_QUESTIONS; i++) {
        uint64_t asked_ns = now_ns(), answers = team->heard[NOTICE_TIME];
        tell_time(team, team->oldest, NOTICE_ASK);
        if (!await_notices(team, NOTICE_TIME, answers + 1))
            return 0;
        int64_t since_answer = (int64_t)(team->told_ns - now_ns());
        least = MAX(least, since_answer);
        most = MIN(most, (int64_t)(team->told_ns - asked_ns));
    }
    /* Two machines' clocks count from their booting, so if these may agree, they are one clock. */
    bool shared = least <= 0 && most >= 0;
    team->ahead_ns = shared ? 0 : least + (most - least) / 2;
    return shared ? 0 : (uint64_t)llabs(most - least) / 2;
}

static int find_free_port(char *address, size_t size)
{
    struct sockaddr_in bound = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof bound;
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return errno;
    bool failed = bind(fd, (struct sockaddr *)&bound, length) < 0 ||
                  getsockname(fd, (struct sockaddr *)&bound, &length) < 0;
    int error = failed ? errno : 0;
    close(fd);
    snprintf(address, size, "127.0.0.1:%u", ntohs(bound.sin_port));
    return error;
}

static int start_others(struct team *team)
{
    const char *key_file = team->arguments.key_file;
    const char *words[] = {OWN_PROGRAM,
                           "bench",
                           "group",
                           "--quiet",
                           "--seed",
                           team->address,
                           key_file ? "--key-file" : NULL,
                           key_file,
                           NULL};
    size_t others = (size_t)team->bench->settings.members - 1;
    int error = guardian_start(&team->guardian, others);
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    bool exec_failed;

    for (size_t i = 0; !error && i < others; i++) {
        struct process_spec spec = {
            (char **)words, environ, {nowhere, nowhere, -1}, &team->guardian.groups[i]};
        error = nowhere < 0 ? errno : process_spawn(&spec, &exec_failed);
    }
    if (nowhere >= 0)
        close(nowhere);
    return error;
}

static void join(struct team *team)
{
    static const char *name = BENCH_NAME;
    struct bench *bench = team->bench;
    struct arguments *arguments = &team->arguments;
    bool alone =
        !GIVEN_AMONG(bench->arguments, WITH(BIND), WITH(SEED), WITH(ROSTER), WITH(MULTICAST));
    int error = alone ? find_free_port(team->address, sizeof team->address) : 0;

    *arguments = *bench->arguments;
    arguments->words = (struct words){&name, 1};
    arguments->given.has[OPTION_CLOSED] = arguments->given.has[OPTION_QUIET] = true;
    if (alone) {
        arguments->bind = team->address;
        arguments->given.has[OPTION_CREATE] = true;
    }
    team->member = (struct membership){.session = bench->session, arguments, on_event};
    if (!error && bench_adopt(bench, membership_join(&team->member)) && alone)
        error = start_others(team);
    if (error)
        bench_fail(bench, EXIT_REFUSED, "cannot start the members: %s", strerror(error));
    else if (!alone && !bench->code)
        bench_tell(bench, "waiting for the other members");
}

void team_open(struct team *team)
{
    struct bench *bench = team->bench;
    const struct settings *own = &bench->settings;
    const uint64_t plan[PLAN_WORDS] = {(uint64_t)own->in_flight, (uint64_t)own->size,
                                       (uint64_t)own->time_ms, (uint64_t)own->rate, own->order};
    int64_t deadline_ms = session_now(bench->session) + GATHER_MS;
    bool planned = false;

    join(team);
    while (team->heard[NOTICE_PLAN] == 0 && team_sleep(team)) {
        if (!planned && team->self == 0 && team->size >= (size_t)own->members)
            planned = announce(team, NOTICE_PLAN, plan, PLAN_WORDS);
        if (team->guardian.pid > 0 && session_now(bench->session) > deadline_ms)
            bench_fail(bench, EXIT_UNREACHABLE, "only %zu of %" PRId64 " members have joined",
                       team->size, own->members);
    }
}

static void signal_others(const struct team *team)
{
    for (size_t i = 0; i < team->guardian.slots; i++)
        if (team->guardian.groups[i] > 0)
            kill(team->guardian.groups[i], SIGTERM);
}

void team_close(struct team *team)
{
    struct membership *member = &team->member;

    /* Told first, they do not complain that we have left. */
    if (team->bench->code)
        signal_others(team);
    if (member->group) {
        membership_leave(member);
        while (!membership_is_gone(member))
            session_sleep(member->session);
        membership_close(member);
    }
    for (size_t i = 0; i < team->guardian.slots; i++)
        if (team->guardian.groups[i] > 0)
            process_reap(&team->guardian.groups[i]);
    if (team->guardian.pid > 0)
        guardian_stop(&team->guardian);
}
