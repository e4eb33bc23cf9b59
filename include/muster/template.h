/*
 * Templates: which tuples a call is about.
 *
 * A template matches the tuples that have as many fields as it has, each equal to its value or of
 * its blank's type, and the named fields that it gives, whatever others they have. Numbers are
 * equal by value, and maps whatever their order. Calls copy the templates that they are given.
 */
#ifndef MUSTER_TEMPLATE_H
#define MUSTER_TEMPLATE_H

#include "muster/tuple.h"

typedef struct muster_template muster_template;

/* The numbers also travel on the wire. */
typedef enum muster_blank {
    MUSTER_ANY,
    MUSTER_ANY_INT,
    MUSTER_ANY_FLOAT,
    MUSTER_ANY_STR,
    MUSTER_ANY_BOOL,
    MUSTER_ANY_BYTES,
    MUSTER_ANY_ARRAY,
    MUSTER_ANY_MAP,
} muster_blank;

/* A template with no fields yet, or NULL. */
MUSTER_API muster_template *muster_template_new(void);

/*
 * A template from words, or NULL. It takes the words of muster_tuplef, the blanks _ :int :float
 * :str :bool :bytes :array :map, and ... for any further fields: "job :int kind=%s ...".
 */
MUSTER_API muster_template *muster_templatef(const char *format, ...) MUSTER_FORMAT(1, 2);

MUSTER_API void muster_template_free(muster_template *pattern);

/* Appends a field: a named one if `name` is not NULL. */
MUSTER_API int muster_template_add(muster_template *pattern, const char *name, muster_value value);
MUSTER_API int muster_template_blank(muster_template *pattern, const char *name,
                                     muster_blank blank);

/* Lets matches have further fields. */
MUSTER_API void muster_template_rest(muster_template *pattern);

/* Narrows the template by a selector, such as "size < 100 AND $2 LIKE '%.c'". Checks it now. */
MUSTER_API int muster_template_where(muster_template *pattern, const char *selector);

/* Finds whether the tuple matches, as a node would. */
MUSTER_API int muster_template_test(const muster_template *pattern, const muster_tuple *tuple,
                                    bool *matches);

/* The blank that a word such as ":int" spells. False if it spells none. */
MUSTER_API bool muster_blank_parse(const char *word, size_t size, muster_blank *blank);

#endif
