/* Standard input, a line at a time as it arrives. All zeros but `max_line_bytes` is a fresh one. */
#ifndef PROGRAM_INPUT_H
#define PROGRAM_INPUT_H

#include "runtime/program/report.h"

struct input {
    size_t max_line_bytes;
    uint64_t line_number; /* of the latest line, or of the one that failed */
    bool ended;           /* every line has been given */
    struct text bytes;
    size_t start;   /* of the next line */
    size_t scanned; /* no newline lies between `start` and here */
    bool closed;
};

/*
 * Gives the next line that is not blank: UTF-8, without its line end or a byte-order mark, and with
 * a NUL after it. It lasts until the next call. Never waits: with none to be had, its size is 0.
 */
int input_next(struct input *input, struct slice *line, struct problem *problem);

void input_free(struct input *input);

#endif
