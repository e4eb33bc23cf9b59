/* Conversations with a node core, frame by frame, spelt as in json.h. */
#ifndef TESTS_NODE_TALK_H
#define TESTS_NODE_TALK_H

#include "runtime/node/wire.h"
#include "tests/node/rig.h"
#include "tests/support/json.h"
#include "tests/support/test.h"

struct caller {
    struct connection *connection;
    uint64_t id;
};

extern struct rig rig;

/* Fixtures. The node is not started until the first caller dials. */
int talk_in_memory(void **state);
int talk_on_disk(void **state);
int talk_end(void **state);

#define IN_MEMORY(name) cmocka_unit_test_setup_teardown(name, talk_in_memory, talk_end)
#define ON_DISK(name) cmocka_unit_test_setup_teardown(name, talk_on_disk, talk_end)

/* A connection that has said nothing. */
struct caller *dial(void);

/* One that has been greeted and has said hello, as the client `id` or as a new one. */
struct caller *enter(uint64_t id);

void hang_up(struct caller *caller);

/* Cuts the power, and starts the node again. */
void restart(void);

/* Sends a frame. The node runs it, but takes no turn. */
void say_packed(struct caller *caller, const struct buffer *msgpack);

#define say(caller, ...)                                                                           \
    do {                                                                                           \
        struct buffer said = {0};                                                                  \
        json_pack_text(&said, __VA_ARGS__);                                                        \
        say_packed(caller, &said);                                                                 \
        buffer_free(&said);                                                                        \
    } while (0)

/* Lets the node settle, and returns its next frame; or "" if there is none. */
const char *listen_to(struct caller *caller);

/* The next frame must match a pattern in which * is any text. */
#define hear(caller, pattern) check_frame(listen_to(caller), pattern, __LINE__)
void check_frame(const char *frame, const char *pattern, int line);

/* The token of the one tuple in the next frame. */
uint64_t hear_token(struct caller *caller);

/* Sends a request whose arguments are `before`, [token], and nothing more. */
void say_token(struct caller *caller, enum wire_op op, int number, const char *before,
               uint64_t token);

/* Writes ["blob", n, BYTES] as request `number`. */
void say_blob(struct caller *caller, int number, int n, size_t size);

#endif
