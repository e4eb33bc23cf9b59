#include "runtime/program/console/console.h"

#include <stdlib.h>

enum {
    PATIENCE_MS = 1500 /* for a leader: long enough for an election */
};

extern const char web_index[], web_icon[], web_style[], web_main[], web_node[], web_dom[],
    web_text[], web_lists[], web_tail[], web_chart[], web_overview[], web_tuples[], web_messages[],
    web_cluster[];

#define SCRIPT "text/javascript; charset=utf-8"

static const struct console_route {
    const char *method, *path;
    answer_fn *answer; /* or NULL for a file */
    const char *type, *content;
} routes[] = {
    {"GET", "/", .type = "text/html; charset=utf-8", web_index},
    {"GET", "/icon.svg", .type = "image/svg+xml", web_icon},
    {"GET", "/console.css", .type = "text/css; charset=utf-8", web_style},
    {"GET", "/main.js", .type = SCRIPT, web_main},
    {"GET", "/node.js", .type = SCRIPT, web_node},
    {"GET", "/dom.js", .type = SCRIPT, web_dom},
    {"GET", "/text.js", .type = SCRIPT, web_text},
    {"GET", "/lists.js", .type = SCRIPT, web_lists},
    {"GET", "/tail.js", .type = SCRIPT, web_tail},
    {"GET", "/chart.js", .type = SCRIPT, web_chart},
    {"GET", "/overview.js", .type = SCRIPT, web_overview},
    {"GET", "/tuples.js", .type = SCRIPT, web_tuples},
    {"GET", "/messages.js", .type = SCRIPT, web_messages},
    {"GET", "/cluster.js", .type = SCRIPT, web_cluster},
    {"GET", "/api/status", .answer = answer_status},
    {"GET", "/api/spaces", .answer = answer_spaces},
    {"GET", "/api/destinations", .answer = answer_destinations},
    {"GET", "/api/clients", .answer = answer_clients},
    {"GET", "/api/count", .answer = answer_count},
    {"GET", "/api/tuples", .answer = answer_tuples},
    {"GET", "/api/dead", .answer = answer_dead},
    {"GET", "/api/messages", .answer = answer_messages},
    {"GET", "/api/tail", .answer = answer_tail},
    {"POST", "/api/retry", .answer = answer_retry},
    {"POST", "/api/send-back", .answer = answer_send_back},
};

static const struct console_route *route_to(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(path, routes[i].path) == 0)
            return &routes[i];
    return NULL;
}

int console_connect(struct gateway *gateway, const char *label, const char *name,
                    muster_space **space)
{
    muster_options options = {
        .space = name, .label = label, .connect_ms = PATIENCE_MS, .reconnect_ms = PATIENCE_MS};
    return muster_node_connect(gateway->node, &options, space);
}

static bool open_console(struct gateway *gateway)
{
    if (!gateway->console && !(gateway->console = calloc(1, sizeof *gateway->console)))
        return false;
    return gateway->console->space ||
           !console_connect(gateway, "console", NULL, &gateway->console->space);
}

static void ask(struct gateway *gateway, struct exchange *exchange, answer_fn *answer)
{
    struct question *question = open_console(gateway) ? question_new(gateway, exchange) : NULL;

    if (!question)
        exchange_refuse(exchange, 503, "out of memory");
    else if (question_enter_space(question, gateway->console->space))
        answer(question);
}

void console_serve(struct gateway *gateway, struct exchange *exchange)
{
    const struct console_route *route = route_to(exchange->path);

    if (!route) {
        exchange_refuse(exchange, 404, "there is no such page");
    } else if (strcmp(exchange->method, route->method) != 0) {
        exchange_add_header(exchange, "Allow", route->method);
        exchange_refuse(exchange, 405, "%s takes only %s", route->path, route->method);
    } else if (route->answer) {
        ask(gateway, exchange, route->answer);
    } else {
        exchange_answer(exchange, 200, route->type, slice_of(route->content));
    }
}

void console_close(struct gateway *gateway)
{
    if (gateway->console)
        muster_close(gateway->console->space);
    free(gateway->console);
    gateway->console = NULL;
}
