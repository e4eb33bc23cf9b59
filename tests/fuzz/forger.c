#include "tests/fuzz/forger.h"

#include <signal.h>

enum {
    KINDS = 251,
    SEEDS_OF_A_KIND = 3,
};

static struct {
    struct reader cues;
    uint64_t sent;
    struct sigaction on_abort;
    bool sowing;
    int seen[KINDS];
} forger;

void forger_try(void (*scene)(void), struct slice input)
{
    forger.cues = script_open(input);
    forger.sent = 0;
    sigaction(SIGABRT, NULL, &forger.on_abort);
    if (forger.sowing || forger.cues.left > 0)
        scene();
}

void forger_sow(void (*scene)(void))
{
    forger.sowing = true;
    forger_try(scene, slice_of(""));
}

void forger_reclaim_aborts(void)
{
    sigaction(SIGABRT, &forger.on_abort, NULL);
}

static void sow_message(struct slice message)
{
    struct buffer seed = {0};

    pack_array(&seed, 1);
    pack_array(&seed, 3);
    pack_uint(&seed, forger.sent);
    pack_bool(&seed, true);
    pack_raw(&seed, message);
    sow(buffer_slice(&seed));
    buffer_free(&seed);
}

bool forger_pass(struct slice message, uint64_t kind, void (*send)(struct slice forgery, void *arg),
                 void *arg)
{
    bool replaced = false;

    forger.sent++;
    if (forger.sowing && forger.seen[kind % KINDS]++ < SEEDS_OF_A_KIND)
        sow_message(message);
    for (struct reader cues = forger.cues; cues.left > 0;) {
        struct reader items = read_array(&cues);
        struct cue forgery;
        if (read_uint(&items) != forger.sent)
            continue;
        replaced |= read_bool(&items);
        while (script_next(&items, &forgery))
            send(forgery.value.type == MUSTER_BYTES ? value_bytes(&forgery.value) : forgery.msgpack,
                 arg);
    }
    return !replaced;
}
