#include "tests/cluster/checker.h"

#include "runtime/node/record.h"
#include "tests/node/digest.h"
#include "tests/support/test.h"

#define ITEMS(type, buffer) ((type *)(buffer).data)
#define LENGTH(type, buffer) ((buffer).size / sizeof(type))

enum {
    DIGEST_EVERY = 8 /* positions */
};

struct fact {
    size_t at, size; /* of the record, among its epoch's bytes */
    uint64_t digest; /* of the state after it, or 0 */
};

struct epoch {
    uint64_t leader;       /* its nonce, or 0 if there has been none */
    uint64_t before, base; /* the epoch and the position of the record before its first */
    uint64_t committed;
    uint64_t synced[REPLICA_MAX_NODES]; /* the latest of its records that each host has */
    struct buffer facts, bytes;
};

/* A record on its way to a disk. */
struct unsynced {
    uint64_t index; /* in the local log */
    struct tail_point point;
};

/* How a host stood after its latest turn. */
struct sight {
    struct oath oath;
    enum replica_role role;
    int state;
    bool established, walking, trying;
    uint64_t position, chartered, copies, handovers, first_offset;
    struct buffer unsynced;
};

/* What a disk has been seen to hold. */
struct pledge {
    uint64_t promised, backs;
    struct tail_point end;
};

const char *const moment_names[MOMENTS] = {
    "founds",       "stands",     "promises", "leads",        "commits",   "resigns",
    "sets a trial", "hands over", "follows",  "is copying",   "installs",  "has its copy",
    "rereads",      "snapshots",  "trims",    "moves a seat", "is seated",
};

struct checker checker;
static struct buffer epochs, seats; /* the ids in committed charters */
static struct pledge pledges[REPLICA_MAX_NODES];
static struct sight sights[REPLICA_MAX_NODES];

void checker_open(void)
{
    checker_close(); /* in case the last run failed */
    checker = (struct checker){0};
}

void checker_close(void)
{
    for (size_t i = 0; i < LENGTH(struct epoch, epochs); i++) {
        buffer_free(&ITEMS(struct epoch, epochs)[i].facts);
        buffer_free(&ITEMS(struct epoch, epochs)[i].bytes);
    }
    buffer_free(&epochs);
    buffer_free(&seats);
    for (size_t i = 0; i < COUNT_OF(sights); i++)
        buffer_free(&sights[i].unsynced);
}

static struct epoch *epoch_at(uint64_t number)
{
    while (LENGTH(struct epoch, epochs) <= number)
        buffer_append(&epochs, &(struct epoch){0}, sizeof(struct epoch));
    return &ITEMS(struct epoch, epochs)[number];
}

/* NULL if there has been no such record. */
static struct fact *fact_at(uint64_t number, uint64_t position)
{
    const struct epoch *epoch = epoch_at(number);
    uint64_t index = position - epoch->base - 1;

    return index < LENGTH(struct fact, epoch->facts) ? &ITEMS(struct fact, epoch->facts)[index]
                                                     : NULL;
}

static struct slice record_of(uint64_t epoch, const struct fact *fact)
{
    return (struct slice){epoch_at(epoch)->bytes.data + fact->at, fact->size};
}

/* The epoch of the record at that position, in the log of this epoch's leader. */
static uint64_t maker_of(uint64_t epoch, uint64_t position)
{
    while (epoch && position <= epoch_at(epoch)->base)
        epoch = epoch_at(epoch)->before;
    return epoch;
}

static void check_kept(uint64_t earlier, uint64_t later)
{
    uint64_t committed = epoch_at(earlier)->committed;

    demand(!committed || !epoch_at(later)->leader ||
               maker_of(later, committed) == maker_of(earlier, committed),
           "lost: epoch %" PRIu64 " lacks record %" PRIu64 ", which epoch %" PRIu64 " committed",
           later, committed, earlier);
}

static void begin_epoch(const struct replica *replica, uint64_t number, struct tail_point end)
{
    *epoch_at(number) = (struct epoch){replica->nonce, end.epoch, .base = end.position};
    for (uint64_t earlier = 1; earlier < number; earlier++)
        check_kept(earlier, number);
}

static void note_made(const struct replica *replica, uint64_t number, struct slice record)
{
    if (!epoch_at(number)->leader)
        begin_epoch(replica, number, replica->tail.end);
    struct epoch *epoch = epoch_at(number);
    struct fact fact = {epoch->bytes.size, record.size, 0};

    demand(epoch->leader == replica->nonce &&
               replica->tail.end.position == epoch->base + LENGTH(struct fact, epoch->facts),
           "two leaders: epoch %" PRIu64 " has had one already", number);
    buffer_append(&epoch->facts, &fact, sizeof fact);
    buffer_append(&epoch->bytes, record.data, record.size);
    checker.records++;
}

