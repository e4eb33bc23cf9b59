/*
 * Within a view, every member must deliver a prefix of each sender's stream and of the total order.
 * The first to pass to the next view fixes the cut. All who follow must have delivered exactly
 * that, and nobody at all, before or after, may deliver a total message beyond it.
 */
#include "tests/groups/checker.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/random.h"
#include "tests/groups/trace.h"
#include "tests/support/test.h"

static const char *const order_names[] = {"fifo", "causal", "total"};

/* The view's count if it has no such member. */
static size_t rank_in(const struct seen_view *view, uint64_t member)
{
    size_t rank = 0;

    while (rank < view->count && view->members[rank] != member)
        rank++;
    return rank;
}

static bool has_member(const struct seen_view *view, uint64_t member)
{
    return rank_in(view, member) < view->count;
}

static bool precedes(const struct seen_view *a, const struct seen_view *b)
{
    return a->founding == b->founding && a->id < b->id;
}

/* Views */

static void trace_view(const char *who, const struct group_event *event)
{
    const muster_view *view = event->event.view;
    char names[MUSTER_MAX_MEMBERS * 8] = "";
    size_t size = 0;

    for (size_t i = 0; i < view->count; i++)
        size += (size_t)snprintf(names + size, sizeof names - size, " %.6s", view->members[i].name);
    trace("%s sees view %" PRIu64 " of founding #%04x:%s", who, view->id,
          (unsigned)(event->founding & 0xffff), names);
}

/* A member is in every view from its first to its last, and nobody overtakes it. */
static void check_succession(const struct seen_view *earlier, const struct seen_view *later)
{
    size_t least = 0;

    for (size_t i = 0; i < later->count; i++) {
        size_t rank = rank_in(earlier, later->members[i]);
        demand(rank >= least, "view agreement: view %" PRIu64 " is not in order of age", later->id);
        least = rank;
    }
}

static struct seen_view *add_view(struct history *history, uint64_t founding,
                                  const muster_view *view)
{
    struct seen_view *seen = calloc(1, sizeof *seen);

    require(seen);
    pointers_add(&history->views, seen);
    seen->founding = founding;
    seen->id = view->id;
    for (size_t i = 0; i < view->count; i++) {
        const muster_member *member = &view->members[i];
        demand(member->id && !has_member(seen, member->id), "a member's id is 0 or repeated");
        seen->members[i] = member->id;
        seen->processes[i] = history_process(history, member->name);
        demand(seen->processes[i], "integrity: nobody is called %s", member->name);
        seen->count++;
    }
    for (size_t i = 0; i < history->views.count; i++) {
        const struct seen_view *other = history->views.at[i];
        if (precedes(other, seen))
            check_succession(other, seen);
        else if (precedes(seen, other))
            check_succession(seen, other);
    }
    return seen;
}

static struct seen_view *agree_on_view(struct history *history, const struct group_event *event)
{
    const muster_view *view = event->event.view;

    for (size_t i = 0; i < history->views.count; i++) {
        struct seen_view *seen = history->views.at[i];
        if (seen->founding != event->founding || seen->id != view->id)
            continue;
        bool same = seen->count == view->count;
        for (size_t rank = 0; same && rank < view->count; rank++)
            same = seen->members[rank] == view->members[rank].id &&
                   strcmp(seen->processes[rank]->name, view->members[rank].name) == 0;
        demand(same, "view agreement: there are two views %" PRIu64, view->id);
        return seen;
    }
    return add_view(history, event->founding, view);
}

static void pass_to(struct process *process, struct seen_view *next)
{
    struct seen_view *view = process->view;
    struct sent *latest[RANKS] = {0};

    demand(process->totals == view->total.count,
           "uniform agreement: %s survives without a total message that another delivered",
           process->name);
    if (!view->next) {
        view->next = next;
        memcpy(view->cut, process->delivered, sizeof view->cut);
    }
    demand(view->next == next, "view agreement: two views follow view %" PRIu64, view->id);
    demand(memcmp(view->cut, process->delivered, sizeof view->cut) == 0,
           "same-view delivery: %s and another differ on view %" PRIu64, process->name, view->id);
    for (size_t i = 0; i < next->count; i++)
        if (has_member(view, next->members[i]))
            latest[i] = process->latest[rank_in(view, next->members[i])];
    memcpy(process->latest, latest, sizeof latest);
}

static void on_view(struct history *history, struct process *process,
                    const struct group_event *event)
{
    const muster_view *view = event->event.view;
    const struct seen_view *last = process->last_view;

    trace_view(process->name, event);
    struct seen_view *seen = agree_on_view(history, event);
    demand(view->self < view->count && seen->processes[view->self] == process,
           "%s is not in its own view", process->name);
    demand(!last || last->founding != seen->founding || last->id < seen->id, "view ids fall");
    if (process->view) {
        demand(process->view->founding == seen->founding && !process->loaded &&
                   process->member == seen->members[view->self],
               "%s starts afresh without having been excluded", process->name);
        pass_to(process, seen);
    } else {
        demand(process->member != seen->members[view->self], "an excluded member is back");
        memset(process->latest, 0, sizeof process->latest);
    }
    if (!seen->has_state)
        seen->state = process->state;
    seen->has_state = true;
    demand(!history->keeps_state || seen->state == process->state,
           "state: %s starts view %" PRIu64 " with a gap or a repeat", process->name, seen->id);

    process->view = process->last_view = seen;
    process->member = seen->members[view->self];
    process->blocked = process->loaded = false;
    process->totals = 0;
    memset(process->delivered, 0, sizeof process->delivered);
    process->views++;
}

