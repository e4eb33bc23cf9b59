#include "groups/post.h"

#include "base/equal.h"

enum {
    PART_BYTES = FRAME_BYTES - 32,
    MOST_PARTS = 64,
};

void post_init(struct post *post, const struct group_options *options)
{
    post->options = options;
    post->draft.memory = post->datagram.memory = post->encore.memory = options->memory;
    for (size_t i = 0; i < POST_PUZZLES; i++)
        post->puzzles[i] =
            (struct puzzle){.bytes.memory = options->memory, .touched_ms = INT64_MIN};
}

void post_free(struct post *post)
{
    buffer_free(&post->draft);
    buffer_free(&post->datagram);
    buffer_free(&post->encore);
    for (size_t i = 0; i < POST_PUZZLES; i++)
        buffer_free(&post->puzzles[i].bytes);
}

static void begin_datagram(struct post *post)
{
    static const char array16[3] = {'\xdc'};
    struct buffer *datagram = &post->datagram;

    buffer_append(datagram, array16, sizeof array16);
    pack_uint(datagram, FRAME_VERSION);
    pack_uint(datagram, post->founding);
    pack_uint(datagram, post->view);
    pack_uint(datagram, post->sender);
}

static void emit_datagram(struct post *post)
{
    struct buffer *datagram = &post->datagram;

    if (post->frames > 0 && post->to_count > 0 && !datagram->failed) {
        datagram->data[1] = (char)((4 + post->frames) >> 8);
        datagram->data[2] = (char)((4 + post->frames) & 0xff);
        post->options->emit(post->options->arg, post->to, post->to_count, buffer_slice(datagram));
    }
    buffer_truncate(datagram, 0);
    post->frames = 0;
}

void post_flush(struct post *post)
{
    emit_datagram(post);
    if (post->encore_frames > 0 && !post->encore.failed) {
        begin_datagram(post);
        pack_raw(&post->datagram, buffer_slice(&post->encore));
        post->frames = post->encore_frames;
        emit_datagram(post);
    }
    buffer_truncate(&post->encore, 0);
    post->encore_frames = 0;
}

void post_sign(struct post *post, uint64_t founding, uint64_t view, uint64_t sender)
{
    if (founding != post->founding || view != post->view || sender != post->sender)
        post_flush(post);
    post->founding = founding;
    post->view = view;
    post->sender = sender;
}

void post_address(struct post *post, const struct place *to, size_t count)
{
    if (count == post->to_count && memcmp(to, post->to, count * sizeof *to) == 0)
        return;
    post_flush(post);
    memcpy(post->to, to, count * sizeof *to);
    post->to_count = count;
}

/* The datagram, with room for a frame of `size` that the caller appends. */
static struct buffer *next_frame(struct post *post, size_t size)
{
    if (post->datagram.size + size > GROUP_DATAGRAM_BYTES)
        post_flush(post);
    if (post->frames++ == 0)
        begin_datagram(post);
    return &post->datagram;
}

/* Parts are named by the frame's hash, so that those of several resends add up to one frame. */
static void send_parts(struct post *post, struct slice frame)
{
    uint64_t hash = hash_bytes(frame, post->sender);

    for (size_t at = 0; at < frame.size; at += PART_BYTES) {
        struct buffer *out = next_frame(post, FRAME_BYTES);
        pack_array(out, 5);
        pack_uint(out, FRAME_PART);
        pack_uint(out, hash);
        pack_uint(out, frame.size);
        pack_uint(out, at / PART_BYTES);
        pack_bytes(out, (struct slice){frame.data + at, MIN(frame.size - at, PART_BYTES)});
    }
}

void post_send(struct post *post, struct slice frame)
{
    if (frame.size > FRAME_BYTES)
        send_parts(post, frame);
    else
        pack_raw(next_frame(post, frame.size), frame);
}

void post_send_twice(struct post *post, struct slice frame)
{
    post_send(post, frame);
    if (frame.size <= FRAME_BYTES && !post->datagram.failed) {
        pack_raw(&post->encore, frame);
        post->encore_frames++;
    }
}

struct buffer *post_draft(struct post *post, enum frame_kind kind, size_t items)
{
    buffer_truncate(&post->draft, 0);
    pack_array(&post->draft, 1 + items);
    pack_uint(&post->draft, kind);
    return &post->draft;
}

void post_send_draft(struct post *post)
{
    if (!post->draft.failed)
        post_send(post, buffer_slice(&post->draft));
}

void post_send_draft_twice(struct post *post)
{
    if (!post->draft.failed)
        post_send_twice(post, buffer_slice(&post->draft));
}

/* NULL if memory ran out. */
static struct puzzle *find_puzzle(struct post *post, uint64_t hash, size_t size)
{
    struct puzzle *oldest = post->puzzles;

    for (struct puzzle *puzzle = post->puzzles; puzzle < post->puzzles + POST_PUZZLES; puzzle++) {
        if (puzzle->missing && puzzle->hash == hash && puzzle->size == size)
            return puzzle;
        if (puzzle->touched_ms < oldest->touched_ms)
            oldest = puzzle;
    }
    buffer_free(&oldest->bytes);
    oldest->hash = hash;
    oldest->size = size;
    oldest->missing =
        buffer_reserve(&oldest->bytes, size) ? crew_first((size - 1) / PART_BYTES + 1) : 0;
    return oldest->missing ? oldest : NULL;
}

bool post_receive_part(struct post *post, struct reader *items, int64_t now_ms,
                       struct buffer *frame)
{
    uint64_t hash = read_uint(items), size = read_uint(items), index = read_uint(items);
    struct slice bytes = read_bytes(items);

    if (items->bad || size > (size_t)MOST_PARTS * PART_BYTES || index >= MOST_PARTS ||
        index * PART_BYTES >= size || bytes.size != MIN(size - index * PART_BYTES, PART_BYTES))
        return false;
    struct puzzle *puzzle = find_puzzle(post, hash, size);
    if (!puzzle)
        return false;
    slice_copy(puzzle->bytes.data + index * PART_BYTES, bytes);
    puzzle->touched_ms = now_ms;
    if ((puzzle->missing &= ~crew_of(index)))
        return false;
    *frame = puzzle->bytes;
    frame->size = size;
    *puzzle = (struct puzzle){.bytes.memory = frame->memory, .touched_ms = INT64_MIN};
    return true;
}