static void check_record(const struct host *host, uint64_t epoch, struct slice record)
{
    const struct replica *replica = replica_of(host);
    struct tail_point end = replica->tail.end;

    if (replica->role == ROLE_LEADER)
        note_made(replica, epoch, record);
    const struct fact *fact = fact_at(epoch, end.position + 1);
    demand(fact && slice_equal(record, record_of(epoch, fact)) &&
               maker_of(epoch, end.position) == end.epoch,
           "diverged: n%d has a record %" PRIu64 " that the leader of epoch %" PRIu64 " had not",
           host->number, end.position + 1, epoch);
    if (replica->role >= ROLE_FOLLOWER) {
        struct unsynced unsynced = {log_appended(host->log) + 1, {epoch, end.position + 1, 0}};
        buffer_append(&sights[host->number].unsynced, &unsynced, sizeof unsynced);
    }
}

bool __real_tail_add(struct tail *tail, struct slice record, uint64_t epoch);
bool __wrap_tail_add(struct tail *tail, struct slice record, uint64_t epoch);

bool __wrap_tail_add(struct tail *tail, struct slice record, uint64_t epoch)
{
    EACH_HOST (host)
        if (!checker.off && replica_of(host) && tail == &replica_of(host)->tail)
            ALLOCATING(NULL, check_record(host, epoch, record));
    return __real_tail_add(tail, record, epoch);
}

bool __real_group_next_event(struct group *group, struct group_event *told);
bool __wrap_group_next_event(struct group *group, struct group_event *told);

bool __wrap_group_next_event(struct group *group, struct group_event *told)
{
    bool found = __real_group_next_event(group, told);

    checker.views += found && told->event.kind == MUSTER_GROUP_VIEW;
    return found;
}

static void note_synced(const struct host *host, struct tail_point point)
{
    uint64_t *synced = &epoch_at(point.epoch)->synced[host->number];
    struct tail_point *end = &pledges[host->number].end;

    demand(point.epoch > end->epoch ||
               (point.epoch == end->epoch && point.position >= end->position),
           "lost: n%d's log has gone back from record %" PRIu64 " to %" PRIu64, host->number,
           end->position, point.position);
    *end = point;
    *synced = MAX(*synced, point.position);
}

static void check_promise(const struct host *host, const struct oath *oath)
{
    struct pledge *pledge = &pledges[host->number];

    demand(oath->promised > pledge->promised ||
               (oath->promised == pledge->promised && oath->backs == pledge->backs),
           "forsworn: n%d goes back on its promise of epoch %" PRIu64, host->number,
           pledge->promised);
    pledge->promised = oath->promised;
    pledge->backs = oath->backs;
}

static void note_seats(uint64_t number, uint64_t position)
{
    uint64_t epoch = maker_of(number, position);
    struct charter charter = {0};

    if (epoch && ledger_read_charter(record_of(epoch, fact_at(epoch, position)), &charter))
        for (size_t i = 0; i < charter.count; i++)
            buffer_append(&seats, &charter.seats[i].id, sizeof(uint64_t));
}

static void check_seat(const struct host *host, uint64_t seat)
{
    demand(seats.size && memmem(seats.data, seats.size, &seat, sizeof seat),
           "unsafe: n%d takes a seat that no committed charter has", host->number);
}

static void follow_disk(const struct host *host, struct buffer *queue)
{
    const struct unsynced *first;

    while (queue->size &&
           (first = ITEMS(struct unsynced, *queue))->index <= log_durable(host->log)) {
        note_synced(host, first->point);
        buffer_consume(queue, sizeof *first);
    }
}

static void check_commit(const struct replica *replica)
{
    uint64_t number = replica->ledger.oath.promised, committed = replica->leading.committed;
    struct epoch *epoch = epoch_at(number);
    size_t holders = 0;

    if (committed <= epoch->committed)
        return;
    for (uint64_t position = MAX(epoch->committed, epoch->base); position < committed;)
        note_seats(number, ++position);
    epoch->committed = committed;
    EACH_HOST (host)
        holders += epoch->synced[host->number] >= committed;
    demand(replica_is_majority(replica, holders),
           "unsafe: epoch %" PRIu64 " commits record %" PRIu64 " with %zu disks in that epoch",
           number, committed, holders);
    for (uint64_t later = number + 1; later < LENGTH(struct epoch, epochs); later++)
        check_kept(number, later);
}

static void check_state(const struct host *host)
{
    struct tail_point end = replica_of(host)->tail.end;
    struct fact *fact = fact_at(end.epoch, end.position);

    demand(fact || !end.epoch, "diverged: n%d's log ends at a record that nobody made",
           host->number);
    if (!fact)
        return;
    uint64_t found = digest(host->node) | 1;
    demand(!fact->digest || fact->digest == found,
           "diverged: n%d is in a state of its own after record %" PRIu64, host->number,
           end.position);
    fact->digest = found;
}

static struct sight look_at(const struct host *host)
{
    const struct replica *replica = replica_of(host);

    return (struct sight){
        .oath = replica->ledger.oath,
        .role = replica->role,
        .state = (int)replica->state,
        .established = leader_is_established(replica),
        .walking = host->node->snapshot.walker.phase != WALKER_IDLE,
        .position = replica->ledger.position,
        .chartered = replica->leading.chartered,
        .copies = replica->copies,
        .handovers = replica->handovers,
        .trying = replica->role == ROLE_LEADER && replica->trial.spare,
        .first_offset = replica->tail.first_offset,
        .unsynced = sights[host->number].unsynced,
    };
}

