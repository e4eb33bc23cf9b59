/*
 * A script for the clients of a node core. Its cues are:
 *
 *     0 to 2              the client that speaks next, which connects if need be
 *     a larger number     so many milliseconds pass
 *     nil                 the client hangs up
 *     true, false         the node takes no turns, and nobody reads; or all that goes on again
 *     bytes               are sent as they are
 *     anything else       is a frame
 *
 * Nobody can guess an id or a token, so in a frame -100, -101 and so on stand for the large numbers
 * that the node has sent, from the latest back.
 */
#ifndef TESTS_FUZZ_CONVERSATION_H
#define TESTS_FUZZ_CONVERSATION_H

#include "tests/fuzz/script.h"
#include "tests/node/rig.h"

/* Between them they use every operation. NULL follows the last. */
extern const char *const conversations[];

/* Its disk's files are small. It is not started. */
void conversation_init_rig(struct rig *rig);

/* All have hung up afterwards, and the node has settled. Other input is sent as it is. */
void converse(struct rig *rig, struct slice input);
void converse_json(struct rig *rig, const char *script);

/* Restarts the node after a power cut, and checks that it has all that it had. */
void conversation_check_recovery(struct rig *rig);

struct records {
    struct buffer msgpack;
    size_t count;
};

/* What a conversation leaves in the log. */
struct records conversation_records(const char *script);

void sow_conversation_words(void);

#endif
