/* For the benchmark: prints what messages cost in a simulated group. The argument is its size. */
#include <err.h>
#include <stdio.h>

#include "tests/groups/stage.h"

int main(int argc, char **argv)
{
    long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

    if (count < 2 || count > MUSTER_MAX_MEMBERS)
        errx(2, "the argument: a number of members from 2 to %d", MUSTER_MAX_MEMBERS);
    stage_open(1, (int)count, (struct setup){0});
    struct cost lone = stage_cost(1, 1, 200), crowd = stage_cost((int)count, 100, 3);

    stage_expect_calm();
    stage_close();
    printf("{\"busy_datagrams\":%f,\"lone_datagrams\":%f,\"hops\":%.1f,\"heartbeats_per_s\":%f}\n",
           crowd.datagrams, lone.datagrams, lone.delay_ms, lone.heartbeats_per_s);
    return EXIT_SUCCESS;
}
