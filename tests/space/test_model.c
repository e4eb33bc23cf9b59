/* The space against the naive model, under seeded operations, small budgets and failing memory. */
#include <stdio.h>

#include "base/random.h"
#include "space/chores.h"
#include "space/lease.h"
#include "space/search.h"
#include "space/transaction.h"
#include "tests/space/model.h"
#include "tests/support/test.h"

enum {
    WAITERS = 32,
    MOST_FOUND = 5,
};

struct sitter {
    struct waiter waiter;
    bool waiting;
    enum waiter_kind kind;
    struct question question;
    uint64_t since;
    uint64_t heard, expected; /* sums over a watcher's events */
};

struct game {
    uint64_t random, step;
    struct memory memory;
    bool failing;
    bool cramped; /* memory is often short, so views are cut */
    bool hurried; /* and the scans that extend them yield, while other moves go on */
    size_t most;  /* tuples: a sparse space has more waiters, and a crowded one longer scans */
    struct spaces spaces;
    struct transaction transaction;
    struct list ties;
    struct model model;
    struct sitter sitters[WAITERS];
    struct buffer msgpack;
    struct error error;
    uint64_t yields, contests, parked, refusals, cuts, deferrals;
};

static int below(struct game *game, int bound)
{
    return (int)random_below(&game->random, (uint64_t)bound);
}

static uint64_t event_mark(muster_event_kind kind, uint64_t id)
{
    uint64_t state = id * 4 + kind;
    return random_next(&state);
}

static void on_event(struct waiter *watcher, muster_event_kind kind, const struct entry *entry)
{
    CONTAINER_OF(watcher, struct sitter, waiter)->heard += event_mark(kind, entry->id);
}

static void expect_event(struct game *game, muster_event_kind kind, const struct fact *fact)
{
    for (struct sitter *s = game->sitters; s < game->sitters + WAITERS; s++)
        if (s->waiting && s->kind == WAITER_WATCHER && fact_matches(fact, &s->question))
            s->expected += event_mark(kind, fact->id);
}

static void forget(struct game *game, struct fact *fact, muster_event_kind why)
{
    expect_event(game, why, fact);
    model_remove(&game->model, fact);
}

/* Whether an operation failed, which only a failing allocation may cause. */
static bool refused(struct game *game, int status)
{
    require(status == MUSTER_OK || (status == MUSTER_ENOMEM && game->failing));
    game->refusals += status != MUSTER_OK;
    return status != MUSTER_OK;
}

/* Whether to call again, on a budget so small that most scans and builds yield. */
static bool yielded(struct game *game, int status)
{
    game->spaces.budget = 1 + below(game, 20);
    game->yields += status == MUSTER_EPENDING;
    return status == MUSTER_EPENDING;
}

static bool open_search(struct game *game, struct search *search, const struct question *question)
{
    buffer_truncate(&game->msgpack, 0);
    question_pack(&game->msgpack, question);
    return !refused(game,
                    search_open(search, &game->spaces, slice_of(model_space_names[question->space]),
                                buffer_slice(&game->msgpack), &game->error));
}

static struct entry *entry_of(struct game *game, const struct fact *fact)
{
    struct walk walk = {0};
    struct entry *entry;

    while ((entry = spaces_walk(&game->spaces, &walk, UINT64_MAX)) && entry->id != fact->id) {
    }
    require(entry);
    return entry;
}

static struct fact *pick(struct game *game, enum entry_state state)
{
    size_t count = game->model.count, start = count ? (size_t)below(game, (int)count) : 0;

    for (size_t i = 0; i < count; i++)
        if (game->model.facts[(start + i) % count].state == state)
            return &game->model.facts[(start + i) % count];
    return NULL;
}

/* Nobody who was waiting for the tuple, and came before `since`, may be passed over. */
static void require_turn(struct game *game, const struct entry *entry, uint64_t since)
{
    for (struct sitter *s = game->sitters; s < game->sitters + WAITERS; s++)
        if (s->waiting && fact_matches(model_find(&game->model, entry->id), &s->question))
            require(s->kind != WAITER_READER && (s->kind != WAITER_TAKER || s->since >= since));
}

