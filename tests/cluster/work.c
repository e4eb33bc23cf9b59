#include "tests/cluster/work.h"

#include "base/pack.h"
#include "space/tuple.h"
#include "tests/support/test.h"

enum {
    MOST_OPEN = 4, /* for each guest */
    FINISH_MS = 30000,
    SWEEP_LIMIT = 64,
};

struct job {
    bool transient, written, consumed;
};

struct errand {
    struct call call;
    struct guest *guest;
    void (*on_answer)(struct errand *errand, struct reader *reply);
    enum venue venue;
    size_t first_job, jobs; /* that it writes */
    struct buffer held;     /* the numbers of those that it finishes */
    uint64_t least;         /* that a count may be */
    struct buffer args;
};

static const char *const paths[VENUES] = {"default", "$queue:q", "$durable:first",
                                          "$durable:second", "fleeting"};

static const char published[] = "$published";

struct work work;

void work_open(void)
{
    work = (struct work){.most_bytes = 100};
}

void work_close(void)
{
    buffer_free(&work.jobs);
}

static size_t job_count(void)
{
    return work.jobs.size / sizeof(struct job);
}

static struct job *job_at(size_t number)
{
    demand(number < job_count(), "invented: job %zu was never sent", number);
    return (struct job *)work.jobs.data + number;
}

static void consume(size_t number)
{
    demand(!job_at(number)->consumed, "twice: job %zu is consumed again", number);
    job_at(number)->consumed = true;
}

static struct errand *errand_new(struct guest *guest, enum venue venue,
                                 void (*on_answer)(struct errand *, struct reader *))
{
    struct errand *errand = calloc(1, sizeof *errand);

    require(errand);
    *errand = (struct errand){.guest = guest, .on_answer = on_answer, .venue = venue};
    return errand;
}

static void errand_free(struct errand *errand)
{
    client_retire(&errand->guest->client, &errand->call);
    buffer_free(&errand->args);
    buffer_free(&errand->held);
    free(errand);
    work.open--;
}

static void on_reply(struct call *call, enum wire_reply kind, struct reader *reply)
{
    struct errand *errand = CONTAINER_OF(call, struct errand, call);

    require(kind == WIRE_ANSWER);
    work.answers++;
    errand->on_answer(errand, reply);
    if (call->answered)
        errand_free(errand);
}

/*
 * A session that began on a full disk is logged with its first change. So if it has been forgotten,
 * what it is told is unknown has not happened.
 */
static void on_failure(struct call *call, const struct error *error)
{
    struct errand *errand = CONTAINER_OF(call, struct errand, call);
    int status = error->status;

    if (status == MUSTER_EFULL)
        work.refusal = *error;
    if (status == MUSTER_ELEASE && errand->held.size)
        work.lost_leases++;
    else if ((status == MUSTER_EFULL || status == MUSTER_ENOMEM) && work.may_be_refused)
        work.refusals++;
    else if (status == MUSTER_EUNKNOWN && (work.may_be_refused || call->safety == CALL_TRANSIENT))
        work.unknowns++;
    else
        demand((status == MUSTER_ETIMEOUT && call->op == WIRE_TAKE) ||
                   (status == MUSTER_ECANCELED && call->cancelled),
               "refused: operation %d fails: %s", call->op, error->text);
    errand_free(errand);
}

static void submit(struct errand *errand, enum wire_op op, enum call_safety safety, size_t count)
{
    errand->call = (struct call){op,    safety,   0,          buffer_slice(&errand->args),
                                 count, on_reply, on_failure, .number = 0};
    guest_submit(errand->guest, &errand->call);
    work.open++;
}

static void pack_anything(struct buffer *out, const char *space)
{
    pack_str(out, slice_of(space));
    pack_array(out, 3);
    pack_array(out, 0);
    pack_map(out, 0);
    pack_bool(out, true);
}

/* Writing */

static void pack_write(struct buffer *out, const char *space, size_t number, size_t bytes,
                       bool transient)
{
    static char filling[MUSTER_MAX_TUPLE_BYTES];

    pack_array(out, 7);
    pack_str(out, slice_of(space));
    pack_array(out, 2 + (space == published));
    pack_uint(out, number);
    if (space == published)
        pack_str(out, slice_of("t"));
    pack_map(out, 1);
    pack_str(out, slice_of("filling"));
    pack_bytes(out, (struct slice){filling, bytes});
    pack_uint(out, MUSTER_DEFAULT_PRIORITY);
    pack_uint(out, 0);
    pack_uint(out, space == paths[VENUE_SPACE] && number % 8 == 7 ? 30 : 0);
    pack_str(out, slice_of(""));
    pack_bool(out, transient);
}

