#include "tests/node/player.h"

#include "base/random.h"
#include "space/tuple.h"
#include "tests/support/json.h"
#include "tests/support/test.h"

enum purpose {
    WRITE,
    TAKE,
    SWEEP,
    HOLD,
    FINISH,
    END_HOLD
};

struct errand {
    struct call call;
    struct player *player;
    enum purpose purpose;
    int first_job, jobs;
    struct buffer args;
};

#define JOBS "[[['job'],1,0],{}]"
#define EVEN_JOBS "[[['job'],1,0],{},false,'$2 / 2 * 2 = $2']"
#define ANYTHING "[[],{},true]"

static int below(struct player *player, int bound)
{
    return (int)random_below(player->random, (uint64_t)bound);
}

static void on_reply(struct call *call, enum wire_reply kind, struct reader *reply);
static void on_failure(struct call *call, const struct error *error);

static struct errand *errand_new(struct player *player, enum purpose purpose)
{
    struct errand *errand = calloc(1, sizeof *errand);

    require(errand);
    errand->player = player;
    errand->purpose = purpose;
    return errand;
}

/* The errand's buffer holds its arguments as one array. */
static void submit(struct errand *errand, enum wire_op op, enum call_safety safety)
{
    muster_value args;

    value_decode(errand->args.data, &args);
    errand->call = (struct call){op,         safety,   0,          value_bytes(&args),
                                 args.count, on_reply, on_failure, .number = 0};
    require(client_submit(&errand->player->client, &errand->call));
    errand->player->errands++;
}

static void errand_free(struct errand *errand)
{
    client_retire(&errand->player->client, &errand->call);
    errand->player->errands--;
    buffer_free(&errand->args);
    free(errand);
}

static void write_jobs(struct player *player)
{
    struct errand *errand = errand_new(player, WRITE);
    int n = errand->first_job = player->ledger->jobs;

    errand->jobs = 2;
    player->ledger->jobs += 2;
    json_pack_text(
        &errand->args,
        "[[['default',['job',%d,'%*s',{}],%d],['default',['job',%d,'',{}],4,0,%d,'k%d']]]", n,
        below(player, 600), "", below(player, 10), n + 1, below(player, 2) * 30, n);
    submit(errand, WIRE_WRITE, CALL_ONCE);
}

static void take(struct player *player, enum purpose purpose, const char *space,
                 const char *pattern)
{
    struct errand *errand = errand_new(player, purpose);
    int lease_ms = purpose != HOLD ? 0 : below(player, 3) ? 20 + below(player, 200) : WIRE_TIED;

    json_pack_text(&errand->args, "['%s',%s,%d,false,0,0,%d,2,10]", space, pattern,
                   purpose == HOLD ? 1 : 1 + below(player, 3), lease_ms);
    submit(errand, WIRE_TAKE, purpose == HOLD ? CALL_REPEATABLE : CALL_ONCE);
    if (purpose != SWEEP && below(player, 2))
        errand->call.deadline_ms = NEVER;
}

static void retry(struct player *player, enum purpose purpose)
{
    struct errand *errand = errand_new(player, purpose);

    json_pack_text(&errand->args, "['default',%s,100]", JOBS);
    submit(errand, WIRE_RETRY, CALL_ONCE);
}

/* JSON cannot spell every token, but the same bits as a signed number would be refused. */
static void pack_token(struct buffer *out, uint64_t token)
{
    buffer_append(out, "\xcf", 1);
    for (int shift = 56; shift >= 0; shift -= 8)
        buffer_append(out, &(uint8_t){(uint8_t)(token >> shift)}, 1);
}