void checker_onlooker(struct history *history, const struct group_event *event)
{
    trace_view("an outsider", event);
    demand(event->event.view->self == event->event.view->count, "an outsider is in the view");
    agree_on_view(history, event);
}

/* Messages */

static void check_fifo(struct process *process, size_t rank, struct sent *sent)
{
    struct seen_view *view = process->view;
    struct pointers *stream = &view->streams[rank];
    uint32_t position = process->delivered[rank];

    demand(rank == OUTSIDE || !process->latest[rank] || process->latest[rank] == sent->previous,
           "FIFO order: m%u does not follow its sender's last", sent->number);
    if (position < stream->count) {
        demand(stream->at[position] == sent, "FIFO order: another delivered m%u here",
               ((struct sent *)stream->at[position])->number);
        return;
    }
    /* An outsider cannot know what an earlier founding did with its shout. */
    demand(!sent->delivered_in ||
               (rank == OUTSIDE && sent->delivered_in->founding != view->founding),
           "integrity: m%u was delivered before, in view %" PRIu64, sent->number,
           sent->delivered_in->id);
    sent->delivered_in = view;
    sent->position = position;
    pointers_add(stream, sent);
}

static void check_causal(const struct process *process, const struct sent *sent)
{
    const struct seen_view *view = process->view;

    if (sent->sent_in != view)
        return; /* what came before is in the cut of an earlier view */
    for (size_t i = 0; i <= view->count; i++) {
        size_t rank = i < view->count ? i : OUTSIDE;
        uint32_t delivered = process->delivered[rank];
        demand(delivered >= sent->past[i], "causal order: m%u comes before m%u", sent->number,
               ((struct sent *)view->streams[rank].at[delivered])->number);
    }
}

static void check_total(struct process *process, struct sent *sent)
{
    struct seen_view *view = process->view;

    if (process->totals == view->total.count) {
        demand(!view->next, "uniform agreement: the survivors did not deliver m%u", sent->number);
        pointers_add(&view->total, sent);
    }
    const struct sent *agreed = view->total.at[process->totals++];
    demand(agreed == sent, "total order: another delivered m%u here", agreed->number);
}

static struct sent *identify(struct history *history, const struct process *process, size_t rank,
                             const muster_group_event *event)
{
    struct process *sender = history_process(history, event->from.name);
    const struct pointers *stream = &process->view->streams[rank];
    uint32_t position = process->delivered[rank];

    demand(sender, "integrity: %s has a message from nobody", process->name);
    struct sent *sent =
        history_identify(history, (struct slice){event->data, event->size},
                         position < stream->count ? stream->at[position] : sender->untagged);
    demand(sent && sent->sender == sender, "integrity: %s has %zu bytes that %s did not send",
           process->name, event->size, sender->name);
    return sent;
}

static void on_message(struct history *history, struct process *process,
                       const muster_group_event *event)
{
    struct seen_view *view = process->view;
    size_t rank = event->from.id ? rank_in(view, event->from.id) : OUTSIDE;

    demand(!event->from.id || rank < view->count, "integrity: the sender is not in the view");
    struct sent *sent = identify(history, process, rank, event);
    trace("%s delivers m%u (%s, from %s)", process->name, sent->number, order_names[sent->order],
          sent->sender->name);
    demand(sent->kind == (rank == OUTSIDE ? SENT_SHOUT : SENT_MULTICAST) &&
               sent->order == event->order &&
               (rank == OUTSIDE || view->processes[rank] == sent->sender),
           "integrity: m%u was not sent that way", sent->number);
    demand(!sent->sent_in || !precedes(view, sent->sent_in), "m%u was sent in a later view",
           sent->number);
    check_fifo(process, rank, sent);
    if (sent->order != MUSTER_FIFO)
        check_causal(process, sent);
    if (sent->order == MUSTER_TOTAL)
        check_total(process, sent);

    uint64_t fact = (uint64_t)sent->number << 32 | (sent->order == MUSTER_TOTAL) * process->totals;
    process->state += random_next(&fact);
    process->latest[rank] = sent;
    process->delivered[rank]++;
    process->messages++;
}

static void on_direct(struct history *history, struct process *process,
                      const muster_group_event *event)
{
    struct sent *sent = identify(history, process, OUTSIDE, event);
    const struct sent *previous = sent->previous;

    trace("%s delivers m%u (direct, from %s)", process->name, sent->number, sent->sender->name);
    demand(sent->to == process->member, "integrity: m%u is for another", sent->number);
    demand(!sent->delivered_in, "integrity: m%u was delivered before", sent->number);
    demand(!previous || previous->delivered_in || previous->from != event->from.id,
           "FIFO order: m%u comes before m%u", sent->number, previous->number);
    sent->delivered_in = process->view;
    process->directs++;
}