static void take(struct game *game, struct entry *entry)
{
    struct fact *fact = model_find(&game->model, entry->id);
    struct lease_terms terms = {0};
    int how = below(game, 6);

    require(fact);
    if (how == 0) {
        forget(game, fact, MUSTER_EVENT_TAKE);
        space_remove(entry, MUSTER_EVENT_TAKE);
        return;
    }
    if (how > 1)
        terms = (struct lease_terms){1 + below(game, 200), below(game, 20),
                                     .tries = (uint32_t)below(game, 3)};
    if (refused(game, lease_grant(entry, &terms, &game->ties) ? MUSTER_OK : MUSTER_ENOMEM))
        return;
    fact->state = ENTRY_HELD;
    fact->attempts += terms.tries > 0;
    fact->terms = terms;
    fact->token = entry->detail->standing.token;
    fact->until_ms = terms.term_ms ? game->spaces.now.steady_ms + terms.term_ms : NEVER;
}

static void requeue(struct game *game, struct fact *fact, int64_t delay_ms)
{
    if (fact->expires_ms && fact->expires_ms <= game->spaces.now.wall_ms) {
        forget(game, fact, MUSTER_EVENT_EXPIRE);
        return;
    }
    if (fact->state == ENTRY_DELAYED && fact->attempts == 0)
        expect_event(game, MUSTER_EVENT_WRITE, fact);
    fact->state = delay_ms ? ENTRY_DELAYED : ENTRY_READY;
    fact->until_ms = game->spaces.now.wall_ms + delay_ms;
}

static bool fail_attempt(struct game *game, struct fact *fact, int64_t delay_ms)
{
    fact->attempts += fact->terms.tries == 0;
    if (fact->terms.tries && fact->attempts >= fact->terms.tries) {
        fact->state = ENTRY_DEAD;
        game->parked++;
        return true;
    }
    if (delay_ms < 0)
        delay_ms = MIN(fact->terms.backoff_ms << MIN(fact->attempts - 1, 30), LEASE_MAX_BACKOFF_MS);
    requeue(game, fact, delay_ms);
    return false;
}

static bool is_drained(struct game *game, const struct question *question)
{
    for (enum entry_state state = ENTRY_READY; state < ENTRY_DEAD; state++)
        if (model_count(&game->model, question, state))
            return false;
    return true;
}

static bool is_due(struct game *game, const struct sitter *sitter)
{
    if (!sitter->waiting || sitter->kind == WAITER_WATCHER)
        return false;
    return sitter->kind == WAITER_DRAINER
               ? is_drained(game, &sitter->question)
               : model_count(&game->model, &sitter->question, ENTRY_READY) > 0;
}

static void leave(struct sitter *sitter)
{
    waiter_leave(&sitter->waiter);
    sitter->waiting = false;
}

static void serve(struct game *game, struct sitter *sitter)
{
    static const struct page one = {ENTRY_READY, 0, UINT64_MAX, 1, SIZE_MAX};
    struct search search;
    struct entry *found;
    size_t count;

    require(is_due(game, sitter));
    game->cuts += sitter->waiter.query->cut;
    if (sitter->kind == WAITER_DRAINER) {
        require(sitter->waiter.query->view.counts[ENTRY_DEAD] ==
                model_count(&game->model, &sitter->question, ENTRY_DEAD));
        return;
    }
    for (struct sitter *s = game->sitters; s < game->sitters + WAITERS; s++) {
        if (sitter->kind == WAITER_TAKER && !game->hurried && s != sitter && is_due(game, s)) {
            require(s->kind == WAITER_TAKER && s->since > sitter->since);
            game->contests += s->waiter.query != sitter->waiter.query;
        }
    }
    int64_t budget = game->spaces.budget;
    game->spaces.budget = 0; /* serving a waiter never scans */
    search_resume(&search, &sitter->waiter);
    require(search_find(&search, &one, &found, &count, &game->error) == MUSTER_OK && count == 1);
    search_close(&search);
    require(found->id == model_best(&game->model, &sitter->question, ENTRY_READY, NULL)->id);
    game->spaces.budget = budget;
    if (sitter->kind != WAITER_TAKER)
        return;
    require(queries_count_free(&found, 1) == 1);
    require_turn(game, found, sitter->since);
    take(game, found);
}

