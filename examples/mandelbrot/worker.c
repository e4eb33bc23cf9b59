/*
 * Draws rows for master.c until it is killed, which is safe at any moment: a row is only leased,
 * and goes to another worker unless it is finished in time.
 */
#include <muster/muster.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    COLUMNS = 79,
    MAX_STEPS = 1000,
    LEASE_MS = 1000,
};

static void check(int status)
{
    if (status != MUSTER_OK) {
        fprintf(stderr, "mandelbrot-worker: %s\n", muster_error());
        exit(EXIT_FAILURE);
    }
}

/* The longer the point takes to escape, the darker. */
static char shade(double x, double y)
{
    double re = 0, im = 0;
    for (int step = 0; step < MAX_STEPS; step++) {
        if (re * re + im * im > 4)
            return " .:-=+*#%"[step < 24 ? step / 3 : 8];
        double next_re = re * re - im * im + x;
        im = 2 * re * im + y;
        re = next_re;
    }
    return '@';
}

/* Turns (row PICTURE ROW Y) into (drawn PICTURE ROW TEXT). */
static void draw(muster_space *space, const muster_tuple *job)
{
    long long picture = muster_tuple_int(job, 2), row = muster_tuple_int(job, 3);
    fprintf(stderr, "row %lld, attempt %d\n", row, muster_tuple_attempts(job));

    char text[COLUMNS + 1] = {0};
    for (int column = 0; column < COLUMNS; column++)
        text[column] = shade(-2 + 2.5 * column / (COLUMNS - 1), muster_tuple_float(job, 4));

    muster_tuple *drawn = muster_tuplef("drawn %lld %lld %s", picture, row, text);
    int status = drawn ? muster_finish(space, muster_tuple_lease(job), drawn) : MUSTER_ENOMEM;
    if (status != MUSTER_ELEASE) /* too slow: the row is another worker's by now */
        check(status);
    muster_tuple_free(drawn);
}

int main(void)
{
    muster_space *space;
    check(muster_open(&space, NULL, NULL));
    muster_template *rows = muster_templatef("row :int :int :float");
    check(rows ? MUSTER_OK : MUSTER_ENOMEM);

    for (;;) {
        muster_tuple *job;
        check(muster_lease(space, &job, MUSTER_FOREVER, LEASE_MS, rows));
        draw(space, job);
        muster_tuple_free(job);
    }
}
