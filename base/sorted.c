/*
 * A B+ tree, tuned for keys that mostly rise and mostly leave from the front.
 *
 * Leaves and branches have one layout. In a branch, a slot's key is the least that its child may
 * hold, except that the first child also takes everything smaller.
 */
#include "base/sorted.h"

#include <assert.h>

enum {
    WIDTH = 32,
    TALLEST = 24,    /* levels: a root splits only when full, so this takes over 2^64 additions */
    FIRST_WIDTH = 4, /* a lone leaf starts narrow, since most maps stay tiny */
};

struct sorted_node {
    uint16_t count, width;
    bool leaf;
    struct sorted_slot {
        uint64_t key;
        void *item;
    } slots[];
};

static size_t node_bytes(size_t width)
{
    return sizeof(struct sorted_node) + width * sizeof(struct sorted_slot);
}

static struct sorted_node *node_new(struct sorted *map, uint16_t width, bool leaf)
{
    struct sorted_node *node = memory_alloc(map->memory, node_bytes(width));
    if (node)
        *node = (struct sorted_node){.width = width, .leaf = leaf};
    return node;
}

/* The first slot from `low` on whose key is at least `key`, or the count. */
static inline size_t search(const struct sorted_node *node, size_t low, uint64_t key)
{
    size_t high = node->count;

    if (low == high || node->slots[low].key >= key)
        return low;
    if (node->slots[high - 1].key < key)
        return high;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (node->slots[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline size_t child_for(const struct sorted_node *branch, uint64_t key)
{
    if (branch->count == 1 || key < branch->slots[1].key)
        return 0;
    size_t i = search(branch, 1, key);
    return i < branch->count && branch->slots[i].key == key ? i : i - 1;
}

static void insert_at(struct sorted_node *node, size_t i, struct sorted_slot slot)
{
    if (i < node->count)
        memmove(&node->slots[i + 1], &node->slots[i], (node->count - i) * sizeof slot);
    node->slots[i] = slot;
    node->count++;
}

static void erase_at(struct sorted_node *node, size_t i, size_t count)
{
    node->count -= (uint16_t)count;
    memmove(&node->slots[i], &node->slots[i + count],
            (node->count - i) * sizeof(struct sorted_slot));
}

/* Splits a full child near where `key` is heading, so that rising keys leave nodes nearly full. */
static bool split_child(struct sorted *map, struct sorted_node *branch, size_t i, uint64_t key)
{
    struct sorted_node *left = branch->slots[i].item;
    struct sorted_node *right = node_new(map, WIDTH, left->leaf);
    if (!right)
        return false;
    size_t heading = search(left, 1, key);
    left->count = (uint16_t)MIN(MAX(heading, WIDTH / 2), WIDTH - WIDTH / 8);
    right->count = WIDTH - left->count;
    memcpy(right->slots, &left->slots[left->count], right->count * sizeof(struct sorted_slot));
    insert_at(branch, i + 1, (struct sorted_slot){right->slots[0].key, right});
    return true;
}

static bool make_room_in_root(struct sorted *map)
{
    struct sorted_node *root = map->root;

    if (!root) {
        root = node_new(map, FIRST_WIDTH, true);
    } else if (root->count == WIDTH) {
        if ((root = node_new(map, WIDTH, false)))
            insert_at(root, 0, (struct sorted_slot){0, map->root});
    } else if (root->count == root->width) {
        if ((root = memory_realloc(map->memory, root, node_bytes((size_t)root->width * 2))))
            root->width *= 2;
    }
    if (root)
        map->root = root;
    return root != NULL;
}

/* Full nodes are split on the way down, so the tree is whole wherever an allocation fails. */
bool sorted_add(struct sorted *map, uint64_t key, void *item)
{
    if (!make_room_in_root(map))
        return false;
    struct sorted_node *node = map->root;
    while (!node->leaf) {
        size_t i = child_for(node, key);
        struct sorted_node *child = node->slots[i].item;
        assert(child);
        if (child->count < WIDTH)
            node = child;
        else if (!split_child(map, node, i, key))
            return false;
    }
    size_t i = search(node, 0, key);
    assert(i == node->count || node->slots[i].key != key);
    insert_at(node, i, (struct sorted_slot){key, item});
    map->count++;
    return true;
}

static inline const struct sorted_slot *seek(const struct sorted_node *node, uint64_t key)
{
    const struct sorted_node *later = NULL; /* the nearest subtree to the right of the path */

    while (!node->leaf) {
        size_t i = child_for(node, key);
        later = i + 1 < node->count ? node->slots[i + 1].item : later;
        node = node->slots[i].item;
    }
    size_t i = search(node, 0, key);
    if (i < node->count)
        return &node->slots[i];
    while (later && !later->leaf)
        later = later->slots[0].item;
    return later ? &later->slots[0] : NULL;
}

void *sorted_seek(const struct sorted *map, uint64_t key)
{
    const struct sorted_slot *found = map->root ? seek(map->root, key) : NULL;
    return found ? found->item : NULL;
}

void *sorted_get(const struct sorted *map, uint64_t key)
{
    const struct sorted_slot *found = map->root ? seek(map->root, key) : NULL;
    return found && found->key == key ? found->item : NULL;
}

/* Moves child `i + 1` into child `i`, if the result would still have room to grow. */
static bool merge_children(struct sorted *map, struct sorted_node *branch, size_t i)
{
    struct sorted_node *left = branch->slots[i].item, *right = branch->slots[i + 1].item;

    if (left->count + right->count > WIDTH - WIDTH / 4)
        return false;
    if (!right->leaf)
        right->slots[0].key = branch->slots[i + 1].key;
    memcpy(&left->slots[left->count], right->slots, right->count * sizeof(struct sorted_slot));
    left->count += right->count;
    memory_free(map->memory, right);
    erase_at(branch, i + 1, 1);
    return true;
}

static void tidy_child(struct sorted *map, struct sorted_node *branch, size_t i)
{
    struct sorted_node *child = branch->slots[i].item;

    if (child->count == 0) {
        memory_free(map->memory, child);
        erase_at(branch, i, 1);
    } else if (child->count < WIDTH / 4) {
        bool merged = i > 0 && merge_children(map, branch, i - 1);
        if (!merged && i + 1 < branch->count)
            merge_children(map, branch, i);
    }
}

/* What a removal is after, and what it has got. */
struct cut {
    uint64_t first, last;
    void *items[WIDTH];
    size_t count;
};

/* Removes what the range has in the one leaf where its first key belongs. */
static void cut_leaf(struct sorted *map, struct cut *cut)
{
    struct {
        struct sorted_node *branch;
        size_t child;
    } path[TALLEST];
    struct sorted_node *node = map->root;
    size_t depth = 0;

    for (; !node->leaf; depth++) {
        assert(depth < TALLEST);
        path[depth].branch = node;
        path[depth].child = child_for(node, cut->first);
        node = node->slots[path[depth].child].item;
    }
    size_t start = search(node, 0, cut->first), end = start;
    for (; end < node->count && node->slots[end].key <= cut->last; end++)
        cut->items[end - start] = node->slots[end].item;
    cut->count = end - start;
    map->count -= cut->count;
    erase_at(node, start, cut->count);

    for (; depth > 0 && node->count < WIDTH / 4; depth--)
        tidy_child(map, node = path[depth - 1].branch, path[depth - 1].child);
    while (map->root && map->root->count <= (map->root->leaf ? 0 : 1)) {
        struct sorted_node *old = map->root;
        map->root = old->count ? old->slots[0].item : NULL;
        memory_free(map->memory, old);
    }
}

void *sorted_remove(struct sorted *map, uint64_t key)
{
    struct cut cut;

    if (!map->root)
        return NULL;
    cut.first = cut.last = key;
    cut_leaf(map, &cut);
    return cut.count ? cut.items[0] : NULL;
}

void sorted_remove_range(struct sorted *map, uint64_t first, uint64_t last,
                         void (*drop)(void *item, void *arg), void *arg)
{
    const struct sorted_slot *next;
    struct cut cut;

    while (map->root && (next = seek(map->root, first)) && next->key <= last) {
        cut.first = next->key;
        cut.last = last;
        cut_leaf(map, &cut);
        for (size_t i = 0; i < cut.count; i++)
            drop(cut.items[i], arg);
    }
}

static void free_node(struct sorted *map, struct sorted_node *node,
                      void (*drop)(void *item, void *arg), void *arg)
{
    for (size_t i = 0; i < node->count; i++) {
        if (!node->leaf)
            free_node(map, node->slots[i].item, drop, arg);
        else if (drop)
            drop(node->slots[i].item, arg);
    }
    memory_free(map->memory, node);
}

void sorted_clear(struct sorted *map, void (*drop)(void *item, void *arg), void *arg)
{
    if (map->root)
        free_node(map, map->root, drop, arg);
    *map = (struct sorted){.memory = map->memory};
}

/* Frees the last leaf under a node. True if nothing is left of the node. */
static bool shed(struct sorted *map, struct sorted_node *node)
{
    if (node->leaf)
        map->count -= node->count;
    else if (!shed(map, node->slots[node->count - 1].item) || --node->count > 0)
        return false;
    memory_free(map->memory, node);
    return true;
}

void sorted_shed(struct sorted *map)
{
    if (shed(map, map->root))
        map->root = NULL;
}