static void settle(struct game *game)
{
    game->spaces.budget = !game->hurried ? INT64_MAX : below(game, 8) ? 0 : below(game, 40);
    spaces_do_chores(&game->spaces);
    for (struct waiter *waiter; (waiter = spaces_next_woken(&game->spaces));) {
        struct sitter *sitter = CONTAINER_OF(waiter, struct sitter, waiter);
        if (!refused(game, waiter->query->starved ? MUSTER_ENOMEM : MUSTER_OK))
            serve(game, sitter);
        leave(sitter);
    }
    for (struct sitter *s = game->sitters; s < game->sitters + WAITERS; s++)
        require((!is_due(game, s) || s->waiter.query->lags) && s->heard == s->expected);
}

static bool has_key(const struct fact *facts, size_t count, const struct fact *fact,
                    uint64_t except)
{
    for (size_t i = 0; i < count; i++)
        if (fact->key && facts[i].key == fact->key && facts[i].space == fact->space &&
            facts[i].id != except)
            return true;
    return false;
}

static int prepare_write(struct game *game, struct fact *fact)
{
    int64_t delay_ms = below(game, 8) ? 0 : 1 + below(game, 100);
    int64_t ttl_ms = below(game, 8) ? 0 : delay_ms + 1 + below(game, 300);
    char key[16];

    *fact = fact_at_random(&game->random);
    fact->id = game->spaces.next_id;
    fact->state = delay_ms ? ENTRY_DELAYED : ENTRY_READY;
    fact->until_ms = game->spaces.now.wall_ms + delay_ms;
    fact->expires_ms = ttl_ms ? game->spaces.now.wall_ms + ttl_ms : 0;
    snprintf(key, sizeof key, "%.0d", fact->key);
    buffer_truncate(&game->msgpack, 0);
    fact_pack(&game->msgpack, fact);
    struct write write = {slice_of(model_space_names[fact->space]),
                          buffer_slice(&game->msgpack),
                          slice_of(key),
                          fact->priority,
                          ttl_ms,
                          .delay_ms = delay_ms};
    return transaction_write(&game->transaction, &write, &game->error);
}

static void play_write(struct game *game)
{
    struct fact written[4], *job = below(game, 2) ? pick(game, ENTRY_HELD) : NULL;
    size_t count = 0;
    int status = job ? transaction_finish(&game->transaction, job->token, &game->error) : MUSTER_OK;

    for (int i = game->model.count + 4 < game->most ? below(game, 5) : 0; !status && i > 0; i--) {
        status = prepare_write(game, &written[count]);
        count +=
            !has_key(game->model.facts, game->model.count, &written[count], job ? job->id : 0) &&
            !has_key(written, count, &written[count], 0);
    }
    if (refused(game, status) || below(game, 10) == 0) {
        transaction_abort(&game->transaction);
        return;
    }
    require(game->transaction.written == count);
    transaction_commit(&game->transaction);
    if (job) {
        require(!lease_find(&game->spaces, job->token));
        forget(game, job, MUSTER_EVENT_TAKE);
    }
    for (size_t i = 0; i < count; i++) {
        game->model.facts[game->model.count++] = written[i];
        if (written[i].state == ENTRY_READY)
            expect_event(game, MUSTER_EVENT_WRITE, &written[i]);
    }
}

/* Finds a page, checks it, and returns its size; or -1 if memory failed. */
static int find(struct game *game, struct search *search, const struct question *question,
                enum entry_state state, const struct fact *after, struct entry **found)
{
    struct page page = {state, after ? entry_rank(entry_of(game, after)) : 0, UINT64_MAX,
                        1 + (size_t)below(game, MOST_FOUND), SIZE_MAX};
    size_t count;
    int status;

    if (after)
        page.end_id = game->spaces.next_id - (uint64_t)below(game, (int)MIN(after->id, 50));
    while (yielded(game, status = search_find(search, &page, found, &count, &game->error))) {
    }
    if (refused(game, status))
        return -1;
    for (size_t i = 0; i < MIN(count + 1, page.limit); i++) {
        do
            after = model_best(&game->model, question, state, after);
        while (after && after->id >= page.end_id);
        require(i < count ? after && after->id == found[i]->id : !after);
    }
    return (int)count;
}

