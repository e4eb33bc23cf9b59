/*
 * When two values are the same: numbers by value, exactly, and maps whatever their order. NaN
 * equals NaN, so that every stored value can be found again. Maps must have passed value_check.
 */
#ifndef BASE_EQUAL_H
#define BASE_EQUAL_H

#include "base/value.h"

bool value_equal(const muster_value *a, const muster_value *b);

/* Equal values hash alike. To hash several, pass each one's hash as the next one's seed. */
uint64_t value_hash(const muster_value *value, uint64_t seed);

uint64_t hash_bytes(struct slice bytes, uint64_t seed);

/* Finds a key that the map has twice. MUSTER_OK if there is none, MUSTER_EINVAL or MUSTER_ENOMEM.
 */
int map_find_repeat(const muster_value *map, muster_value *key);

#endif
