#include "runtime/program/gateway/budget.h"

void budget_init(struct budget *budget, size_t most)
{
    *budget = (struct budget){.most = most};
    list_init(&budget->accounts);
}

void account_open(struct account *account, struct budget *budget,
                  void (*on_excess)(struct account *account))
{
    *account = (struct account){budget, .on_excess = on_excess};
    list_init(&account->link);
    if (on_excess)
        list_append(&budget->accounts, &account->link);
}

static void record(struct account *account, size_t bytes)
{
    account->budget->used += bytes - account->bytes;
    account->bytes = bytes;
}

void account_close(struct account *account)
{
    record(account, 0);
    list_remove(&account->link);
}

/* NULL if all are empty. */
static struct account *largest_account(const struct budget *budget)
{
    struct account *largest = NULL;

    LIST_EACH (link, &budget->accounts) {
        struct account *account = CONTAINER_OF(link, struct account, link);
        if (account->bytes > (largest ? largest->bytes : 0))
            largest = account;
    }
    return largest;
}

void account_set(struct account *account, size_t bytes)
{
    const struct budget *budget = account->budget;
    struct account *largest;

    record(account, bytes);
    while (budget->used > budget->most && (largest = largest_account(budget))) {
        record(largest, 0);
        largest->on_excess(largest);
    }
}
