/*
 * A retailer answers each price from wholesaler.c that suits it with an order.
 *
 *     retailer NAME [SELECTOR]
 *
 * Its subscription is durable, so prices wait while the shop is shut. It may be killed at any
 * moment: an order is sent only by the commit that also consumes the price.
 */
#include <muster/muster.h>
#include <stdio.h>
#include <stdlib.h>

#include "../show.h"

static void check(int status)
{
    if (status != MUSTER_OK) {
        fprintf(stderr, "retailer: %s\n", muster_error());
        exit(EXIT_FAILURE);
    }
}

static void answer(muster_space *transaction, muster_message *update, const char *shop)
{
    muster_value product = muster_message_body(update), price = muster_message_get(update, "price");
    muster_message *order =
        muster_messagef("%p price=%p retailer=%s", (void *)&product, (void *)&price, shop);
    check(order ? MUSTER_OK : MUSTER_EINVAL);
    check(muster_reply(transaction, update, order));
    muster_message_free(order);

    show_text("", shop);
    show(" orders ", product.data, product.type == MUSTER_STR ? product.size : 0);
    printf(" at %d%s\n", (int)price.integer,
           muster_message_headers(update)->redelivered ? " (redelivered)" : "");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3) {
        fputs("usage: retailer NAME [SELECTOR]\n", stderr);
        return EXIT_FAILURE;
    }
    muster_consumer_options interest = {.name = argv[1], .durable = true, .selector = argv[2]};
    muster_space *market, *transaction;
    muster_consumer *offers;
    check(muster_open(&market, NULL, NULL));
    check(muster_context(market, MUSTER_TRANSACTED, &transaction));
    check(muster_consume(transaction, muster_topic("offers"), &interest, &offers));
    fprintf(stderr, "%s is open\n", argv[1]);

    for (;;) {
        muster_message *update;
        check(muster_receive(offers, &update, MUSTER_FOREVER));
        answer(transaction, update, argv[1]);
        muster_message_free(update);

        int status = muster_commit(transaction);
        if (status != MUSTER_EROLLBACK) /* then the price comes again */
            check(status);
    }
}
