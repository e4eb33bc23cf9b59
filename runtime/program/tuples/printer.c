#include "runtime/program/tuples/printer.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 250,
    PACE = 32, /* a reader that stops after N lines costs at most N / PACE more */
};

void printer_init(struct printer *printer, struct session *session, bool several_lines)
{
    struct stat status;

    *printer = (struct printer){.session = session};
    printer->is_pipe = fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
    printer->paced = printer->is_pipe && several_lines;
}

void printer_load(struct printer *printer, const char *bytes, const size_t *ends, size_t count)
{
    printer->bytes = bytes;
    printer->ends = ends;
    printer->count = count;
    printer->written_bytes = printer->printed = 0;
}

static size_t unread_bytes(void)
{
    int size = 0;
    return ioctl(STDOUT_FILENO, FIONREAD, &size) == 0 ? (size_t)size : 0;
}

/* No event tells of an empty pipe, so this looks, less and less often. EPIPE if the reader left. */
static int await_reader(struct printer *printer)
{
    int64_t deadline_ms = session_now(printer->session) + PATIENCE_MS;
    struct pollfd output = {.fd = STDOUT_FILENO};

    for (long pause_ns = 10000; printer->paced && unread_bytes() > 0;
         pause_ns = MIN(pause_ns * 2, 5000000)) {
        if (ppoll(&output, 1, &(struct timespec){0, pause_ns}, NULL) > 0)
            return unread_bytes() > 0 ? EPIPE : 0;
        session_turn(printer->session);
        printer->paced = session_now(printer->session) < deadline_ms && !printer->session->signal;
    }
    return 0;
}

/* Where one write ends. A pipe takes up to PIPE_BUF bytes whole or not at all: no line is torn. */
static size_t piece_end(const struct printer *printer, size_t last)
{
    size_t next = printer->printed + 1;

    while (next < last &&
           (!printer->is_pipe || printer->ends[next] - printer->written_bytes <= PIPE_BUF))
        next++;
    return printer->ends[next - 1];
}

static void count_printed(struct printer *printer)
{
    while (printer->printed > 0 && printer->ends[printer->printed - 1] > printer->written_bytes)
        printer->printed--;
    for (; printer->printed < printer->count &&
           printer->ends[printer->printed] <= printer->written_bytes;
         printer->printed++)
        printer->total++;
}

int printer_advance(struct printer *printer)
{
    size_t last = printer->count, from = printer->written_bytes;

    if (printer->paced)
        last = MIN(last, printer->printed + 1 + printer->total / PACE);
    struct slice piece = {printer->bytes + from, piece_end(printer, last) - from};
    int error = session_write(printer->session, STDOUT_FILENO, piece, &printer->written_bytes);

    /* Once a piece is as much as one write takes, only the end of the lines is waited for. */
    if (!error && printer->written_bytes == printer->ends[last - 1])
        error = await_reader(printer);
    if (error == EPIPE && printer->is_pipe) {
        size_t unread = unread_bytes();
        printer->written_bytes -= MIN(unread, printer->written_bytes);
    }
    count_printed(printer);
    return error;
}