static void play_fetch(struct game *game)
{
    struct question question = question_at_random(&game->random);
    enum entry_state state = below(game, 8) ? ENTRY_READY : ENTRY_DEAD;
    struct entry *found[MOST_FOUND];
    struct search search;

    if (!open_search(game, &search, &question))
        return;
    int count =
        find(game, &search, &question, state, below(game, 4) ? NULL : pick(game, state), found);
    search_close(&search);
    int allowed = count > 0 ? (int)queries_count_free(found, (size_t)count) : 0;
    game->deferrals += allowed < count;
    for (int i = 0; i < allowed && below(game, 3); i++) {
        if (state == ENTRY_READY) {
            require_turn(game, found[i], UINT64_MAX);
            take(game, found[i]);
            continue;
        }
        struct fact *fact = model_find(&game->model, found[i]->id);
        require(fact);
        fact->attempts = 0;
        requeue(game, fact, 0);
        lease_revive(found[i]);
    }
}

static void play_count(struct game *game)
{
    struct question question = question_at_random(&game->random);
    size_t counts[ENTRY_STATES];
    struct search search;
    int status;

    if (!open_search(game, &search, &question))
        return;
    while (yielded(game, status = search_count(&search, counts, &game->error))) {
    }
    search_close(&search);
    for (enum entry_state state = 0; !refused(game, status) && state < ENTRY_STATES; state++)
        require(counts[state] == model_count(&game->model, &question, state));
}

/* Leaves an index or a view half built, for later changes to find that way. */
static void play_half_a_search(struct game *game)
{
    struct question question = question_at_random(&game->random);
    size_t counts[ENTRY_STATES];
    struct search search;

    if (!open_search(game, &search, &question))
        return;
    game->spaces.budget = below(game, 30);
    search_count(&search, counts, &game->error);
    search_close(&search);
}

static void play_wait(struct game *game)
{
    struct sitter *sitter = &game->sitters[below(game, WAITERS)];
    struct entry *found[MOST_FOUND];
    struct search search;
    int status;

    if (sitter->waiting) {
        if (below(game, 2))
            return;
        leave(sitter);
    }
    int kind = below(game, 2) ? WAITER_TAKER : below(game, WAITER_WATCHER + 1);
    *sitter = (struct sitter){.kind = (enum waiter_kind)kind, .since = game->step};
    sitter->question =
        below(game, 3) ? question_at_random(&game->random) : game->sitters[0].question;
    if (!open_search(game, &search, &sitter->question))
        return;
    if (sitter->kind == WAITER_WATCHER ||
        (sitter->kind == WAITER_DRAINER
             ? !is_drained(game, &sitter->question)
             : find(game, &search, &sitter->question, ENTRY_READY, NULL, found) == 0)) {
        while (yielded(
            game, status = search_wait(&search, &sitter->waiter, sitter->kind, &game->error))) {
        }
        sitter->waiting = !refused(game, status);
    }
    search_close(&search);
}

static void put_back(struct game *game, struct fact *fact)
{
    fact->attempts -= fact->terms.tries > 0;
    requeue(game, fact, 0);
}

static void play_lease(struct game *game)
{
    struct fact *fact = pick(game, ENTRY_HELD);
    if (!fact)
        return;
    struct entry *entry = lease_find(&game->spaces, fact->token);
    int64_t delay_ms = below(game, 2) ? -1 : below(game, 30);

    require(entry && entry->id == fact->id);
    switch (below(game, 4)) {
    case 0:
        lease_renew(entry);
        if (fact->terms.term_ms)
            fact->until_ms = game->spaces.now.steady_ms + fact->terms.term_ms;
        break;
    case 1:
        lease_put_back(entry);
        put_back(game, fact);
        break;
    default:
        require(lease_fail(entry, delay_ms, slice_of("why")) == fail_attempt(game, fact, delay_ms));
    }
}

static void play_rollback(struct game *game)
{
    lease_put_back_all(&game->ties);
    for (size_t i = game->model.count; i-- > 0;)
        if (game->model.facts[i].state == ENTRY_HELD && game->model.facts[i].terms.term_ms == 0)
            put_back(game, &game->model.facts[i]);
}

/* The wall clock wanders, and sometimes steps back. */
static void play_time(struct game *game)
{
    struct instant *now = &game->spaces.now;

    now->steady_ms += below(game, 20);
    now->wall_ms += below(game, 30) - 5;
    for (struct entry *due; (due = lease_first_due(&game->spaces, now->steady_ms));)
        lease_lapse(due);
    while (lease_ripen_next(&game->spaces)) {
    }
    for (size_t i = game->model.count; i-- > 0;) {
        struct fact *fact = &game->model.facts[i];
        bool expired = fact->expires_ms && fact->expires_ms <= now->wall_ms;
        if (fact->state == ENTRY_HELD && fact->until_ms <= now->steady_ms) {
            if (fact->terms.tries)
                fail_attempt(game, fact, 0);
            else
                put_back(game, fact);
        } else if ((fact->state == ENTRY_READY && expired) ||
                   (fact->state == ENTRY_DELAYED && (expired || fact->until_ms <= now->wall_ms))) {
            requeue(game, fact, 0);
        }
    }
}

