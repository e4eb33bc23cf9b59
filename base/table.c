/*
 * Extendible hashing. A hash's top bits choose a page from a directory, and its low bits a slot in
 * that page, by linear probing. A full page doubles until it is PAGE_SLOTS wide and then splits, so
 * no step moves more than one page, however large the table.
 */
#include "base/table.h"

#include <assert.h>

enum {
    FEWEST_SLOTS = 4,
    PAGE_SLOTS = 1024,
};

struct table_page {
    size_t count, mask;
    unsigned depth; /* how many top bits its hashes share */
    struct slot {
        uint64_t hash;
        void *item;
    } slots[];
};

static size_t top_bits(uint64_t hash, unsigned depth)
{
    return depth ? (size_t)(hash >> (64 - depth)) : 0;
}

static struct table_page *page_for(const struct table *table, uint64_t hash)
{
    return table->pages[top_bits(hash, table->depth)];
}

static struct table_page *page_new(struct table *table, size_t slots, unsigned depth)
{
    struct table_page *page =
        memory_zalloc(table->memory, sizeof *page + slots * sizeof(struct slot));
    if (page) {
        page->mask = slots - 1;
        page->depth = depth;
    }
    return page;
}

static void page_put(struct table_page *page, struct slot slot)
{
    size_t i = slot.hash & page->mask;
    while (page->slots[i].item)
        i = (i + 1) & page->mask;
    page->slots[i] = slot;
    page->count++;
}

/* Points the directory at `page` for all the hashes that share its top bits with `hash`. */
static void install(struct table *table, struct table_page *page, uint64_t hash)
{
    unsigned spare = table->depth - page->depth;
    size_t first = top_bits(hash, page->depth) << spare;
    for (size_t i = 0; i < (size_t)1 << spare; i++)
        table->pages[first + i] = page;
}

/* Moves a replaced page's items to wherever the directory now sends them. */
static void retire(struct table *table, struct table_page *old)
{
    for (size_t i = 0; i <= old->mask; i++)
        if (old->slots[i].item)
            page_put(page_for(table, old->slots[i].hash), old->slots[i]);
    memory_free(table->memory, old);
}

static bool resize(struct table *table, uint64_t hash, size_t slots)
{
    struct table_page *old = page_for(table, hash);
    struct table_page *page = page_new(table, slots, old->depth);
    if (!page)
        return false;
    install(table, page, hash);
    retire(table, old);
    return true;
}

static bool double_directory(struct table *table)
{
    size_t size = (size_t)2 << table->depth;
    struct table_page **pages = memory_realloc(table->memory, table->pages, size * sizeof *pages);
    if (!pages)
        return false;
    for (size_t i = size; i-- > 0;)
        pages[i] = pages[i / 2];
    table->pages = pages;
    table->depth++;
    return true;
}

static bool split(struct table *table, uint64_t hash)
{
    struct table_page *old = page_for(table, hash);
    if (old->depth == table->depth && !double_directory(table))
        return false;
    struct table_page *near = page_new(table, old->mask + 1, old->depth + 1);
    struct table_page *far = page_new(table, old->mask + 1, old->depth + 1);
    if (!near || !far) {
        memory_free(table->memory, near);
        memory_free(table->memory, far);
        return false;
    }
    install(table, near, hash);
    install(table, far, hash ^ UINT64_C(1) << (63 - old->depth));
    retire(table, old);
    return true;
}

static bool make_room(struct table *table, uint64_t hash)
{
    for (;;) {
        const struct table_page *page = page_for(table, hash);
        size_t slots = page->mask + 1;
        if (page->count < slots - slots / 4)
            return true;
        /* Splitting cannot part equal hashes, so it stops before the directory outgrows the items.
         */
        bool splits = slots >= PAGE_SLOTS && table->count >> page->depth >= 64;
        if (!(splits ? split(table, hash) : resize(table, hash, slots * 2)))
            return false;
    }
}

static bool start(struct table *table)
{
    struct table_page *page = page_new(table, FEWEST_SLOTS, 0);
    table->pages = page ? memory_alloc(table->memory, sizeof *table->pages) : NULL;
    if (!table->pages) {
        memory_free(table->memory, page);
        return false;
    }
    table->pages[0] = page;
    return true;
}

bool table_add(struct table *table, uint64_t hash, void *item)
{
    if (!(table->pages || start(table)) || !make_room(table, hash))
        return false;
    page_put(page_for(table, hash), (struct slot){hash, item});
    table->count++;
    return true;
}

/* A large table's pages have the full width, so the slot need not wait for the page's mask. */
void table_prefetch(const struct table *table, uint64_t hash)
{
    if (table->depth > 0) {
        const struct table_page *page = page_for(table, hash);
        __builtin_prefetch(page);
        __builtin_prefetch(&page->slots[hash % PAGE_SLOTS]);
    }
}

void *table_first(const struct table *table, uint64_t hash, struct probe *probe)
{
    if (table->count == 0)
        return NULL;
    table_prefetch(table, hash);
    *probe = (struct probe){page_for(table, hash), hash, (size_t)hash};
    return table_next(probe);
}

void *table_next(struct probe *probe)
{
    for (;;) {
        const struct slot *slot = &probe->page->slots[probe->next++ & probe->page->mask];
        if (!slot->item || slot->hash == probe->hash)
            return slot->item;
    }
}

void table_replace(const struct probe *probe, void *item)
{
    probe->page->slots[(probe->next - 1) & probe->page->mask].item = item;
}

/* Empties a slot, and moves back into it whatever could no longer be reached across the hole. */
static void page_erase(struct table_page *page, size_t hole)
{
    for (size_t i = (hole + 1) & page->mask; page->slots[i].item; i = (i + 1) & page->mask) {
        if (((i - page->slots[i].hash) & page->mask) >= ((i - hole) & page->mask)) {
            page->slots[hole] = page->slots[i];
            hole = i;
        }
    }
    page->slots[hole].item = NULL;
    page->count--;
}

void table_remove(struct table *table, uint64_t hash, const void *item)
{
    struct table_page *page = page_for(table, hash);
    size_t i = hash & page->mask;

    for (; page->slots[i].item != item; i = (i + 1) & page->mask)
        assert(page->slots[i].item);
    page_erase(page, i);
    table->count--;
    if (page->mask >= 64 && page->count < page->mask / 16)
        resize(table, hash, (page->mask + 1) / 4); /* if this fails the page is merely roomy */
}

size_t table_shed(struct table *table, size_t *place, void (*drop)(void *item, void *arg),
                  void *arg)
{
    struct table_page *page = table->pages[*place];
    size_t count = page->count;

    *place += (size_t)1 << (table->depth - page->depth);
    for (size_t i = 0; drop && i <= page->mask; i++)
        if (page->slots[i].item)
            drop(page->slots[i].item, arg);
    memory_free(table->memory, page);
    if (*place == (size_t)1 << table->depth) {
        memory_free(table->memory, table->pages);
        *table = (struct table){.memory = table->memory};
    }
    return count;
}

void table_clear(struct table *table, void (*drop)(void *item, void *arg), void *arg)
{
    for (size_t place = 0; table->pages;)
        table_shed(table, &place, drop, arg);
}
