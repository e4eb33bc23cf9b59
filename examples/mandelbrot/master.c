/*
 * Draws the Mandelbrot set, with a job for each row. It neither knows nor cares who does them.
 *
 *     muster serve --memory &
 *     mandelbrot-worker & mandelbrot-worker &
 *     mandelbrot-master
 */
#include <muster/muster.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ROWS = 41
};

static void check(int status)
{
    if (status != MUSTER_OK) {
        fprintf(stderr, "mandelbrot-master: %s\n", muster_error());
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    muster_space *space;
    check(muster_open(&space, NULL, NULL));
    int picture = getpid(); /* so that several masters can share the workers */

    for (int row = 0; row < ROWS; row++)
        check(muster_writef(space, "row %d %d %f", picture, row, 1.25 - 2.5 * row / (ROWS - 1)));

    /* Rows are finished in any order, and taken in the right one. */
    for (int row = 0; row < ROWS; row++) {
        muster_tuple *drawn;
        check(muster_takef(space, &drawn, MUSTER_FOREVER, "drawn %d %d :str", picture, row));
        puts(muster_tuple_str(drawn, 4));
        muster_tuple_free(drawn);
    }
    muster_close(space);
    return EXIT_SUCCESS;
}
