#include "runtime/api/debts.h"

#include <stdlib.h>

#include "runtime/api/future.h"

enum {
    PAUSE_MS = 200
};

struct debt {
    struct list link;
    struct call_order order;
    struct slice args;
    char bytes[];
};

/* An engine has this only while there are any. */
struct debts {
    struct list list;
    uv_timer_t timer;
};

static void on_closed(uv_handle_t *timer)
{
    struct debts *debts = CONTAINER_OF(timer, struct debts, timer);

    for (struct list *link; (link = list_shift(&debts->list));)
        free(CONTAINER_OF(link, struct debt, link));
    free(debts);
}

void debts_drop(struct engine *engine)
{
    if (engine->debts)
        uv_close((uv_handle_t *)&engine->debts->timer, on_closed);
    engine->debts = NULL;
}

static void on_due(uv_timer_t *timer)
{
    struct engine *engine = timer->data;

    runner_lock(&engine->runner);
    LIST_EACH (link, &engine->debts->list) {
        const struct debt *debt = CONTAINER_OF(link, struct debt, link);
        muster_future *future = NULL;

        buffer_truncate(&engine->args, 0);
        buffer_append(&engine->args, debt->args.data, debt->args.size);
        future_submit(engine, &debt->order, &future);
        future_dispense(future);
    }
    debts_drop(engine);
    runner_unlock(&engine->runner);
}

static bool start(struct engine *engine)
{
    struct debts *debts = engine->debts = malloc(sizeof *debts);

    if (!debts)
        return false;
    list_init(&debts->list);
    uv_timer_init(engine->runner.loop, &debts->timer);
    debts->timer.data = engine;
    uv_timer_start(&debts->timer, on_due, PAUSE_MS, 0);
    return true;
}

void debts_add(struct engine *engine, const struct call *call, int status)
{
    bool passing = status == MUSTER_EFULL || status == MUSTER_ELIMIT || status == MUSTER_ENOMEM;

    if (!passing || engine->handles == 0 || (!engine->debts && !start(engine)))
        return;
    struct debt *debt = malloc(sizeof *debt + call->args.size);
    if (!debt)
        return;
    debt->order = (struct call_order){call->op, call->safety, call->arg_count, .insists = true};
    debt->args = slice_copy(debt->bytes, call->args);
    list_append(&engine->debts->list, &debt->link);
}