static void end_hold(struct player *player, int job, uint64_t token)
{
    int how = below(player, 6);
    struct errand *errand = errand_new(player, how < 2 ? END_HOLD : FINISH);

    errand->first_job = job;
    buffer_append(&errand->args, how == 0 ? "\x92" : how == 1 ? "\x91" : "\x92", 1);
    if (how >= 2)
        json_pack_text(&errand->args, "[['results',['result',%d,{}],4]]", job);
    if (how >= 1)
        buffer_append(&errand->args, "\x91", 1);
    pack_token(&errand->args, token);
    if (how == 0)
        json_pack_text(&errand->args, "-1");
    submit(errand,
           how == 0   ? WIRE_RELEASE
           : how == 1 ? WIRE_PUT_BACK
                      : WIRE_WRITE,
           how == 1 ? CALL_LOOKS : CALL_ONCE);
}

static void receive_items(struct errand *errand, struct reader *items)
{
    struct player *player = errand->player;

    while (items->left > 0) {
        struct reader item = read_array(items);
        int job =
            (int)tuple_get(tuple_open(read_raw(&item).data), (struct field){.position = 2}).integer;
        require(job >= 0 && job < player->ledger->jobs);
        for (int skipped = 0; skipped < 3; skipped++)
            read_uint(&item);
        if (errand->purpose == HOLD)
            end_hold(player, job, read_uint(&item));
        else
            require(++player->ledger->consumed[job] == 1);
    }
}

static void on_reply(struct call *call, enum wire_reply kind, struct reader *reply)
{
    struct errand *errand = CONTAINER_OF(call, struct errand, call);
    struct player *player = errand->player;
    uint64_t value = read_uint(reply);
    struct reader items = read_array(reply);

    require(kind == WIRE_ANSWER);
    if (errand->purpose == SWEEP)
        player->found_nothing = false;
    if (errand->purpose == TAKE && call->op == WIRE_TAKE && !player->may_be_refused &&
        !player->unseen) {
        player->unseen = call;
        return;
    }
    if (errand->purpose == WRITE) {
        require(value == 2);
        memset(player->ledger->written + errand->first_job, 1, 2);
    } else if (errand->purpose == FINISH) {
        require(++player->ledger->finished[errand->first_job] == 1);
    } else if (call->op == WIRE_TAKE) {
        require(items.left > 0);
        receive_items(errand, &items);
    }
    errand_free(errand);
}

static void on_failure(struct call *call, const struct error *error)
{
    struct errand *errand = CONTAINER_OF(call, struct errand, call);
    struct player *player = errand->player;
    int status = error->status;

    if (status == MUSTER_ELEASE && (errand->purpose == FINISH || errand->purpose == END_HOLD))
        player->ledger->lost_leases++;
    else if (player->may_be_refused && (status == MUSTER_ENOMEM || status == MUSTER_EFULL))
        player->ledger->refusals++;
    else if (!(status == MUSTER_ETIMEOUT && errand->purpose != WRITE) &&
             !(status == MUSTER_ECANCELED && call->cancelled))
        fail_msg("operation %d failed: %s", call->op, error->text);
    errand_free(errand);
}

void player_return(struct player *player)
{
    if (!player->unseen)
        return;
    client_return(&player->client, player->unseen);
    player->unseen = NULL;
    player->ledger->returns++;
}

void player_play(struct player *player)
{
    int choice = below(player, 16);

    if (below(player, 100) == 0)
        player_return(player);
    if (choice == 0)
        client_cancel_waits(&player->client);
    else if (player->errands >= MOST_ERRANDS)
        return;
    else if (choice < 7 && player->ledger->jobs < MOST_JOBS)
        write_jobs(player);
    else if (choice < 9)
        take(player, TAKE, choice == 7 ? "default" : "results", ANYTHING);
    else if (choice < 15)
        take(player, HOLD, "default", choice < 12 ? JOBS : EVEN_JOBS);
    else
        retry(player, END_HOLD);
}

void player_sweep(struct player *player)
{
    player->found_nothing = true;
    retry(player, SWEEP);
    for (int i = 0; i < 8; i++)
        take(player, SWEEP, i % 2 ? "default" : "results", ANYTHING);
}