/* Many tuples come at once to many waiters, which is when views are cut and then used up. */
static void play_rush(struct game *game)
{
    while (game->model.count > 0) {
        space_remove(entry_of(game, game->model.facts), MUSTER_EVENT_TAKE);
        forget(game, game->model.facts, MUSTER_EVENT_TAKE);
    }
    for (int i = 0; i < 4 * WAITERS; i++) {
        settle(game);
        play_wait(game);
    }
    for (int i = 0; i < 30; i++)
        play_write(game);
    settle(game);
}

static void compare_everything(struct game *game)
{
    struct walk walk = {0};

    require(spaces_population(&game->spaces) == game->model.count);
    for (struct entry *entry; (entry = spaces_walk(&game->spaces, &walk, UINT64_MAX));) {
        const struct fact *fact = model_find(&game->model, entry->id);
        require(fact && fact->state == entry->state);
        require(fact->attempts == entry_standing(entry).attempts);
    }
}

static void play(struct game *game, int steps)
{
    static void (*const moves[])(struct game *) = {
        play_write, play_write, play_write, play_write, play_fetch, play_fetch,         play_fetch,
        play_count, play_wait,  play_wait,  play_lease, play_time,  play_half_a_search,
    };
    for (; steps > 0; steps--, game->step++) {
        if (game->failing && below(game, 4) == 0)
            game->memory.fail_in = 1 + (size_t)below(game, 12);
        if (game->cramped && below(game, 20) == 0)
            game->spaces.roomy_memory = below(game, 3) ? 0 : SIZE_MAX;
        (below(game, 200) ? moves[below(game, COUNT_OF(moves))] : play_rollback)(game);
        settle(game);
        if (game->hurried && below(game, 100) == 0)
            play_rush(game);
        if (steps % 20 == 1)
            compare_everything(game);
    }
}

static void play_seeds(uint64_t first, uint64_t count, bool failing)
{
    uint64_t yields = 0, contests = 0, parked = 0, refusals = 0, cuts = 0, deferrals = 0;

    for (uint64_t seed = first; seed < first + count; seed++) {
        struct game *game = calloc(1, sizeof *game);
        require(game);
        game->random = seed;
        game->failing = failing;
        game->most = seed % 2 ? MODEL_MOST : 16;
        spaces_init(&game->spaces, &game->memory, seed);
        game->cramped = seed % 4 < 2;
        game->hurried = seed % 8 < 2;
        game->spaces.least_view = 1;
        game->spaces.hooks.on_event = on_event;
        game->spaces.now.wall_ms = 1000000;
        game->transaction = (struct transaction){&game->spaces, .entries.memory = &game->memory};
        list_init(&game->ties);

        play(game, 2500);

        for (struct sitter *s = game->sitters; s < game->sitters + WAITERS; s++)
            if (s->waiting)
                leave(s);
        spaces_free(&game->spaces);
        buffer_free(&game->transaction.entries);
        buffer_free(&game->msgpack);
        assert_int_equal(game->memory.used, 0);
        assert_int_equal(game->spaces.content_bytes, 0);
        yields += game->yields, contests += game->contests;
        parked += game->parked, refusals += game->refusals, cuts += game->cuts;
        deferrals += game->deferrals;
        free(game);
    }
    assert_true(yields > count);
    assert_true(contests > count);
    assert_true(parked > count);
    assert_true(cuts > count / 4);
    assert_true(deferrals > count / 4);
    assert_true(failing == (refusals > 0));
}

static uint64_t seeds(void)
{
    const char *asked = getenv("MUSTER_SEEDS");
    return asked ? strtoull(asked, NULL, 10) : 40;
}

TEST(the_space_agrees_with_the_model)
{
    play_seeds(1, seeds(), false);
}

TEST(a_failed_allocation_changes_nothing)
{
    play_seeds(1000001, seeds(), true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_space_agrees_with_the_model),
        cmocka_unit_test(a_failed_allocation_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
