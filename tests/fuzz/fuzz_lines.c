/*
 * Standard input, as --stdin, --lines and `join` read it. The first byte is the longest line, the
 * second seeds the cuts, and the rest goes through a pipe: once whole, and once in pieces. Both
 * must give the same lines, with the same numbers, and end in the same way.
 */
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "runtime/program/input.h"
#include "tests/fuzz/fuzz.h"

/* Notes the lines that have arrived. False after a refusal. */
static bool note_lines(struct input *input, struct text *notes)
{
    struct problem problem;
    struct slice line;
    int code;

    while (!(code = input_next(input, &line, &problem)) && line.size > 0) {
        must(line.data[line.size] == '\0' && !memchr(line.data, '\n', line.size));
        must(line.size <= input->max_line_bytes && text_is_utf8(line));
        text_format(notes, "%" PRIu64 " ", input->line_number);
        text_add(notes, line.data, line.size + 1);
    }
    if (code)
        text_format(notes, "%" PRIu64 " refused: %s", input->line_number, problem.text);
    return !code;
}

/* With no cuts, the pipe has all of the bytes and has closed before the first read. */
static struct text read_all(struct slice bytes, size_t max_line_bytes, uint32_t cuts)
{
    struct input input = {.max_line_bytes = max_line_bytes};
    struct text notes = {0};
    bool going = true;
    int ends[2];

    must(pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
    for (size_t at = 0, size; going && at < bytes.size; at += size) {
        size = cuts ? MIN(1 + (cuts >> 8) % 4, bytes.size - at) : bytes.size;
        cuts *= 69069;
        must(write(ends[1], bytes.data + at, size) == (ssize_t)size);
        going = !cuts || note_lines(&input, &notes);
        must(!input.ended);
    }
    close(ends[1]);
    must(!going || !note_lines(&input, &notes) || input.ended);
    close(ends[0]);
    input_free(&input);
    return notes;
}

void fuzz_try(struct slice input)
{
    if (input.size < 2 || input.size > PIPE_BUF)
        return;
    struct slice bytes = {input.data + 2, input.size - 2};
    struct text whole = read_all(bytes, (uint8_t)input.data[0], 0);
    struct text cut = read_all(bytes, (uint8_t)input.data[0], 2U * (uint8_t)input.data[1] + 1);

    must(slice_equal(text_slice(&whole), text_slice(&cut)));
    text_free(&whole);
    text_free(&cut);
}

void fuzz_sow(void)
{
    sow_text("\x40\x01\xef\xbb\xbftea\r\n\r\n \t\n\xe8\x8c\xb6\r\r\n\xef\xbb\xbf[1,2]\nlast");
    sow_text("\x04\x02one\nfour\r\nsixteen\n1\n");
    sow_text("\x40\x03one\rtwo\r");
    sow_text("\x40\x04one\0two\0");
    sow_text("\x40\x05\xff\xfe"
             "1\0\n\0");
    sow_words("\xef\xbb\xbf \xc3\xa9");
}
