#include "runtime/program/groups/group_print.h"

#include <inttypes.h>

#include "runtime/program/notation/json.h"

/* A member that uses the library may send any bytes. */
static void print_text_or_bytes(struct text *out, struct slice bytes)
{
    if (text_is_utf8(bytes))
        print_string(out, bytes);
    else
        tag_print(out, muster_bytes(bytes.data, bytes.size));
}

void group_print_view(struct text *out, const muster_view *view)
{
    text_format(out, "{\"event\":\"view\",\"id\":%" PRIu64 ",\"members\":[", view->id);
    for (size_t i = 0; i < view->count; i++) {
        if (i > 0)
            text_put(out, ",");
        print_text_or_bytes(out, slice_of(view->members[i].name));
    }
    text_put(out, "]}\n");
}

static void print_message(struct text *out, const char *kind, const muster_group_event *event)
{
    text_format(out, "{\"event\":\"%s\",\"view\":%" PRIu64 ",\"from\":", kind, event->view->id);
    print_text_or_bytes(out, slice_of(event->from.name));
    text_put(out, ",\"body\":");
    print_text_or_bytes(out, (struct slice){event->data, event->size});
    text_put(out, "}\n");
}

void group_print_event(struct text *out, const muster_group_event *event)
{
    switch (event->kind) {
    case MUSTER_GROUP_VIEW:
        group_print_view(out, event->view);
        break;
    case MUSTER_GROUP_MESSAGE:
        print_message(out, "message", event);
        break;
    case MUSTER_GROUP_DIRECT:
        print_message(out, "direct", event);
        break;
    case MUSTER_GROUP_BLOCKED:
        text_put(out, "{\"event\":\"blocked\"}\n");
        break;
    case MUSTER_GROUP_EXCLUDED:
        text_put(out, "{\"event\":\"excluded\"}\n");
        break;
    case MUSTER_GROUP_ROOM:
    case MUSTER_GROUP_ENDED:
        break;
    }
}
