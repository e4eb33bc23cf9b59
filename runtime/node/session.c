#include "runtime/node/session.h"

#include <assert.h>

void sessions_init(struct sessions *all, struct memory *memory)
{
    *all = (struct sessions){.by_id.memory = memory};
    list_init(&all->absent);
}

void sessions_free(struct sessions *all)
{
    for (struct session *session; (session = sorted_seek(&all->by_id, 0));)
        session_free(all, session);
}

struct session *session_new(struct sessions *all, uint64_t id)
{
    struct memory *memory = all->by_id.memory;
    struct session *session = memory_alloc(memory, sizeof *session);

    if (!session || !sorted_add(&all->by_id, id, session)) {
        memory_free(memory, session);
        return NULL;
    }
    *session = (struct session){.id = id, .answers.memory = memory};
    list_init(&session->leases);
    session_detach(all, session, 0);
    return session;
}

void session_free(struct sessions *all, struct session *session)
{
    assert(!session->connection);
    session_forget(all, session, 0, UINT64_MAX);
    list_remove(&session->leases); /* they outlive it, linked only to each other */
    list_remove(&session->absent);
    all->absent_count--;
    sorted_remove(&all->by_id, session->id);
    memory_free(all->by_id.memory, session);
}

void session_attach(struct sessions *all, struct session *session, struct connection *connection)
{
    assert(!session->connection);
    session->connection = connection;
    list_remove(&session->absent);
    all->absent_count--;
}

void session_detach(struct sessions *all, struct session *session, int64_t now_ms)
{
    session->connection = NULL;
    session->absent_since_ms = now_ms;
    list_append(&all->absent, &session->absent);
    all->absent_count++;
}

int64_t sessions_next_ms(const struct sessions *all, int64_t since_ms)
{
    if (all->absent_count == 0)
        return NEVER;
    if (all->absent_count > SESSIONS_KEPT)
        return 0;
    return MAX(sessions_oldest(all)->absent_since_ms, since_ms) + SESSION_KEPT_MS;
}

struct answer *answer_new(struct sessions *all, struct session *session, uint64_t number,
                          size_t room, bool transient)
{
    struct memory *memory = all->by_id.memory;
    struct answer *answer =
        memory_alloc(memory, sizeof *answer + room * sizeof(struct answer_item));

    if (!answer || !sorted_add(&session->answers, number, answer)) {
        memory_free(memory, answer);
        return NULL;
    }
    *answer = (struct answer){.number = number, .transient = transient};
    all->transient_count += transient;
    session->highest = MAX(session->highest, number);
    all->answer_count++;
    return answer;
}

void answer_add(struct answer *answer, struct answer_item item)
{
    entry_retain(item.entry);
    answer->items[answer->count++] = item;
}

static void answer_free(void *item, void *sessions)
{
    struct answer *answer = item;
    struct sessions *all = sessions;

    for (size_t i = 0; i < answer->count; i++)
        entry_release(answer->items[i].entry);
    all->answer_count--;
    all->transient_count -= answer->transient;
    memory_free(all->by_id.memory, answer);
}

bool session_forget(struct sessions *all, struct session *session, uint64_t first, uint64_t last)
{
    size_t logged = all->answer_count - all->transient_count;

    sorted_remove_range(&session->answers, first, last, answer_free, all);
    return all->answer_count - all->transient_count < logged;
}

static void drop_transient_answers(struct sessions *all, struct session *session)
{
    uint64_t number = 0;

    for (struct answer *answer;
         all->transient_count > 0 && (answer = sorted_seek(&session->answers, number + 1));) {
        number = answer->number;
        if (answer->transient)
            session_forget(all, session, number, number);
    }
}

void sessions_drop_unlogged(struct sessions *all)
{
    LIST_EACH (link, &all->absent) {
        struct session *session = CONTAINER_OF(link, struct session, absent);
        if (session->logged)
            drop_transient_answers(all, session);
        else
            session_free(all, session);
    }
}
