/* A circular intrusive list. Heads and links are one type, and a link that is in no list is empty.
 */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include "base/common.h"

struct list {
    struct list *next, *prev;
};

static inline void list_init(struct list *list)
{
    list->next = list->prev = list;
}

static inline bool list_empty(const struct list *list)
{
    return list->next == list;
}

/* Harmless if the link is in no list. */
static inline void list_remove(struct list *link)
{
    link->prev->next = link->next;
    link->next->prev = link->prev;
    list_init(link);
}

static inline void list_append(struct list *list, struct list *link)
{
    *link = (struct list){.next = list, .prev = list->prev};
    list->prev->next = link;
    list->prev = link;
}

/* Removes and returns the first link, or NULL. */
static inline struct list *list_shift(struct list *list)
{
    struct list *link = list->next;
    if (link == list)
        return NULL;
    list->next = link->next;
    link->next->prev = list;
    list_init(link);
    return link;
}

/* Starts `to` with all the links of `from`, which is left empty. */
static inline void list_move(struct list *to, struct list *from)
{
    list_append(from, to);
    list_remove(from);
}

/* The body may remove the current link, and no other. */
#define LIST_EACH(link, head)                                                                      \
    for (struct list * (link) = (head)->next, *link##_next = (link)->next; (link) != (head);       \
         (link) = link##_next, link##_next = (link)->next)

#endif
