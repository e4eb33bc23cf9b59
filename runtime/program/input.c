#include "runtime/program/input.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    READ_BYTES = 256 * 1024
};

static bool is_readable(void)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0;
}

static int read_more(struct input *input, struct problem *problem)
{
    struct text *bytes = &input->bytes;

    if (input->start > 0) {
        memmove(bytes->data, bytes->data + input->start, bytes->size - input->start);
        text_resize(bytes, bytes->size - input->start);
        input->scanned -= input->start;
        input->start = 0;
    }
    char *end = text_reserve(bytes, READ_BYTES);
    if (!end)
        return problem_no_memory(problem);
    ssize_t size = read(STDIN_FILENO, end, READ_BYTES);
    if (size < 0 && errno != EINTR && errno != EAGAIN)
        return problem_set(problem, "cannot read standard input: %s", strerror(errno));
    text_resize(bytes, bytes->size + (size_t)MAX(size, 0));
    input->closed = size == 0;
    return EXIT_DONE;
}

/* How much of the next line has been read, without its newline. */
static size_t scan_line(struct input *input)
{
    struct slice bytes = text_slice(&input->bytes);
    const char *newline = memchr(bytes.data + input->scanned, '\n', bytes.size - input->scanned);

    input->scanned = newline ? (size_t)(newline - bytes.data) : bytes.size;
    return input->scanned - input->start;
}

/* Cuts out the line that has been scanned. */
static struct slice cut_line(struct input *input)
{
    char *start = input->bytes.data + input->start, *end = input->bytes.data + input->scanned;

    input->start = input->scanned = MIN(input->scanned + 1, input->bytes.size);
    while (end > start && end[-1] == '\r') /* converting CRLF once more leaves two */
        end--;
    *end = '\0';
    return text_unmarked((struct slice){start, (size_t)(end - start)});
}

static int check_line(const struct input *input, struct slice line, struct problem *problem)
{
    const char *fault = text_encoding_fault(line);
    /* A first line is cut after the input has closed only if there was no LF at all. */
    bool only = input->closed && input->line_number == 1;

    if (!fault && only && memchr(line.data, '\r', line.size))
        fault = "the lines end with CR alone; pass them through tr '\\r' '\\n'";
    if (!fault && only && line.data[line.size - 1] == '\0')
        fault = "the lines end with NUL, as from find -print0; pass them through tr '\\0' '\\n'";
    return fault ? problem_set(problem, "%s", fault) : EXIT_DONE;
}

int input_next(struct input *input, struct slice *line, struct problem *problem)
{
    int code = EXIT_DONE;

    while (!code) {
        size_t size = scan_line(input);
        if (size > input->max_line_bytes) {
            code = problem_set(problem, "too long for a tuple or a message, whose limit is %d MiB",
                               MUSTER_MAX_TUPLE_BYTES >> 20);
        } else if (input->scanned < input->bytes.size || (input->closed && size > 0)) {
            *line = cut_line(input);
            input->line_number++;
            if (strspn(line->data, " \t\r") < line->size)
                return check_line(input, *line, problem);
        } else if (input->closed || !is_readable()) {
            input->ended = input->closed;
            *line = (struct slice){0};
            return EXIT_DONE;
        } else {
            code = read_more(input, problem);
        }
    }
    input->line_number++;
    return code;
}

void input_free(struct input *input)
{
    text_free(&input->bytes);
}
