/*
 * A discrimination tree. Each edge is a test, a member sits at the end of a path of tests that its
 * matches pass, and members that begin with the same tests share that much of their paths. So
 * `job _` where `size < 9 AND name LIKE 'ab%'` sits at
 *
 *     field $1 -> equal "job" -> field name -> length 2 -> prefix "ab" -> field size -> range < 9
 *
 * A template gives one path, and its selector forks that into one for each way to match. A tuple
 * follows the edges that it passes, and finds them by hashing or in an interval tree without trying
 * the others. The nodes that it has reached wait on a list, so depth costs no stack.
 *
 * Values and prefixes are known by their seeded hashes alone. A collision merges two edges, which
 * costs a needless visit and loses none.
 */
#include "space/sieve.h"

#include <assert.h>

#include "base/equal.h"
#include "base/list.h"
#include "base/random.h"
#include "base/table.h"
#include "space/selector_needs.h"
#include "space/selector_tree.h"
#include "space/sieve_intervals.h"

enum {
    NAME_SIZES = 32
};

/* A field that some edge tests, and its value in the tuple being sifted. */
struct sieve_column {
    struct field field;
    uint64_t hash;
    size_t users;
    uint64_t round; /* the latest in which the tuple had it */
    struct sieve_column *next_present;
    muster_value value;
    uint64_t value_hash;
    bool hashed;
    char name[];
};

enum edge_kind {
    EDGE_FIELD,  /* the tuple has the column, which the edges that follow it then test */
    EDGE_EQUAL,  /* follows a field; the key is the value's hash */
    EDGE_RANGE,  /* follows a field */
    EDGE_LENGTH, /* follows a field; it is a string of at least `key` bytes */
    EDGE_PREFIX, /* follows a length; the key is the hash of that many bytes */
};

struct sieve_edge {
    enum edge_kind kind;
    struct sieve_column *column;
    uint64_t key;
    double low, high;
};

struct sieve_node {
    struct sieve_node *parent;
    struct sieve_edge edge; /* from the parent */
    uint64_t hash;          /* of the whole path */
    struct sieve_node *next_reached;
    struct list places;

    /* The children. All are in the sieve's table, and some must also be found without a key. */
    size_t children, field_count, equal_count;
    struct list fields, lengths;
    struct interval *ranges;
    union {
        struct list link;         /* in the parent's fields or lengths */
        struct interval interval; /* in the parent's ranges */
    };
};

struct sieve_place {
    struct list link;
    struct sieve_node *node;
    struct sieve_member *member;
};

struct sieve_member {
    void *owner;
    uint64_t round; /* the latest in which it was visited */
    size_t count;
    struct sieve_place places[];
};

struct sieve {
    struct memory *memory;
    uint64_t seed;
    struct table columns, nodes;
    size_t name_sizes[NAME_SIZES]; /* counts of the columns, which spare hashing most names */
    struct sieve_node root;
    uint64_t steps;

    /* The state of one sifting. */
    uint64_t round;
    struct sieve_column *present;
    size_t present_count;
    struct sieve_node *reached;
};

static uint64_t mix(uint64_t hash, uint64_t number)
{
    uint64_t state = hash ^ number;
    return random_next(&state);
}

static uint64_t field_hash(const struct sieve *sieve, struct field field)
{
    return field.position ? mix(sieve->seed, field.position) : hash_bytes(field.name, sieve->seed);
}

static struct sieve_column *column_find(const struct sieve *sieve, struct field field)
{
    struct probe probe;
    struct sieve_column *column = table_first(&sieve->columns, field_hash(sieve, field), &probe);

    while (column && !field_equal(column->field, field))
        column = table_next(&probe);
    return column;
}

static struct sieve_column *column_hold(struct sieve *sieve, struct field field)
{
    struct sieve_column *column = column_find(sieve, field);

    if (!column) {
        column = memory_zalloc(sieve->memory, sizeof *column + field.name.size);
        if (!column)
            return NULL;
        column->field = (struct field){field.position, slice_copy(column->name, field.name)};
        column->hash = field_hash(sieve, field);
        if (!table_add(&sieve->columns, column->hash, column)) {
            memory_free(sieve->memory, column);
            return NULL;
        }
        sieve->name_sizes[field.name.size % NAME_SIZES]++;
    }
    column->users++;
    return column;
}

static void column_release(struct sieve *sieve, struct sieve_column *column)
{
    if (--column->users > 0)
        return;
    sieve->name_sizes[column->field.name.size % NAME_SIZES]--;
    table_remove(&sieve->columns, column->hash, column);
    memory_free(sieve->memory, column);
}

static struct sieve_edge field_edge(struct sieve_column *column)
{
    return (struct sieve_edge){EDGE_FIELD, column, .key = column->hash};
}

