/* STOMP's frames, from bytes and to bytes. There is no I/O here. */
#ifndef GATEWAY_STOMP_FRAME_H
#define GATEWAY_STOMP_FRAME_H

#include "runtime/program/text.h"

enum {
    FRAME_MAX_HEADERS = 1000,
    FRAME_MAX_HEAD = 256 << 10, /* the command and the headers */
    FRAME_MAX_BODY = MUSTER_MAX_TUPLE_BYTES,
    FRAME_MAX_GREETING = 16 << 10, /* the head, and the body, until a version is agreed */
};

enum stomp_version {
    STOMP_UNAGREED,
    STOMP_1_0,
    STOMP_1_1,
    STOMP_1_2,
};

/* What a client may send. */
enum frame_command {
    FRAME_CONNECT,
    FRAME_STOMP,
    FRAME_SEND,
    FRAME_SUBSCRIBE,
    FRAME_UNSUBSCRIBE,
    FRAME_ACK,
    FRAME_NACK,
    FRAME_BEGIN,
    FRAME_COMMIT,
    FRAME_ABORT,
    FRAME_DISCONNECT,
};

struct stomp_frame {
    enum frame_command command;
    /* Each name and then its value, decoded, as UTF-8 with a NUL after it. No name is repeated. */
    struct text headers;
    struct slice body; /* lasts until the reader is next used */
};

/* A header's value, or NULL. */
const char *frame_header(const struct stomp_frame *frame, const char *name);

/* Moves on to the next header, or to the first if `*name` is NULL. False at the end. */
bool frame_next_header(const struct stomp_frame *frame, const char **name, const char **value);

/* Reads plain digits, up to INT64_MAX. */
bool frame_number(struct slice text, int64_t *number);

/* All zeros is a new one. Only `version` is for its owner to set, between frames. */
struct frame_reader {
    enum stomp_version version;
    struct stomp_frame frame;
    const char *fault;

    struct text input;
    size_t at;       /* where the unread input starts */
    size_t searched; /* how much of that has no delimiter */
    enum {
        READING_COMMAND,
        READING_HEADERS,
        READING_BODY
    } part;
    size_t head_size, header_count;
    int64_t length; /* of the body, or -1 if a NUL ends it */
    bool crlf;
};

enum frame_outcome {
    FRAME_WHOLE,   /* it is in `frame`, and is read again until it is passed */
    FRAME_PARTIAL, /* more input is needed */
    FRAME_BAD,     /* for good, as `fault` says; `frame` has the headers that could be read */
};

/* The bytes may be cut anywhere. */
void frame_feed(struct frame_reader *reader, struct slice bytes);
enum frame_outcome frame_read(struct frame_reader *reader);
void frame_pass(struct frame_reader *reader);

static inline size_t frame_reader_bytes(const struct frame_reader *reader)
{
    return reader->input.size + reader->frame.headers.size;
}

/* Leaves it empty, with its version. */
void frame_reader_free(struct frame_reader *reader);

/*
 * Appends a header's line, to follow the command's. No text can end the line or the frame: a NUL
 * becomes U+FFFD, and 1.0, which has no escapes, gets those of 1.1 where it must.
 */
void frame_put_header(struct text *out, enum stomp_version version, struct slice name,
                      struct slice value);

/* Appends the rest of a frame. A body whose data is NULL gets no content-length. */
void frame_put_body(struct text *out, struct slice body);

#endif
