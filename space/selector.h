/* Selectors: conditions on a tuple's fields, in the language of docs/selectors.md. */
#ifndef SPACE_SELECTOR_H
#define SPACE_SELECTOR_H

#include "base/memory.h"
#include "space/tuple.h"

struct selector;

/* Copies what it needs of `text`. Blank text gives NULL, which matches everything. */
int selector_compile(struct selector **selector, struct memory *memory, struct slice text,
                     struct error *error);

void selector_free(struct selector *selector);

/* Call a little before matching with one that may be cold. It may be NULL. */
void selector_prefetch(const struct selector *selector);

/* Allocates nothing. */
bool selector_matches(struct selector *selector, struct tuple tuple);

/* A tuple in which this named field is true has only text for names, as from a text protocol. */
#define SELECTOR_TEXTUAL "JMSTextual"

/*
 * The number or boolean that a string spells, which is what it counts as beside one in a textual
 * tuple. Any other value comes back as it is. Indexes go by this whether the tuple is textual or
 * not.
 */
muster_value selector_reading(const muster_value *value);

/* A field that must equal a value in the sense of value_equal, or whose reading must. */
struct equality {
    struct field field;
    muster_value value;
    muster_value twin; /* or this float, to which a large integer rounds; usually MUSTER_ABSENT */
};

/*
 * Up to `room` equalities that every match satisfies, on distinct fields, in an order that depends
 * on the fields alone. They point into the selector.
 */
size_t selector_equalities(const struct selector *selector, struct equality *equalities,
                           size_t room);

#endif