static uint64_t path_hash(const struct sieve_node *parent, const struct sieve_edge *edge)
{
    return mix(parent->hash + edge->kind, edge->key);
}

static bool edge_equal(const struct sieve_edge *a, const struct sieve_edge *b)
{
    return a->kind == b->kind && a->column == b->column && a->key == b->key && a->low == b->low &&
           a->high == b->high;
}

static struct sieve_node *child_find(const struct sieve *sieve, const struct sieve_node *parent,
                                     const struct sieve_edge *edge)
{
    struct probe probe;
    struct sieve_node *node = table_first(&sieve->nodes, path_hash(parent, edge), &probe);

    if (node)
        prefetch(node, sizeof *node);
    while (node && !(node->parent == parent && edge_equal(&node->edge, edge)))
        node = table_next(&probe);
    return node;
}

static void node_init(struct sieve_node *node, struct sieve_node *parent, struct sieve_edge edge,
                      uint64_t hash)
{
    *node = (struct sieve_node){.parent = parent, .edge = edge, .hash = hash};
    list_init(&node->places);
    list_init(&node->fields);
    list_init(&node->lengths);
}

static void node_attach(struct sieve_node *node)
{
    struct sieve_node *parent = node->parent;

    parent->children++;
    switch (node->edge.kind) {
    case EDGE_FIELD:
        node->edge.column->users++;
        parent->field_count++;
        list_append(&parent->fields, &node->link);
        break;
    case EDGE_EQUAL:
        parent->equal_count++;
        break;
    case EDGE_RANGE:
        node->interval = (struct interval){node->edge.low, node->edge.high, .priority = node->hash};
        parent->ranges = intervals_add(parent->ranges, &node->interval);
        break;
    case EDGE_LENGTH:
        list_append(&parent->lengths, &node->link);
        break;
    case EDGE_PREFIX:
        break;
    }
}

static void node_detach(struct sieve *sieve, struct sieve_node *node)
{
    struct sieve_node *parent = node->parent;

    parent->children--;
    switch (node->edge.kind) {
    case EDGE_FIELD:
        column_release(sieve, node->edge.column);
        parent->field_count--;
        list_remove(&node->link);
        break;
    case EDGE_EQUAL:
        parent->equal_count--;
        break;
    case EDGE_RANGE:
        parent->ranges = intervals_remove(parent->ranges, &node->interval);
        break;
    case EDGE_LENGTH:
        list_remove(&node->link);
        break;
    case EDGE_PREFIX:
        break;
    }
}

/* Frees the end of a path, as far back as it leads to no member. */
static void prune(struct sieve *sieve, struct sieve_node *node)
{
    while (node->parent && node->children == 0 && list_empty(&node->places)) {
        struct sieve_node *parent = node->parent;
        node_detach(sieve, node);
        table_remove(&sieve->nodes, node->hash, node);
        memory_free(sieve->memory, node);
        node = parent;
    }
}

/*
 * Finds or makes a child. If memory runs out, this and the functions built on it prune the path and
 * return NULL, which they also pass on.
 */
static struct sieve_node *extend(struct sieve *sieve, struct sieve_node *parent,
                                 struct sieve_edge edge)
{
    struct sieve_node *node = parent ? child_find(sieve, parent, &edge) : NULL;

    if (node || !parent)
        return node;
    uint64_t hash = path_hash(parent, &edge);
    node = memory_alloc(sieve->memory, sizeof *node);
    if (!node || !table_add(&sieve->nodes, hash, node)) {
        memory_free(sieve->memory, node);
        prune(sieve, parent);
        return NULL;
    }
    node_init(node, parent, edge, hash);
    node_attach(node);
    return node;
}

static struct sieve_node *extend_by_field(struct sieve *sieve, struct sieve_node *node,
                                          struct field field)
{
    if (!node)
        return NULL;
    struct sieve_column *column = column_hold(sieve, field);
    if (!column) {
        prune(sieve, node);
        return NULL;
    }
    node = extend(sieve, node, field_edge(column));
    column_release(sieve, column);
    return node;
}

static struct sieve_edge range_edge(const struct sieve *sieve, double low, double high)
{
    muster_value from = {MUSTER_FLOAT, .real = low}, to = {MUSTER_FLOAT, .real = high};
    uint64_t key = value_hash(&to, value_hash(&from, sieve->seed)); /* alike for 0.0 and -0.0 */
    return (struct sieve_edge){EDGE_RANGE, .key = key, .low = low, .high = high};
}

static struct sieve_edge prefix_edge(const struct sieve *sieve, struct slice prefix)
{
    return (struct sieve_edge){EDGE_PREFIX, .key = hash_bytes(prefix, sieve->seed)};
}

