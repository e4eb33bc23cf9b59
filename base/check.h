/* What a value must be, beyond well-formed msgpack, to be stored. */
#ifndef BASE_CHECK_H
#define BASE_CHECK_H

#include "base/error.h"
#include "base/value.h"

/*
 * Checks the scanned value at `*at`, and moves past it: strings are UTF-8, no map has a key twice,
 * and arrays and maps nest at most `depth` deep.
 */
int value_check(const char **at, int depth, struct error *error);

/* The same for a map that has been entered, whose keys must be strings and values are fields. */
int value_check_names(muster_value names, struct error *error);

#endif
