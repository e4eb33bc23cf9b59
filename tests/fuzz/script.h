/*
 * A script is an input that is one msgpack array, whose items are its cues. Changing bytes blindly
 * would nearly always spoil the msgpack, so a fuzzer that reads scripts also gets a mutator that
 * changes values.
 */
#ifndef TESTS_FUZZ_SCRIPT_H
#define TESTS_FUZZ_SCRIPT_H

#include "base/pack.h"
#include "base/reader.h"
#include "tests/fuzz/fuzz.h"

/* Bad, and with no cues, if the input is not a script. */
struct reader script_open(struct slice input);

struct cue {
    muster_value value;
    struct slice msgpack;
};

/* False at the end. */
bool script_next(struct reader *cues, struct cue *cue);

/* Appends a cue as a client's or a node's frame. Bytes stand for themselves. */
void script_pack_frame(struct buffer *out, struct cue cue);

/* The same for a record, with its length before it. */
void script_pack_record(struct buffer *out, struct cue cue);

#endif
