/*
 * A chat among terminals on one machine, with no server. Run it in each, and end with Ctrl-D.
 *
 *     chat ROOM NAME
 *
 * Lines travel in causal order, so nobody sees an answer before its question.
 */
#include <muster/muster.h>
#include <stdio.h>
#include <stdlib.h>

#include "show.h"

static void check(int status)
{
    if (status != MUSTER_OK) {
        fprintf(stderr, "chat: %s\n", muster_error());
        exit(EXIT_FAILURE);
    }
}

static void on_event(muster_group *room, const muster_group_event *event, void *arg)
{
    (void)room, (void)arg;
    if (event->kind == MUSTER_GROUP_VIEW) {
        const muster_member *members = event->view->members;
        for (size_t i = 0; i < event->view->count; i++)
            show_text(i == 0 ? "* here: " : " ", members[i].name);
        putchar('\n');
    } else if (event->kind == MUSTER_GROUP_MESSAGE) {
        show_text("<", event->from.name);
        show("> ", event->data, event->size);
        putchar('\n');
    } else if (event->kind == MUSTER_GROUP_BLOCKED) {
        puts("* cut off from the others");
    } else if (event->kind == MUSTER_GROUP_ENDED) {
        check(event->status);
    }
    fflush(stdout);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: chat ROOM NAME\n", stderr);
        return EXIT_FAILURE;
    }
    muster_group *room;
    check(muster_join(&room, argv[1],
                      &(muster_group_options){.name = argv[2], .on_event = on_event}));

    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;)
        check(muster_group_send(room, MUSTER_CAUSAL, line, size - (line[size - 1] == '\n')));

    free(line);
    muster_group_close(room);
    return EXIT_SUCCESS;
}
