/* Tuples, templates and selectors from text, for the tests in this folder. */
#ifndef TESTS_SELECTOR_FIXTURE_H
#define TESTS_SELECTOR_FIXTURE_H

#include <jansson.h>

#include "base/buffer.h"
#include "space/pattern.h"
#include "space/selector.h"
#include "tests/support/test.h"

void append(struct buffer *text, const char *format, ...) MUSTER_FORMAT(2, 3);

/*
 * Packs JSON. A string that starts with # is a value that JSON lacks: "#nan", "#inf", "#-inf",
 * "#bytes", or an unsigned integer such as "#18446744073709551615".
 */
void pack_json(struct buffer *out, json_t *json);

/* These take JSON in which ' stands for ", and return a view of `storage`, which they overwrite. */
struct tuple tuple_from(struct buffer *storage, const char *json);
struct pattern pattern_from(struct buffer *storage, const char *json); /* free its terms */

/* Fails the test if the text is refused. */
struct selector *compile(struct memory *memory, struct slice text);

/* Whether an index that went by selector_equalities would find the tuple. */
bool meets_equalities(const struct selector *selector, struct tuple tuple);

#endif
