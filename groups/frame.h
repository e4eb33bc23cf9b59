/*
 * What members say to each other. docs/internals/group-protocol.md lists each frame's items.
 *
 * A datagram is [version, founding, view, sender, frame...], and a frame is an array that starts
 * with its kind. Small frames share a datagram, and one that is too large travels in parts.
 */
#ifndef GROUPS_FRAME_H
#define GROUPS_FRAME_H

#include "base/reader.h"
#include "groups/group.h"

#define FRAME_VERSION 1
#define FRAME_HEADER_BYTES 31 /* of a datagram, at most */
#define FRAME_BYTES (GROUP_DATAGRAM_BYTES - FRAME_HEADER_BYTES)

enum frame_kind {
    FRAME_DATA,    /* a numbered packet of a stream */
    FRAME_STATUS,  /* a heartbeat, an acknowledgement and any accusations */
    FRAME_ASK,     /* for missing packets */
    FRAME_LANE,    /* the status of a stream between two members */
    FRAME_PART,    /* of a larger frame */
    FRAME_PREPARE, /* the four steps of Paxos */
    FRAME_PROMISE,
    FRAME_ACCEPT,
    FRAME_ACCEPTED,
    FRAME_ROLL, /* a decided view: the answer to whoever is outside it or behind it */
    FRAME_SEEK,
    FRAME_SHOUT,
    FRAME_VERDICT, /* for a joiner or a shouter: a status and its cause */
    FRAME_RECEIPT, /* follows the packets that answer an ask */
    FRAME_KINDS,
};

/* In a status or a promise. */
enum member_flag {
    MEMBER_FROZEN = 1, /* its vector acknowledges nothing, and it needs a new view */
    MEMBER_FULL = 2,   /* senders must wait */
    MEMBER_LEAVING = 4,
    MEMBER_STATELESS = 8, /* it still waits for its state */
    MEMBER_ASKING = 16,   /* it wants a status in return */
};

/* A frame that has arrived. */
struct frame {
    const struct place *from;
    uint64_t founding, view, sender;
    struct slice msgpack;
    struct reader items; /* after its kind */
};

/* A set of a view's members, by their places in it. */
typedef uint64_t crew;

static inline crew crew_of(size_t member)
{
    return UINT64_C(1) << member % MUSTER_MAX_MEMBERS;
}

static inline crew crew_first(size_t count)
{
    return count >= MUSTER_MAX_MEMBERS ? UINT64_MAX : crew_of(count) - 1;
}

static inline bool crew_has(crew set, size_t member)
{
    return member < MUSTER_MAX_MEMBERS && set & crew_of(member);
}

static inline size_t crew_size(crew set)
{
    return (size_t)__builtin_popcountll(set);
}

static inline struct slice place_bytes(const struct place *place)
{
    return (struct slice){(const char *)place, sizeof *place};
}

static inline struct place read_place(struct reader *reader)
{
    struct slice bytes = read_bytes(reader);
    struct place place = {0};

    if (bytes.size == sizeof place)
        memcpy(&place, bytes.data, sizeof place);
    else
        reader->bad = true;
    return place;
}

static inline struct slice read_name(struct reader *reader)
{
    struct slice name = read_str(reader);

    reader->bad |= name.size == 0 || name.size > MUSTER_MAX_MEMBER_NAME_BYTES ||
                   memchr(name.data, '\0', name.size);
    return name;
}

#endif
