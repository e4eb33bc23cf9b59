/* Which of a client's addresses to try next, and what came of each. */
#ifndef IO_ROTA_H
#define IO_ROTA_H

#include "base/common.h"
#include "base/error.h"

/* Of an attempt or a connection, from the least telling to the most. */
enum outcome {
    OUTCOME_NONE,
    OUTCOME_DROPPED, /* a connection that was up */
    OUTCOME_ABSENT,
    OUTCOME_SILENT,
    OUTCOME_REFUSED, /* for a reason that waiting is unlikely to mend */
    OUTCOME_UNABLE,  /* the node is there, but cannot serve yet */
};

struct rota_entry {
    const char *name;
    enum outcome outcome;
    struct error cause;
    int64_t shunned_ms; /* until when */
};

struct rota {
    size_t count, next;
    struct rota_entry entries[];
};

/* To be freed with free. NULL if memory ran out. */
struct rota *rota_new(size_t count);

/* Forgets the outcomes, but not which addresses were silent. */
void rota_reset(struct rota *rota);

/* Records what came of the address that was next, and chooses another if that is wise. */
void rota_note(struct rota *rota, const char *name, enum outcome outcome, const struct error *cause,
               int64_t now_ms);

/* How many addresses last had this outcome. */
size_t rota_count(const struct rota *rota, enum outcome outcome);

/* The address that best explains why there is no connection. */
const struct rota_entry *rota_most_telling(const struct rota *rota);

#endif