static struct sieve_node *extend_by_need(struct sieve *sieve, struct sieve_node *node,
                                         const struct need *need)
{
    node = extend_by_field(sieve, node, *need->field);
    switch (need->kind) {
    case NEED_EQUAL:
        return extend(
            sieve, node,
            (struct sieve_edge){EDGE_EQUAL, .key = value_hash(&need->value, sieve->seed)});
    case NEED_PREFIX:
        node = extend(sieve, node, (struct sieve_edge){EDGE_LENGTH, .key = need->prefix.size});
        return extend(sieve, node, prefix_edge(sieve, need->prefix));
    case NEED_RANGE:
        return extend(sieve, node, range_edge(sieve, need->low, need->high));
    default:
        return node;
    }
}

static struct sieve_node *template_path(struct sieve *sieve, const struct pattern *pattern)
{
    struct sieve_node *node = &sieve->root;

    for (size_t i = 0; i < pattern->count; i++) {
        const struct term *term = &pattern->terms[i];
        if (!term_is_blank(term))
            node = extend_by_need(sieve, node,
                                  &(struct need){NEED_EQUAL, &term->field, .value = term->value});
        else if (term->field.position == 0)
            node = extend_by_field(sieve, node, term->field);
    }
    return node;
}

static struct sieve_node *way_path(struct sieve *sieve, struct sieve_node *node, struct ways *ways)
{
    struct need way[WAY_MAX_NEEDS];
    size_t count = ways_next(ways, way);

    for (size_t i = 0; i < count; i++)
        node = extend_by_need(sieve, node, &way[i]);
    return node;
}

/* Gives the member a place for each of `count` ways, or with no ways, one for the template. */
static bool settle(struct sieve *sieve, struct sieve_member *member, const struct pattern *pattern,
                   struct ways *ways, size_t count)
{
    struct sieve_node *fork = count > 0 ? template_path(sieve, pattern) : NULL;

    while (member->count < count) {
        struct sieve_node *node = ways ? way_path(sieve, fork, ways) : fork;
        if (!node)
            return false;
        struct sieve_place *place = &member->places[member->count++];
        *place = (struct sieve_place){.node = node, .member = member};
        list_append(&node->places, &place->link);
    }
    return true;
}

static struct sieve_member *member_new(struct sieve *sieve, const struct pattern *pattern,
                                       struct ways *ways, void *owner)
{
    size_t count = ways ? ways->count : 1;
    struct sieve_member *member =
        memory_alloc(sieve->memory, sizeof *member + count * sizeof(struct sieve_place));

    if (!member)
        return NULL;
    *member = (struct sieve_member){.owner = owner};
    if (settle(sieve, member, pattern, ways, count))
        return member;
    sieve_remove(sieve, member);
    return NULL;
}

struct sieve_member *sieve_add(struct sieve *sieve, const struct pattern *pattern,
                               const struct selector *selector, void *owner)
{
    struct sieve_member *member = NULL;
    struct ways ways;

    if (!selector)
        return member_new(sieve, pattern, NULL, owner);
    if (ways_find(&ways, selector, sieve->memory))
        member = member_new(sieve, pattern, &ways, owner);
    ways_free(&ways);
    return member;
}

void sieve_remove(struct sieve *sieve, struct sieve_member *member)
{
    for (size_t i = 0; i < member->count; i++) {
        list_remove(&member->places[i].link);
        prune(sieve, member->places[i].node);
    }
    memory_free(sieve->memory, member);
}

struct sieve *sieve_new(struct memory *memory, uint64_t seed)
{
    struct sieve *sieve = memory_alloc(memory, sizeof *sieve);

    if (!sieve)
        return NULL;
    *sieve = (struct sieve){memory, seed, .columns.memory = memory, .nodes.memory = memory};
    node_init(&sieve->root, NULL, (struct sieve_edge){0}, random_next(&seed));
    return sieve;
}

void sieve_free(struct sieve *sieve)
{
    if (!sieve)
        return;
    assert(sieve->root.children == 0 && list_empty(&sieve->root.places));
    table_clear(&sieve->columns, NULL, NULL);
    table_clear(&sieve->nodes, NULL, NULL);
    memory_free(sieve->memory, sieve);
}

/* Gives the value at `at` to the field's column, if it has one. Returns what follows the value. */
static const char *read_field(struct sieve *sieve, struct field field, const char *at)
{
    bool possible = sieve->name_sizes[field.name.size % NAME_SIZES] > 0;
    struct sieve_column *column = possible ? column_find(sieve, field) : NULL;

    sieve->steps++;
    if (!column)
        return value_skip(at, 1);
    column->round = sieve->round;
    column->hashed = false;
    column->next_present = sieve->present;
    sieve->present = column;
    sieve->present_count++;
    return value_decode(at, &column->value);
}