/* The rest */

static void on_parting(struct process *process, const struct group_event *event)
{
    if (event->event.kind == MUSTER_GROUP_ENDED) {
        trace("%s ends, with %zu unknown: %s", process->name, event->event.unknown,
              event->event.status ? event->cause : "no failure");
        process->ended = true;
        process->status = event->event.status;
    } else {
        trace("%s is excluded, with %zu unknown", process->name, event->event.unknown);
        process->exclusions++;
    }
    process->unknown += event->event.unknown;
    process->view = NULL;
    process->blocked = false;
}

void checker_event(struct history *history, struct process *process,
                   const struct group_event *event)
{
    muster_group_event_kind kind = event->event.kind;
    const muster_view *view = event->event.view;

    demand(!process->ended, "%s has an event after its end", process->name);
    if (kind == MUSTER_GROUP_VIEW) {
        on_view(history, process, event);
        return;
    }
    if (kind == MUSTER_GROUP_EXCLUDED || kind == MUSTER_GROUP_ENDED) {
        on_parting(process, event);
        return;
    }
    demand(process->view && view && view->id == process->view->id &&
               event->founding == process->view->founding,
           "%s has an event of kind %d outside its view", process->name, kind);
    if (kind == MUSTER_GROUP_MESSAGE) {
        on_message(history, process, &event->event);
    } else if (kind == MUSTER_GROUP_DIRECT) {
        on_direct(history, process, &event->event);
    } else {
        demand(kind == MUSTER_GROUP_BLOCKED, "%s has an event of kind %d", process->name, kind);
        trace("%s is blocked, missing ranks %#" PRIx64, process->name, event->event.missing);
        process->blocked = true;
    }
}

/* Progress */

static bool has_arrived(const struct sent *sent)
{
    const struct seen_view *view = sent->delivered_in;

    if (!view || !view->next)
        return view != NULL;
    for (size_t rank = 0; rank < RANKS; rank++)
        if (sent->position < view->cut[rank] && view->streams[rank].at[sent->position] == sent)
            return true;
    return false;
}

static const char *owed_by(const struct history *history, const struct process *process,
                           const struct seen_view *view)
{
    static char text[100];
    size_t lost = 0;

    for (size_t i = 0; i < process->sent.count; i++) {
        const struct sent *sent = process->sent.at[i];
        if (sent->kind == SENT_SHOUT && history->unread_lost)
            continue;
        bool owed =
            sent->kind == SENT_DIRECT
                ? !sent->delivered_in && has_member(view, sent->from) && has_member(view, sent->to)
                : !has_arrived(sent) && ++lost > process->unknown;
        if (owed) {
            snprintf(text, sizeof text, "m%u of %s has not arrived", sent->number, process->name);
            return text;
        }
    }
    return NULL;
}

const char *checker_owed(const struct history *history, struct process *const *live, size_t count)
{
    const struct seen_view *view = count ? live[0]->view : NULL;

    if (!view || view->count != count)
        return count ? "there is no view of all who live" : NULL;
    for (size_t i = 0; i < count; i++) {
        if (live[i]->view != view || live[i]->blocked)
            return "a member is blocked, or in another view";
        for (size_t rank = 0; rank < RANKS; rank++)
            if (live[i]->delivered[rank] != view->streams[rank].count)
                return "a member lacks a message that another has delivered";
    }
    for (size_t i = 0; i < history->processes.count; i++) {
        const struct process *process = history->processes.at[i];
        bool answerable = !process->gone || (process->ended && process->status == MUSTER_OK);
        const char *owed = answerable ? owed_by(history, process, view) : NULL;
        if (owed)
            return owed;
    }
    return NULL;
}

/* The oldest member breaks a tie. */
static bool has_quorum(const struct seen_view *view,
                       bool (*counts)(const struct seen_view *view, size_t rank))
{
    size_t votes = 0;

    for (size_t rank = 0; rank < view->count; rank++)
        if (counts(view, rank))
            votes += rank == 0 ? 3 : 2;
    return votes > view->count;
}

static bool lives(const struct seen_view *view, size_t rank)
{
    return !view->processes[rank]->gone;
}

/*
 * One that is in no view lacks the state, or was put out by a view that died unseen. One that is
 * behind needs the cut, which only a quorum of its own view is sure to hold.
 */
static bool can_vote(const struct seen_view *view, size_t rank)
{
    const struct process *process = view->processes[rank];

    return !process->gone && process->view && process->member == view->members[rank] &&
           (process->view == view || has_quorum(process->view, lives));
}

bool checker_quorum_is_lost(const struct history *history)
{
    const struct seen_view *view = NULL;
    bool deaths = false;

    for (size_t i = 0; i < history->views.count; i++)
        if (!view || precedes(view, history->views.at[i]))
            view = history->views.at[i];
    if (!view)
        return true; /* the founder died unseen */
    for (size_t rank = 0; rank < view->count; rank++)
        deaths |= !lives(view, rank);
    return deaths && !has_quorum(view, can_vote);
}
