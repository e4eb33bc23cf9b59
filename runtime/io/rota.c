#include "runtime/io/rota.h"

#include <stdlib.h>

enum {
    SHUN_MS = 4000 /* longer than a cluster takes to replace a silent leader */
};

struct rota *rota_new(size_t count)
{
    struct rota *rota = calloc(1, sizeof *rota + count * sizeof(struct rota_entry));

    if (rota)
        rota->count = count;
    return rota;
}

void rota_reset(struct rota *rota)
{
    for (size_t i = 0; i < rota->count; i++)
        rota->entries[i].outcome = OUTCOME_NONE;
}

/* The next in turn that is not shunned, or else the one that has been for longest. */
static size_t choose(const struct rota *rota, int64_t now_ms)
{
    size_t best = rota->next;

    for (size_t step = 1; step <= rota->count; step++) {
        size_t i = (rota->next + step) % rota->count;
        if (rota->entries[i].shunned_ms <= now_ms)
            return i;
        if (rota->entries[i].shunned_ms < rota->entries[best].shunned_ms)
            best = i;
    }
    return best;
}

void rota_note(struct rota *rota, const char *name, enum outcome outcome, const struct error *cause,
               int64_t now_ms)
{
    rota->entries[rota->next] = (struct rota_entry){
        name, outcome, *cause, outcome == OUTCOME_SILENT ? now_ms + SHUN_MS : 0};
    /* A follower drops its clients when the leader changes, and is as good a way in as before. */
    if (outcome != OUTCOME_DROPPED)
        rota->next = choose(rota, now_ms);
}

size_t rota_count(const struct rota *rota, enum outcome outcome)
{
    size_t count = 0;

    for (size_t i = 0; i < rota->count; i++)
        count += rota->entries[i].outcome == outcome;
    return count;
}

const struct rota_entry *rota_most_telling(const struct rota *rota)
{
    const struct rota_entry *best = rota->entries;

    for (size_t i = 1; i < rota->count; i++)
        if (rota->entries[i].outcome > best->outcome)
            best = &rota->entries[i];
    return best;
}
