/*
 * A replicated bank. Each process is a branch with its own copy of the books.
 *
 *     bank NAME          reads transfers such as "0 3 25": from account 0 to account 3, pay 25
 *
 * An overdraft is refused, so the balances depend on the order of the transfers. A branch therefore
 * never applies its own at once: it multicasts them in total order, and applies what is delivered.
 * A new branch is handed the books as they stood when it joined. That is all that it takes for
 * every branch to print the same line for the same transfer, whichever of them die.
 */
#include <muster/muster.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ACCOUNTS = 4
};

/* The branches are on one machine, so these two can travel as they lie in memory. */
struct books {
    unsigned long transfers, balances[ACCOUNTS];
};

struct transfer {
    unsigned long from, to, amount;
};

static void check(int status)
{
    if (status != MUSTER_OK) {
        fprintf(stderr, "bank: %s\n", muster_error());
        exit(EXIT_FAILURE);
    }
}

static void apply(struct books *books, struct transfer transfer)
{
    bool allowed = transfer.from < ACCOUNTS && transfer.to < ACCOUNTS &&
                   transfer.amount <= books->balances[transfer.from];
    if (allowed) {
        books->balances[transfer.from] -= transfer.amount;
        books->balances[transfer.to] += transfer.amount;
    }
    printf("%lu %s:", ++books->transfers, allowed ? "paid" : "refused");
    for (int i = 0; i < ACCOUNTS; i++)
        printf(" %lu", books->balances[i]);
    putchar('\n');
}

static void on_event(muster_group *bank, const muster_group_event *event, void *books)
{
    (void)bank;
    struct transfer transfer;
    if (event->kind == MUSTER_GROUP_MESSAGE && event->size == sizeof transfer) {
        memcpy(&transfer, event->data, sizeof transfer);
        apply(books, transfer);
    } else if (event->kind == MUSTER_GROUP_VIEW) {
        printf("branches: %zu\n", event->view->count);
    } else if (event->kind == MUSTER_GROUP_ENDED) {
        check(event->status);
    }
    fflush(stdout);
}

static int save(muster_state *state, void *books)
{
    return muster_state_write(state, books, sizeof(struct books));
}

static int load(const void *data, size_t size, void *books)
{
    if (size != sizeof(struct books))
        return MUSTER_EINVAL;
    memcpy(books, data, size);
    return MUSTER_OK;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: bank NAME\n", stderr);
        return EXIT_FAILURE;
    }
    struct books books = {.balances = {100, 100, 100, 100}};
    muster_group_options branch = {.on_event = on_event, .save = save, .load = load, .arg = &books};
    muster_group *bank;
    check(muster_join(&bank, argv[1], &branch));

    struct transfer transfer;
    int fields;
    while ((fields = scanf("%lu %lu %lu", &transfer.from, &transfer.to, &transfer.amount)) == 3)
        check(muster_group_send(bank, MUSTER_TOTAL, &transfer, sizeof transfer));

    muster_group_close(bank);
    if (fields != EOF)
        fputs("bank: a transfer is three numbers: FROM TO AMOUNT\n", stderr);
    return fields == EOF ? EXIT_SUCCESS : EXIT_FAILURE;
}
