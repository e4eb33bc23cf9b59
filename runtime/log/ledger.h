/*
 * What a replica writes to its log beside the machine's records. Each is a msgpack map of one pair,
 * and docs/internals/storage.md lists their items.
 */
#ifndef LOG_LEDGER_H
#define LOG_LEDGER_H

#include "base/buffer.h"
#include "runtime/log/replica.h"

enum ledger_kind {
    LEDGER_CHARTER, /* replicated: starts an epoch, or gives a seat to a newcomer */
    LEDGER_MARK,    /* local: this disk's oath, and where the replicated log stands */
    LEDGER_NONE,
};

/* Majorities are of seats. A seat is one disk's: a disk that has forgotten gets a new one. */
struct chair {
    uint64_t id;        /* 0 if it is empty */
    struct place place; /* where it was last seen */
};

struct charter {
    uint64_t epoch;
    size_t count;
    struct chair seats[REPLICA_MAX_NODES];
};

/* What a node must not forget. */
struct oath {
    uint64_t cluster;  /* 0 until it belongs to one */
    uint64_t promised; /* it follows no leader of a lower epoch */
    uint64_t backs;    /* the nonce of the one that it promised that epoch to */
    uint64_t seat;     /* 0 if it has never had one */
    uint64_t lineage;  /* a hash of the data that it had before any cluster, or 0 */
    bool wary;
};

struct ledger {
    struct oath oath;
    struct charter charter; /* the latest in the log */
    uint64_t position;      /* how many replicated records there have been */
};

/* The place of the seat with this id, or -1. */
int charter_find(const struct charter *charter, uint64_t id);

enum ledger_kind ledger_kind_of(struct slice record);

void ledger_pack_charter(struct buffer *out, const struct charter *charter);
void ledger_pack_mark(struct buffer *out, const struct ledger *ledger);

/* False if the record is malformed. */
bool ledger_read_charter(struct slice record, struct charter *charter);
bool ledger_read_mark(struct slice record, struct ledger *ledger);

/* These are also parts of messages. */
enum {
    OATH_ITEMS = 6
};
void oath_pack(struct buffer *out, const struct oath *oath);
struct oath oath_read(struct reader *items);

#endif
