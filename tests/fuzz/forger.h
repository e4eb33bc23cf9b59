/*
 * A scene is a fixed run of simulated peers, and its script says what is forged in it. A cue is
 * [n, instead, message], which has the message arrive before the nth that the scene sends, or in
 * its place, as if from the same sender. If the message is bytes, they are sent as they are.
 *
 * The seeds are the scene's own messages, so they have the ids and numbers of their moment.
 */
#ifndef TESTS_FUZZ_FORGER_H
#define TESTS_FUZZ_FORGER_H

#include "tests/fuzz/script.h"

/* These are for fuzz_try and fuzz_sow. */
void forger_try(void (*scene)(void), struct slice input);
void forger_sow(void (*scene)(void));

/* The simulators take over SIGABRT, which is how libFuzzer learns of a failed assertion. */
void forger_reclaim_aborts(void);

/*
 * Is told of each message that the scene sends, and passes any forgeries to `send`. False if the
 * message itself is to be left out. A few of each `kind` become seeds.
 */
bool forger_pass(struct slice message, uint64_t kind, void (*send)(struct slice forgery, void *arg),
                 void *arg);

#endif
