/* The bound on what all the gateway's clients hold together. The largest go, so the rest are
 * served. */
#ifndef GATEWAY_BUDGET_H
#define GATEWAY_BUDGET_H

#include "base/list.h"

struct budget {
    size_t used, most;
    struct list accounts; /* those that can give up what they hold */
};

struct account {
    struct budget *budget;
    struct list link;
    size_t bytes;
    void (*on_excess)(struct account *account);
};

void budget_init(struct budget *budget, size_t most);

/* `on_excess` frees all that it holds, at once. If that is NULL, its owner keeps it small. */
void account_open(struct account *account, struct budget *budget,
                  void (*on_excess)(struct account *account));
void account_close(struct account *account);

/* Call it before growing. It makes room with on_excess, which may be this account's own. */
void account_set(struct account *account, size_t bytes);

#endif
