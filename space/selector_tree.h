/*
 * A compiled selector, as the files of this module share it.
 *
 * The parser spells BETWEEN, signs and the NOT forms of predicates with the few kinds below. A run
 * of operators of one precedence is a list, so a tree is only as deep as its text is nested, and
 * the limit on nesting bounds every recursion over it.
 */
#ifndef SPACE_SELECTOR_TREE_H
#define SPACE_SELECTOR_TREE_H

#include "space/selector.h"

enum expression_kind {
    EXPRESSION_LITERAL,
    EXPRESSION_FIELD,
    EXPRESSION_ARITHMETIC, /* of the list that starts at `operand`, from left to right */
    EXPRESSION_AND,        /* of such a list */
    EXPRESSION_OR,         /* of such a list */
    EXPRESSION_NOT,
    EXPRESSION_COMPARE,
    EXPRESSION_IN,
    EXPRESSION_LIKE,
    EXPRESSION_IS_NULL,
};

/* How two values stand. A comparison is the set of those that make it TRUE: <= is LESS | SAME. */
enum ordering {
    ORDER_LESS = 1,
    ORDER_SAME = 2,
    ORDER_MORE = 4,
    ORDER_APART = 8, /* unequal, with neither the lesser: strings, booleans, NaN */
    ORDER_UNEQUAL = ORDER_LESS | ORDER_MORE | ORDER_APART,
};

/* A field that the selector names, and its value in the tuple that is being matched. */
struct binding {
    struct field field;
    muster_value value;
    muster_value reading; /* the same, unless the tuple is textual */
};

struct expression {
    enum expression_kind kind;
    char symbol;             /* in arithmetic, the + - * or / before it */
    struct expression *next; /* in its parent's list */
    union {
        muster_value literal;
        const struct binding *binding;
        struct {
            struct expression *operand;
            union {
                struct {
                    struct expression *right;
                    unsigned orders;
                } compare;
                struct {
                    const muster_value *values; /* sorted by selector_sort_list */
                    size_t count;
                } in;
                struct slice like; /* in the form of selector_like.h */
            };
        };
    };
};

struct selector {
    struct memory *memory;
    struct selector_chunk *chunks; /* hold all that the other members point to */
    struct expression *root;
    struct binding *bindings; /* sorted by selector_field_order */
    size_t binding_count;
    size_t literal_count;
    uint64_t *like_scratch;
};

/* Memory that lasts as long as the selector, or NULL. */
void *selector_alloc(struct selector *selector, size_t size);

/* Fills in a new selector from its text. Blank text leaves the root NULL. */
int selector_parse(struct selector *selector, struct slice text, struct error *error);

/* Positions in order, then names. */
int selector_field_order(struct field a, struct field b);

/* Sorts an IN list, which is all strings or all numbers, and returns how many are distinct. */
size_t selector_sort_list(muster_value *values, size_t count);

/* `a symbol b`, which is MUSTER_ABSENT if it is UNKNOWN. */
muster_value selector_calculate(const muster_value *a, char symbol, const muster_value *b);

static inline bool selector_is_number(const muster_value *value)
{
    return value->type == MUSTER_INT || value->type == MUSTER_UINT || value->type == MUSTER_FLOAT;
}

/* A number, promoted as Java does it. */
static inline double selector_real(const muster_value *number)
{
    return number->type == MUSTER_INT    ? (double)number->integer
           : number->type == MUSTER_UINT ? (double)number->uinteger
                                         : number->real;
}

#endif