static bool is_subscription(enum venue venue)
{
    return venue == VENUE_FIRST_SUBSCRIPTION || venue == VENUE_SECOND_SUBSCRIPTION;
}

/* What is published is a job for each subscription. */
static void add_job(struct errand *errand, size_t bytes)
{
    bool twofold = is_subscription(errand->venue);
    struct job job = {.transient = errand->venue == VENUE_TRANSIENT};

    pack_write(&errand->args, twofold ? published : paths[errand->venue], job_count(), bytes,
               job.transient);
    errand->first_job = errand->jobs ? errand->first_job : job_count();
    for (int i = 0; i <= twofold; i++, errand->jobs++)
        buffer_append(&work.jobs, &job, sizeof job);
}

static void written(struct errand *errand, struct reader *reply)
{
    (void)reply;
    for (size_t i = 0; i < errand->jobs; i++)
        job_at(errand->first_job + i)->written = true;
    for (size_t i = 0; i < errand->held.size / sizeof(size_t); i++)
        consume(((size_t *)errand->held.data)[i]);
}

void work_write(struct guest *guest, enum venue venue, size_t bytes)
{
    struct errand *errand = errand_new(guest, venue, written);
    size_t most = MUSTER_MAX_TUPLE_BYTES - 256, count = bytes / most + 1;

    pack_array(&errand->args, count);
    for (size_t i = 0; i < count; i++)
        add_job(errand, bytes / count);
    submit(errand, WIRE_WRITE, venue == VENUE_TRANSIENT ? CALL_TRANSIENT : CALL_ONCE, 1);
}

/* Taking */

static size_t read_job(const struct errand *errand, struct reader *item)
{
    muster_value number = tuple_get(tuple_open(read_raw(item).data), (struct field){.position = 1});
    return (size_t)number.integer + (errand->venue == VENUE_SECOND_SUBSCRIPTION);
}

static void taken(struct errand *errand, struct reader *reply)
{
    read_uint(reply);
    for (struct reader items = read_array(reply); items.left > 0;) {
        struct reader item = read_array(&items);
        consume(read_job(errand, &item));
    }
}

/* Finishes them all, sometimes writing a further job in the same step. */
static void held(struct errand *errand, struct reader *reply)
{
    struct errand *finish = errand_new(errand->guest, VENUE_SPACE, written);
    bool begets = errand->venue == VENUE_QUEUE && sim_below(2);

    read_uint(reply);
    struct reader items = read_array(reply);
    pack_array(&finish->args, begets);
    if (begets)
        add_job(finish, 0);
    pack_array(&finish->args, items.left);
    while (items.left > 0) {
        struct reader item = read_array(&items);
        size_t number = read_job(errand, &item);
        buffer_append(&finish->held, &number, sizeof number);
        for (int skipped = 0; skipped < 3; skipped++)
            read_uint(&item);
        pack_uint(&finish->args, read_uint(&item));
    }
    submit(finish, WIRE_WRITE, CALL_ONCE, 2);
}

/* For good, under a lease that may be attended, or in a transaction. */
static struct errand *take(struct guest *guest, enum venue venue, uint64_t limit)
{
    bool plain = venue == VENUE_TRANSIENT || (venue == VENUE_SPACE && sim_below(2));
    struct errand *errand = errand_new(guest, venue, plain ? taken : held);
    struct buffer *out = &errand->args;

    pack_anything(out, paths[venue]);
    pack_uint(out, limit);
    pack_bool(out, false);
    pack_uint(out, 0);
    pack_uint(out, 0);
    pack_int(out, plain ? 0 : sim_below(4) ? 20 + (int64_t)sim_below(200) : WIRE_TIED);
    pack_uint(out, 0);
    pack_uint(out, 0);
    pack_bool(out, venue != VENUE_SPACE);
    submit(errand, WIRE_TAKE, plain ? CALL_ONCE : CALL_REPEATABLE, 10);
    return errand;
}

void work_take(struct guest *guest, enum venue venue, bool waits)
{
    take(guest, venue, 1 + sim_below(3))->call.deadline_ms = waits ? sim.now_ms + 2000 : 0;
}

/* Marks */

