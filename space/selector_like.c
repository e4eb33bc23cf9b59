/*
 * The % signs cut a pattern into pieces, each of a fixed number of characters. The first must match
 * at the text's start and the last at its end. Each of the others takes its leftmost place, which
 * leaves the most room for the rest, so no choice is ever undone and the text is read once.
 *
 * A plain piece is found by memmem. One with _ is found by shift-and: bit i of the state says that
 * the piece's first i + 1 bytes match the text up to here, so 64 tries advance in each step.
 */
#include "space/selector_like.h"

#define ANY_RUN '\xff'
#define ANY_ONE '\xfe'

/* Shift-and's scratch is rows with a bit for each byte of the piece. Row c says where it has c. */
enum {
    STATE_ROW = 256,
    ROWS,
};

static bool starts_with(const char *at, const char *end, struct slice start)
{
    return start.size > 0 && (size_t)(end - at) >= start.size &&
           memcmp(at, start.data, start.size) == 0;
}

bool like_compile(char *pattern, size_t *size, struct slice escape)
{
    const char *at = pattern, *end = pattern + *size;
    char *to = pattern;

    while (at < end) {
        if (starts_with(at, end, escape)) {
            at += escape.size;
            if (at == end || !(*at == '%' || *at == '_' || starts_with(at, end, escape)))
                return false;
            *to++ = *at++;
        } else {
            char c = *at++;
            *to++ = (char)(c == '%' ? ANY_RUN : c == '_' ? ANY_ONE : c);
        }
    }
    *size = (size_t)(to - pattern);
    return true;
}

struct slice like_prefix(struct slice pattern)
{
    size_t size = 0;
    while (size < pattern.size && pattern.data[size] != ANY_RUN && pattern.data[size] != ANY_ONE)
        size++;
    return (struct slice){pattern.data, size};
}

/* Moves the first piece out of a pattern. False if it is the last. */
static bool next_piece(struct slice *pattern, struct slice *piece)
{
    const char *run = memchr(pattern->data, ANY_RUN, pattern->size);

    *piece = (struct slice){pattern->data, run ? (size_t)(run - pattern->data) : pattern->size};
    if (run)
        *pattern = (struct slice){run + 1, pattern->size - piece->size - 1};
    return run != NULL;
}

static bool is_wild(struct slice piece)
{
    return memchr(piece.data, ANY_ONE, piece.size) != NULL;
}

static size_t row_words(size_t piece_bytes)
{
    return (piece_bytes + 63) / 64;
}

size_t like_stretch_bytes(struct slice pattern)
{
    struct slice piece;
    size_t longest = 0;

    if (next_piece(&pattern, &piece))
        while (next_piece(&pattern, &piece))
            if (is_wild(piece))
                longest = MAX(longest, piece.size);
    return longest;
}

size_t like_scratch_bytes(size_t stretch_bytes)
{
    return ROWS * row_words(stretch_bytes) * sizeof(uint64_t);
}

static const char *finish_character(const char *at, const char *end)
{
    while (at < end && like_continues(*at))
        at++;
    return at;
}

/* This and the searches below return the end of the match, or NULL. */
static const char *match_here(struct slice piece, const char *at, const char *end)
{
    for (size_t i = 0; i < piece.size; i++) {
        if (at == end || (piece.data[i] != ANY_ONE && piece.data[i] != *at))
            return NULL;
        at = piece.data[i] == ANY_ONE ? finish_character(at + 1, end) : at + 1;
    }
    return at;
}

/* A _ takes a character's first byte, and then stays where it is during the later ones. */
static size_t shift_and(uint64_t *rows, size_t words, size_t live_words, char byte)
{
    const uint64_t *same = rows + (uint8_t)byte * words, *any = rows + (uint8_t)ANY_ONE * words;
    uint64_t *state = rows + STATE_ROW * words, carry = 1;
    size_t reach = MIN(live_words + 1, words);

    live_words = 0;
    for (size_t i = 0; i < reach; i++) {
        uint64_t moved = state[i] << 1 | carry;
        carry = state[i] >> 63;
        state[i] = (moved & same[i]) | ((like_continues(byte) ? state[i] : moved) & any[i]);
        if (state[i])
            live_words = i + 1;
    }
    return live_words;
}

static const char *search_wild(struct slice piece, const char *at, const char *end, uint64_t *rows)
{
    size_t words = row_words(piece.size), live_words = 0;
    const uint64_t *last_word = rows + ROWS * words - 1;

    memset(rows, 0, ROWS * words * sizeof *rows);
    for (size_t i = 0; i < piece.size; i++)
        rows[(uint8_t)piece.data[i] * words + i / 64] |= UINT64_C(1) << i % 64;
    while (at < end) {
        live_words = shift_and(rows, words, live_words, *at++);
        if (*last_word >> (piece.size - 1) % 64 & 1)
            return finish_character(at, end);
    }
    return NULL;
}

static const char *search(struct slice piece, const char *at, const char *end, uint64_t *scratch)
{
    if (piece.size > (size_t)(end - at))
        return NULL;
    if (is_wild(piece))
        return search_wild(piece, at, end, scratch);
    at = memmem(at, (size_t)(end - at), piece.data, piece.size);
    return at ? at + piece.size : NULL;
}

static bool ends_with(struct slice piece, const char *start, const char *at)
{
    for (size_t i = piece.size; i-- > 0;) {
        if (at == start)
            return false;
        at--;
        if (piece.data[i] == ANY_ONE)
            while (like_continues(*at))
                at--;
        else if (piece.data[i] != *at)
            return false;
    }
    return true;
}

bool like_matches(struct slice pattern, struct slice text, uint64_t *scratch)
{
    const char *end = text.data + text.size;
    struct slice piece;
    bool has_run = next_piece(&pattern, &piece);
    const char *at = match_here(piece, text.data, end);

    if (!has_run)
        return at == end;
    while (at && next_piece(&pattern, &piece))
        at = search(piece, at, end, scratch);
    return at && ends_with(piece, at, end);
}
