#include "runtime/program/tuples/progress.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

enum {
    BAR_COLUMNS = 20
};

void progress_init(struct progress *progress)
{
    *progress = (struct progress){.enabled = isatty(STDERR_FILENO)};
}

static size_t terminal_columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

static void add_time_left(struct text *line, const struct progress *progress, int64_t now_ms)
{
    double each_ms = (double)(now_ms - progress->start_ms) / (double)progress->done;
    uint64_t seconds = (uint64_t)(each_ms * (double)progress->left / 1000) + 1;

    if (seconds >= 3600)
        text_format(line, ", %" PRIu64 "h%02" PRIu64 "m left", seconds / 3600, seconds / 60 % 60);
    else if (seconds >= 60)
        text_format(line, ", %" PRIu64 "m%02" PRIu64 "s left", seconds / 60, seconds % 60);
    else
        text_format(line, ", %" PRIu64 "s left", seconds);
}

static void describe(struct text *line, const struct progress *progress, muster_counts counts,
                     int64_t now_ms)
{
    uint64_t total = progress->done + progress->left;
    uint64_t filled = total ? progress->done * BAR_COLUMNS / total : BAR_COLUMNS;

    text_put(line, "[");
    for (uint64_t i = 0; i < BAR_COLUMNS; i++)
        text_put(line, i < filled ? "#" : "-");
    text_format(line, "] %" PRIu64 "/%" PRIu64, progress->done, total);
    if (progress->done > 0)
        add_time_left(line, progress, now_ms);
    text_format(line, ", %" PRIu64 " held", counts.held);
    if (counts.delayed)
        text_format(line, ", %" PRIu64 " delayed", counts.delayed);
    if (counts.dead)
        text_format(line, ", %" PRIu64 " dead", counts.dead);
}

void progress_update(struct progress *progress, struct session *session, muster_counts counts)
{
    uint64_t left = counts.ready + counts.held + counts.delayed;
    int64_t now_ms = session_now(session);
    struct text line = {0};

    /* Time spent before any worker came says nothing about their pace. */
    if (!progress->under_way && left >= progress->left)
        progress->start_ms = now_ms;
    /* Only the number left is known: a fall is work done, and a rise is more to do. */
    progress->done += progress->left > left ? progress->left - left : 0;
    progress->under_way |= counts.held > 0 || progress->done > 0;
    progress->left = left;

    describe(&line, progress, counts, now_ms);
    size_t columns = terminal_columns();
    text_put(&session->notes, ERASE_LINE);
    text_add(&session->notes, line.data, MIN(line.size, columns - 1));
    /* From the line's start, whatever else is printed covers the bar and does not trail it. */
    text_put(&session->notes, "\r");
    text_free(&line);
    progress->drawn = true;
}

void progress_erase(struct progress *progress, struct session *session)
{
    if (progress->drawn)
        text_put(&session->notes, ERASE_LINE);
    progress->drawn = false;
}
