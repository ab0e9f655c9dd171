/* A circular, intrusive, doubly linked list. The list owns nothing: its items hold the nodes.
 * A head needs list_init(). A node starts zeroed, and may be removed when it is on no list. */
#ifndef PROTOCOL_BASE_LIST_H
#define PROTOCOL_BASE_LIST_H

#include "protocol/base/base.h"

struct list {
    struct list *prev, *next;
};

/* Declares `item` and visits each one. The body may remove `item`, but no other. */
#define LIST_EACH(type, item, head, member)                                                        \
    for (type *item = list_item((head), (head)->next, offsetof(type, member)), *item##_next;       \
         item && (item##_next = list_item((head), item->member.next, offsetof(type, member)), 1);  \
         item = item##_next)

/* The first item, or NULL. */
#define LIST_HEAD_ITEM(type, head, member)                                                         \
    ((type *)list_item((head), (head)->next, offsetof(type, member)))

static inline void *list_item(const struct list *head, struct list *node, size_t offset)
{
    return node == head ? NULL : (char *)node - offset;
}

static inline void list_init(struct list *head)
{
    head->prev = head->next = head;
}

static inline bool list_is_empty(const struct list *head)
{
    return head->next == head;
}

static inline bool list_is_linked(const struct list *node)
{
    return node->next != NULL;
}

static inline void list_prepend(struct list *head, struct list *node)
{
    node->prev = head;
    node->next = head->next;
    head->next->prev = node;
    head->next = node;
}

static inline void list_append(struct list *head, struct list *node)
{
    list_prepend(head->prev, node);
}

static inline void list_remove(struct list *node)
{
    if (!list_is_linked(node))
        return;
    node->prev->next = node->next;
    node->next->prev = node->prev;
    node->prev = node->next = NULL;
}

#endif
