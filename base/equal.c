#include "base/equal.h"

#include <math.h>
#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/random.h"

/* Maps up to this size are searched pair by pair, and larger ones sorted by their keys' hashes. */
enum {
    SMALL_MAP = 8
};

/* A whole float becomes the integer that it equals, so that each number has one form. */
static muster_value canonical(const muster_value *value)
{
    if (value->type != MUSTER_FLOAT)
        return *value;
    double real = value->real;
    if (real >= -0x1p63 && real < 0x1p63 && real == (double)(int64_t)real)
        return (muster_value){MUSTER_INT, .integer = (int64_t)real};
    if (real >= 0x1p63 && real < 0x1p64)
        return (muster_value){MUSTER_UINT, .uinteger = (uint64_t)real};
    return (muster_value){MUSTER_FLOAT, .real = isnan(real) ? NAN : real};
}

static uint64_t mix(uint64_t seed, uint64_t number)
{
    uint64_t state = random_next(&seed) ^ number;
    return random_next(&state);
}

uint64_t hash_bytes(struct slice bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.size ? bytes.data : "", bytes.size, seed);
}

static uint64_t hash_items(const muster_value *container, uint64_t seed)
{
    const char *at = container->data;
    uint64_t hash = seed;

    for (size_t i = 0; i < container->count; i++) {
        muster_value item, key;
        if (container->type == MUSTER_MAP) {
            at = value_decode(value_decode(at, &key), &item);
            hash += value_hash(&item, value_hash(&key, seed)); /* a sum has no order */
        } else {
            at = value_decode(at, &item);
            hash = value_hash(&item, hash);
        }
    }
    return mix(hash, container->count);
}

uint64_t value_hash(const muster_value *value, uint64_t seed)
{
    muster_value plain = canonical(value);

    seed += plain.type;
    switch (plain.type) {
    case MUSTER_BOOL:
        return mix(seed, plain.boolean);
    case MUSTER_INT:
    case MUSTER_UINT:
    case MUSTER_FLOAT:
        return mix(seed, plain.uinteger);
    case MUSTER_ARRAY:
    case MUSTER_MAP:
        return hash_items(&plain, seed);
    case MUSTER_EXT:
        return hash_bytes(value_bytes(&plain), mix(seed, (uint8_t)plain.ext_type));
    default:
        return hash_bytes(value_bytes(&plain), seed);
    }
}

static bool items_equal(const char *a, const char *b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        muster_value x, y;
        a = value_decode(a, &x);
        b = value_decode(b, &y);
        if (!value_equal(&x, &y))
            return false;
    }
    return true;
}

struct hashed_pair {
    uint64_t key_hash;
    const char *at;
};

static int by_key_hash(const void *a, const void *b)
{
    uint64_t x = ((const struct hashed_pair *)a)->key_hash,
             y = ((const struct hashed_pair *)b)->key_hash;
    return (x > y) - (x < y);
}

/* The map's pairs, sorted. The seed depends on every key, so keys cannot be chosen to collide. */
static struct hashed_pair *sort_pairs(const muster_value *map, uint64_t seed)
{
    struct hashed_pair *pairs = malloc(map->count * sizeof *pairs);
    const char *at = map->data;

    if (!pairs)
        return NULL;
    for (size_t i = 0; i < map->count; i++) {
        muster_value key;
        const char *item = value_decode(at, &key);
        pairs[i] = (struct hashed_pair){value_hash(&key, seed), at};
        at = value_skip(item, 1);
    }
    qsort(pairs, map->count, sizeof *pairs, by_key_hash);
    return pairs;
}

/* The first of `count` pairs from `at` whose key equals the one at `key`, or NULL. */
static const char *search_pairs(const char *at, size_t count, const char *key)
{
    for (; count > 0; count--, at = value_skip(at, 2))
        if (items_equal(at, key, 1))
            return at;
    return NULL;
}

static const char *search_sorted(const struct hashed_pair *pairs, size_t count,
                                 struct hashed_pair wanted)
{
    const struct hashed_pair *pair = bsearch(&wanted, pairs, count, sizeof *pairs, by_key_hash);
    if (!pair)
        return NULL;
    while (pair > pairs && pair[-1].key_hash == wanted.key_hash)
        pair--;
    for (; pair < pairs + count && pair->key_hash == wanted.key_hash; pair++)
        if (pair->at != wanted.at && items_equal(pair->at, wanted.at, 1))
            return pair->at;
    return NULL;
}

static bool maps_equal(const muster_value *a, const muster_value *b)
{
    uint64_t seed = a->count > SMALL_MAP ? hash_bytes(value_bytes(b), 0) : 0;
    struct hashed_pair *pairs = a->count > SMALL_MAP ? sort_pairs(b, seed) : NULL;
    const char *at = a->data;
    bool equal = true;

    for (size_t i = 0; equal && i < a->count; i++) {
        muster_value key;
        const char *item = value_decode(at, &key);
        const char *twin =
            pairs ? search_sorted(pairs, b->count, (struct hashed_pair){value_hash(&key, seed), at})
                  : search_pairs(b->data, b->count, at);
        equal = twin && items_equal(item, value_skip(twin, 1), 1);
        at = value_skip(item, 1);
    }
    free(pairs);
    return equal;
}

bool value_equal(const muster_value *a, const muster_value *b)
{
    if (a->type == MUSTER_STR) /* by far the most common */
        return b->type == MUSTER_STR && slice_equal(value_bytes(a), value_bytes(b));
    muster_value x = canonical(a), y = canonical(b);

    if (x.type != y.type)
        return false;
    switch (x.type) {
    case MUSTER_BOOL:
        return x.boolean == y.boolean;
    case MUSTER_INT:
    case MUSTER_UINT:
    case MUSTER_FLOAT:
        return x.uinteger == y.uinteger;
    case MUSTER_ARRAY:
        return x.count == y.count && items_equal(x.data, y.data, x.count);
    case MUSTER_MAP:
        return x.count == y.count &&
               (slice_equal(value_bytes(&x), value_bytes(&y)) || maps_equal(&x, &y));
    case MUSTER_EXT:
        return x.ext_type == y.ext_type && slice_equal(value_bytes(&x), value_bytes(&y));
    default:
        return slice_equal(value_bytes(&x), value_bytes(&y));
    }
}

int map_find_repeat(const muster_value *map, muster_value *key)
{
    const char *repeat = NULL;

    if (map->count <= SMALL_MAP) {
        const char *at = map->data;
        for (size_t i = 1; !repeat && i < map->count; i++) {
            at = value_skip(at, 2);
            repeat = search_pairs(map->data, i, at);
        }
    } else {
        struct hashed_pair *pairs = sort_pairs(map, hash_bytes(value_bytes(map), 0));
        if (!pairs)
            return MUSTER_ENOMEM;
        for (size_t i = 1; !repeat && i < map->count; i++)
            if (pairs[i].key_hash == pairs[i - 1].key_hash)
                repeat = search_sorted(pairs, map->count, pairs[i]);
        free(pairs);
    }
    if (!repeat)
        return MUSTER_OK;
    value_decode(repeat, key);
    return MUSTER_EINVAL;
}
