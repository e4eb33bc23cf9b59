/*
 * A trader follows the prices of feed.c by topic, type and content. The node does the matching, so
 * nothing else reaches this process.
 *
 *     dealing-trader                             lists what is advertised
 *     dealing-trader TOPIC [TYPE [SELECTOR]]     the type "quote" includes "quote.bid"
 */
#include <muster/muster.h>
#include <stdio.h>
#include <stdlib.h>

#include "../show.h"

static void check(int status)
{
    if (status != MUSTER_OK) {
        fprintf(stderr, "dealing-trader: %s\n", muster_error());
        exit(EXIT_FAILURE);
    }
}

static void show_advertisement(const muster_tuple *entry, void *arg)
{
    (void)arg;
    muster_value name = muster_tuple_named(entry, "name");
    muster_value about = muster_tuple_named(entry, "about");
    if (about.type != MUSTER_STR) /* queues and subscriptions have none */
        return;
    show("", name.data, name.size);
    show(": ", about.data, about.size);
    putchar('\n');
}

static _Noreturn void follow(muster_space *room, const char *topic, const char *type,
                             const char *selector)
{
    muster_consumer_options interest = {.type = type, .selector = selector};
    muster_consumer *prices;
    check(muster_consume(room, muster_topic(topic), &interest, &prices));
    fprintf(stderr, "following %s\n", topic);

    for (;;) {
        muster_message *tick;
        check(muster_receive(prices, &tick, MUSTER_FOREVER));
        if (muster_consumer_missed(prices) != 0)
            fputs("some prices were missed\n", stderr);

        const muster_headers *headers = muster_message_headers(tick);
        show_text("", headers->destination.name);
        show_text(" ", headers->type ? headers->type : "-");
        printf(" %d at %d\n", (int)muster_message_get(tick, "lots").integer,
               (int)muster_message_get(tick, "price").integer);
        fflush(stdout);
        muster_message_free(tick);
    }
}

int main(int argc, char **argv)
{
    muster_space *room;
    check(muster_open(&room, NULL, NULL));
    if (argc > 1)
        follow(room, argv[1], argc > 2 ? argv[2] : NULL, argc > 3 ? argv[3] : NULL);

    check(muster_destinations(room, show_advertisement, NULL));
    muster_close(room);
    return EXIT_SUCCESS;
}
