/*
 * The dining philosophers: five threads on one handle, and no lock but the tuple space.
 *
 *     philosophers          dine inside this process
 *     philosophers URL      dine at a node
 *
 * There is one ticket to the room fewer than there are seats, so somebody can always eat. A meal is
 * a transaction, so the forks of a philosopher who dies at the table return to it.
 */
#include <muster/muster.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    SEATS = 5,
    MEALS = 20,
};

struct philosopher {
    muster_space *table;
    int seat;
    pthread_t thread;
};

static void check(int status)
{
    if (status != MUSTER_OK) {
        fprintf(stderr, "philosophers: %s\n", muster_error());
        exit(EXIT_FAILURE);
    }
}

static void eat(int seat)
{
    printf("%d eats\n", seat);
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    printf("%d thinks\n", seat);
}

static void *dine(void *arg)
{
    const struct philosopher *self = arg;
    int left = self->seat, right = (self->seat + 1) % SEATS;
    muster_space *meal;
    check(muster_begin(self->table, &meal));

    for (int i = 0; i < MEALS; i++) {
        check(muster_takef(meal, NULL, MUSTER_FOREVER, "ticket"));
        check(muster_takef(meal, NULL, MUSTER_FOREVER, "fork %d", left));
        check(muster_takef(meal, NULL, MUSTER_FOREVER, "fork %d", right));
        eat(self->seat);
        check(muster_writef(meal, "fork %d", left));
        check(muster_writef(meal, "fork %d", right));
        check(muster_writef(meal, "ticket"));
        check(muster_commit(meal));
    }
    muster_close(meal);
    return NULL;
}

static void lay(muster_space *table)
{
    for (int seat = 0; seat < SEATS; seat++)
        check(muster_writef(table, "fork %d", seat));
    for (int i = 0; i < SEATS - 1; i++)
        check(muster_writef(table, "ticket"));
}

static void clear(muster_space *table)
{
    for (int seat = 0; seat < SEATS; seat++)
        check(muster_takef(table, NULL, 0, "fork %d", seat));
    for (int i = 0; i < SEATS - 1; i++)
        check(muster_takef(table, NULL, 0, "ticket"));
}

int main(int argc, char **argv)
{
    muster_space *table;
    check(muster_open(&table, argc > 1 ? argv[1] : "memory:", NULL));
    lay(table);

    struct philosopher guests[SEATS];
    for (int seat = 0; seat < SEATS; seat++) {
        guests[seat] = (struct philosopher){.table = table, .seat = seat};
        if (pthread_create(&guests[seat].thread, NULL, dine, &guests[seat]) != 0) {
            fputs("philosophers: cannot start a thread\n", stderr);
            exit(EXIT_FAILURE);
        }
    }
    for (int seat = 0; seat < SEATS; seat++)
        pthread_join(guests[seat].thread, NULL);

    clear(table);
    muster_close(table);
    return EXIT_SUCCESS;
}