static void read_tuple(struct sieve *sieve, struct tuple tuple)
{
    const char *at = tuple.fields;
    muster_value names, key;

    sieve->present = NULL;
    sieve->present_count = 0;
    for (size_t i = 1; i <= tuple.arity; i++) {
        if (sieve->present_count == sieve->columns.count)
            return;
        at = read_field(sieve, (struct field){.position = i}, at);
    }
    at = value_enter(at, &names);
    for (size_t i = 0; i < names.count && sieve->present_count < sieve->columns.count; i++) {
        at = value_enter(at, &key);
        at = read_field(sieve, (struct field){.name = value_bytes(&key)}, at);
    }
}

/* One try at an edge, which led to `node` or to nothing. */
static void reach(struct sieve *sieve, struct sieve_node *node)
{
    sieve->steps++;
    if (node) {
        node->next_reached = sieve->reached;
        sieve->reached = node;
    }
}

static void reach_range(struct interval *interval, void *sieve)
{
    reach(sieve, CONTAINER_OF(interval, struct sieve_node, interval));
}

static void follow(struct sieve *sieve, const struct sieve_node *node, struct sieve_edge edge)
{
    reach(sieve, child_find(sieve, node, &edge));
}

/* Goes through the node's fields or the tuple's, whichever are fewer. */
static void follow_fields(struct sieve *sieve, struct sieve_node *node)
{
    if (node->field_count > sieve->present_count) {
        for (struct sieve_column *column = sieve->present; column; column = column->next_present)
            follow(sieve, node, field_edge(column));
        return;
    }
    LIST_EACH (link, &node->fields) {
        struct sieve_node *child = CONTAINER_OF(link, struct sieve_node, link);
        reach(sieve, child->edge.column->round == sieve->round ? child : NULL);
    }
}

static void follow_prefixes(struct sieve *sieve, struct sieve_node *node, struct slice text)
{
    LIST_EACH (link, &node->lengths) {
        const struct sieve_node *length = CONTAINER_OF(link, struct sieve_node, link);
        if (length->edge.key <= text.size)
            follow(sieve, length, prefix_edge(sieve, (struct slice){text.data, length->edge.key}));
        else
            reach(sieve, NULL);
    }
}

static void follow_ranges(struct sieve *sieve, struct sieve_node *node, const muster_value *value)
{
    if (!selector_is_number(value))
        return;
    size_t steps = intervals_stab(node->ranges, selector_real(value), reach_range, sieve);
    sieve->steps += steps;
}

/* The tuple may be textual. A node must not be reached twice, even if the two hashes collide. */
static void follow_reading(struct sieve *sieve, struct sieve_node *node,
                           const struct sieve_column *column)
{
    muster_value reading = selector_reading(&column->value);

    if (reading.type == MUSTER_STR)
        return;
    uint64_t hash = value_hash(&reading, sieve->seed);
    if (node->equal_count > 0 && hash != column->value_hash)
        follow(sieve, node, (struct sieve_edge){EDGE_EQUAL, .key = hash});
    follow_ranges(sieve, node, &reading);
}

static void follow_value(struct sieve *sieve, struct sieve_node *node, struct sieve_column *column)
{
    const muster_value *value = &column->value;

    if (node->equal_count > 0) {
        if (!column->hashed)
            column->value_hash = value_hash(value, sieve->seed);
        column->hashed = true;
        follow(sieve, node, (struct sieve_edge){EDGE_EQUAL, .key = column->value_hash});
    }
    if (value->type != MUSTER_STR) {
        follow_ranges(sieve, node, value);
        return;
    }
    follow_prefixes(sieve, node, value_bytes(value));
    if (column->field.position == 0)
        follow_reading(sieve, node, column);
}

void sieve_sift(struct sieve *sieve, struct tuple tuple, void (*visit)(void *owner, void *arg),
                void *arg)
{
    sieve->round++;
    read_tuple(sieve, tuple);
    reach(sieve, &sieve->root);
    for (struct sieve_node *node; (node = sieve->reached);) {
        sieve->reached = node->next_reached;
        LIST_EACH (link, &node->places) {
            struct sieve_member *member = CONTAINER_OF(link, struct sieve_place, link)->member;
            if (member->round != sieve->round)
                visit(member->owner, arg);
            member->round = sieve->round;
        }
        follow_fields(sieve, node);
        if (node->edge.column)
            follow_value(sieve, node, node->edge.column);
    }
}

uint64_t sieve_steps(const struct sieve *sieve)
{
    return sieve->steps;
}