static void tell_moments(struct host *host, const struct sight *was, const struct sight *is)
{
    bool role = is->role != was->role, state = is->state != was->state;
    bool promised = is->oath.promised > was->oath.promised;
    bool seat = is->oath.seat && is->oath.seat != was->oath.seat;
    const bool came[MOMENTS] = {
        [MOMENT_FOUNDS] = seat && !is->oath.promised,
        [MOMENT_STANDS] = promised && is->role == ROLE_CANDIDATE,
        [MOMENT_PROMISES] = promised && is->role != ROLE_CANDIDATE,
        [MOMENT_LEADS] = role && is->role == ROLE_LEADER,
        [MOMENT_COMMITS] = is->established && !was->established,
        [MOMENT_RESIGNS] = role && was->role == ROLE_LEADER,
        [MOMENT_TRIES] = is->trying && !was->trying,
        [MOMENT_HANDS_OVER] = is->handovers > was->handovers,
        [MOMENT_FOLLOWS] = role && is->role == ROLE_FOLLOWER,
        [MOMENT_COPIES] = state && was->state == MACHINE_SOUND,
        [MOMENT_INSTALLS] = state && is->state == MACHINE_INSTALLING,
        [MOMENT_HAS_COPY] = is->copies > was->copies,
        [MOMENT_REREADS] = state && is->state == MACHINE_SOUND && is->copies == was->copies,
        [MOMENT_SNAPSHOTS] = is->walking && !was->walking,
        [MOMENT_TRIMS] = is->first_offset > was->first_offset && !state,
        [MOMENT_CHARTERS] = !role && is->role == ROLE_LEADER && is->chartered > was->chartered,
        [MOMENT_SEATED] = seat && is->oath.promised,
    };

    for (int moment = 0; moment < MOMENTS; moment++) {
        if (!came[moment])
            continue;
        checker.moments[moment]++;
        if (moment != MOMENT_TRIMS)
            trace("n%d %s (epoch %" PRIu64 ", position %" PRIu64 ")", host->number,
                  moment_names[moment], is->oath.promised, is->position);
        if (checker.on_moment)
            checker.on_moment(host, (enum moment)moment);
    }
}

void checker_disk_changed(const struct host *host)
{
    pledges[host->number] = (struct pledge){0};
}

void checker_started(struct host *host)
{
    if (!replica_of(host) || checker.off)
        return;
    buffer_truncate(&sights[host->number].unsynced, 0);
    sights[host->number] = look_at(host);
    note_synced(host, replica_of(host)->tail.end);
    check_promise(host, &replica_of(host)->sworn);
    check_state(host);
}

void checker_turned(struct host *host)
{
    const struct replica *replica = replica_of(host);

    if (!replica || checker.off || node_failure(host->node))
        return;
    struct sight *sight = &sights[host->number], was = *sight;

    *sight = look_at(host);
    tell_moments(host, &was, sight);
    follow_disk(host, &sight->unsynced);
    check_promise(host, &replica->peers[0].report.oath);
    if (sight->oath.promised && sight->oath.seat && sight->oath.seat != was.oath.seat)
        check_seat(host, sight->oath.seat);
    if (sight->copies > was.copies)
        note_synced(host, (struct tail_point){replica->installed.charter.epoch,
                                              replica->installed.position, 0});
    if (replica->role == ROLE_LEADER)
        check_commit(replica);
    else
        demand(host->node->spaces.transient_count + host->node->sessions.transient_count == 0,
               "diverged: n%d does not lead, and has what is transient", host->number);
    if (replica->state == MACHINE_SOUND &&
        (sight->state != was.state || sight->role != was.role ||
         (sight->position != was.position && sight->position % DIGEST_EVERY == 0)))
        check_state(host);
}

uint64_t checker_latest_epoch(void)
{
    return LENGTH(struct epoch, epochs) - 1;
}

static uint64_t digest_of_history(struct tail_point end)
{
    struct node *model = node_new(&(struct node_options){.max_memory = 1 << 30});
    struct error error;

    require(model);
    for (uint64_t position = 1; position <= end.position; position++) {
        uint64_t epoch = maker_of(end.epoch, position);
        struct slice record = record_of(epoch, fact_at(epoch, position));
        require(replica_owns(record) || !record_replay(model, record, &error));
    }
    uint64_t found = digest(model);
    node_free(model);
    return found;
}

/* Data from before the cluster is in no record. */
void checker_compare(void)
{
    const struct host *leader = sim_leader();
    struct tail_point end = replica_of(leader)->tail.end;
    uint64_t expected = maker_of(end.epoch, 1) ? digest_of_history(end) : digest(leader->node);

    EACH_HOST (host)
        demand(digest(host->node) == expected, "diverged: n%d ends in a state of its own",
               host->number);
}