static void marked(struct errand *errand, struct reader *reply)
{
    (void)reply;
    work.marks_acknowledged++;
    work.marks_known = MAX(work.marks_known, MAX(work.marks_acknowledged, errand->least + 1));
}

void work_mark(struct guest *guest)
{
    struct errand *errand = errand_new(guest, VENUE_SPACE, marked);

    errand->least = work.marks_known;
    pack_array(&errand->args, 1);
    pack_write(&errand->args, "marks", work.marks_sent++, 0, false);
    submit(errand, WIRE_WRITE, CALL_ONCE, 1);
}

static void counted(struct errand *errand, struct reader *reply)
{
    struct reader counts = read_array(reply);
    uint64_t count = read_uint(&counts);

    demand(count >= errand->least, "stale: a count is %" PRIu64 ", after %" PRIu64 " was known",
           count, errand->least);
    demand(count <= work.marks_sent, "twice: there are more marks than were sent");
    work.marks_known = MAX(work.marks_known, count);
}

void work_count(struct guest *guest)
{
    struct errand *errand = errand_new(guest, VENUE_SPACE, counted);

    errand->least = work.marks_known;
    pack_anything(&errand->args, "marks");
    submit(errand, WIRE_COUNT, CALL_LOOKS, 2);
}

/* Playing */

static void subscribed(struct errand *errand, struct reader *reply)
{
    (void)reply;
    work.subscriptions |= 1 << errand->venue;
    client_cancel(&errand->guest->client, &errand->call);
}

static void subscribe(struct guest *guest, enum venue venue)
{
    struct errand *errand = errand_new(guest, venue, subscribed);
    const char *const texts[] = {paths[venue], "t", "", "", ""};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pack_str(&errand->args, slice_of(texts[i]));
    pack_bool(&errand->args, true);
    submit(errand, WIRE_ATTACH, CALL_LOOKS, COUNT_OF(texts) + 1);
    errand->call.deadline_ms = NEVER;
}

static bool exists(enum venue venue)
{
    return !is_subscription(venue) || work.subscriptions >> venue & 1;
}

void work_play(struct guest *guest)
{
    enum venue venue = (enum venue)(sim_below(VENUES + 1) % VENUES);
    uint64_t choice = sim_below(8);

    if (guest->client.open >= MOST_OPEN)
        return;
    if (choice < 2)
        work_count(guest);
    else if (choice < 3)
        work_mark(guest);
    else if (!exists(venue))
        subscribe(guest, venue);
    else if (choice < 5)
        work_take(guest, venue, sim_below(4) == 0);
    else if (!is_subscription(venue) ||
             (exists(VENUE_FIRST_SUBSCRIPTION) && exists(VENUE_SECOND_SUBSCRIPTION)))
        work_write(guest, venue, sim_below(work.most_bytes));
}

void work_finish(void)
{
    for (int i = 0; i < GUESTS; i++) {
        client_cancel_waits(&guests[i].client);
        guest_stir(&guests[i]);
    }
    sim_await(work.open == 0, FINISH_MS);
}

/* Those that define destinations do not count. */
static size_t count_left(const struct node *node)
{
    struct walk walk = {0};
    size_t count = 0;

    for (const struct entry *entry; (entry = spaces_walk(&node->spaces, &walk, UINT64_MAX));)
        for (int venue = 0; venue < VENUES; venue++)
            count += slice_equal(entry->space->name, slice_of(paths[venue]));
    return count;
}

void work_audit(void)
{
    work_finish();
    for (int i = 0; work.refusals && i < GUESTS; i++) {
        guests[i].client.shift++; /* which ends any hold whose finish was refused */
        guest_hang_up(&guests[i], 0);
    }
    for (int rounds = 0; !sim_leader() || count_left(sim_leader()->node); rounds++) {
        demand(rounds < 200, "progress: some jobs cannot be consumed");
        for (int venue = 0; venue < VENUES; venue++)
            if (exists((enum venue)venue))
                take(&guests[0], (enum venue)venue, SWEEP_LIMIT);
        work_finish();
        sim_run(rounds ? 50 : 0);
    }
    work_count(&guests[0]);
    work_finish();
    demand(work.marks_known == work.marks_acknowledged, "twice: a mark was never acknowledged");
    for (size_t i = 0; i < job_count(); i++) {
        const struct job *job = job_at(i);
        demand(job->transient || job->consumed == job->written, "%s: job %zu",
               job->written ? "lost" : "written though refused", i);
    }
}
