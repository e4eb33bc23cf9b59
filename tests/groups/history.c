#include "tests/groups/history.h"

#include <stdio.h>

#include "base/random.h"
#include "tests/support/test.h"

void pointers_add(struct pointers *pointers, void *item)
{
    if (pointers->count == pointers->capacity) {
        pointers->capacity = 2 * pointers->capacity + 8;
        void **grown = realloc(pointers->at, pointers->capacity * sizeof *grown);
        require(grown);
        pointers->at = grown;
    }
    pointers->at[pointers->count++] = item;
}

struct process *history_add_process(struct history *history)
{
    struct process *process = calloc(1, sizeof *process);

    require(process && history->processes.count < MAX_PROCESSES);
    snprintf(process->name, sizeof process->name, "p%u", (uint16_t)history->processes.count);
    process->state = history->processes.count; /* unlike any other's, until it loads one */
    pointers_add(&history->processes, process);
    return process;
}

struct process *history_process(const struct history *history, const char *name)
{
    size_t number = name && *name ? strtoul(name + 1, NULL, 10) : SIZE_MAX;
    struct process *found =
        number < history->processes.count ? history->processes.at[number] : NULL;

    return found && strcmp(found->name, name) == 0 ? found : NULL;
}

/* `size` bytes: the head, as far as it fits, and then noise that follows from it. */
static struct slice compose(struct history *history, const void *head, size_t head_size,
                            size_t size)
{
    uint64_t word = 0;
    char *bytes = buffer_reserve(&history->scratch, size + 2 * sizeof word);

    require(bytes);
    memcpy(bytes, head, head_size);
    memcpy(&word, head, head_size);
    word = random_next(&word);
    for (size_t at = head_size; at < size; at += sizeof word, word += word << 7 | 1)
        memcpy(bytes + at, &(uint64_t){word ^ at}, sizeof word);
    return (struct slice){bytes, size};
}

struct slice history_draft(struct history *history, const struct process *sender,
                           enum sent_kind kind, size_t size)
{
    uint32_t number = (uint32_t)history->sent.count;

    /* A message with no tag is known by being its sender's only one under way. */
    if (kind != SENT_MULTICAST || (sender->untagged && !sender->untagged->delivered_in))
        size = MAX(size, TAG_BYTES);
    return compose(history, &number, TAG_BYTES, size);
}

static struct sent *last_sent(const struct process *sender, uint64_t to)
{
    for (size_t i = sender->sent.count; i-- > 0;) {
        struct sent *sent = sender->sent.at[i];
        if (sent->to == to)
            return sent;
    }
    return NULL;
}

struct sent *history_add_sent(struct history *history, struct process *sender, enum sent_kind kind,
                              muster_order order, uint64_t to, size_t size)
{
    size_t ranks = sender->view ? sender->view->count : 0;
    struct sent *sent = malloc(sizeof *sent + (ranks + 1) * sizeof *sent->past);

    require(sent);
    *sent = (struct sent){
        .number = (uint32_t)history->sent.count,
        .kind = kind,
        .order = order,
        .size = size,
        .sender = sender,
        .from = sender->member,
        .to = to,
        .previous = last_sent(sender, to),
        .sent_in = sender->view,
    };
    memcpy(sent->past, sender->delivered, ranks * sizeof *sent->past);
    sent->past[ranks] = sender->delivered[OUTSIDE];
    if (size < TAG_BYTES)
        sender->untagged = sent;
    pointers_add(&sender->sent, sent);
    pointers_add(&history->sent, sent);
    return sent;
}

struct sent *history_identify(struct history *history, struct slice bytes, struct sent *likely)
{
    struct sent *sent = likely;

    if (bytes.size >= TAG_BYTES) {
        uint32_t number;
        memcpy(&number, bytes.data, TAG_BYTES);
        sent = number < history->sent.count ? history->sent.at[number] : NULL;
    }
    if (!sent || !slice_equal(bytes, compose(history, &sent->number, TAG_BYTES, sent->size)))
        return NULL;
    return sent;
}

struct slice history_save(struct history *history, const struct process *process, size_t size)
{
    return compose(history, &process->state, sizeof process->state, size);
}

bool history_load(struct history *history, struct process *process, struct slice state)
{
    if (state.size < sizeof process->state)
        return false;
    memcpy(&process->state, state.data, sizeof process->state);
    return slice_equal(state, history_save(history, process, state.size));
}

static void free_all(struct pointers *pointers)
{
    for (size_t i = 0; i < pointers->count; i++)
        free(pointers->at[i]);
    free(pointers->at);
}

void history_free(struct history *history)
{
    for (size_t i = 0; i < history->views.count; i++) {
        struct seen_view *view = history->views.at[i];
        for (size_t rank = 0; rank < RANKS; rank++)
            free(view->streams[rank].at);
        free(view->total.at);
    }
    for (size_t i = 0; i < history->processes.count; i++)
        free(((struct process *)history->processes.at[i])->sent.at);
    free_all(&history->views);
    free_all(&history->processes);
    free_all(&history->sent);
    buffer_free(&history->scratch);
    *history = (struct history){0};
}
