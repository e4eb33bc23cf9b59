/*
 * A naive tuple space to hold the real one against: a flat array, searched from end to end, with a
 * matcher of its own. Its tuples are ["t", a, b] or ["t", a, b, 0], with or without a named `c`.
 */
#ifndef TESTS_SPACE_MODEL_H
#define TESTS_SPACE_MODEL_H

#include "base/buffer.h"
#include "space/entry.h"

enum {
    MODEL_MOST = 400,
    MODEL_SPACES = 2,
};

struct fact {
    uint64_t id;
    int space, a, b, c; /* c is negative if there is none */
    bool longer, b_is_float;
    int priority, key; /* 0 for no key */
    int64_t expires_ms;
    enum entry_state state;
    uint32_t attempts;
    int64_t until_ms; /* the end of its delay or its lease */
    uint64_t token;
    struct lease_terms terms;
};

struct question {
    int space;
    int a, b, c; /* a value, or one of these: */
    bool rest;
    enum {
        ANYHOW,
        A_BELOW,
        B_EQUALS,
        C_MISSING,
        SUM_ABOVE,
        A_OR_C,
        SELECTOR_KINDS
    } selector;
    int operand;
};

enum {
    BLANK = -1,
    BLANK_INT = -2,
    UNASKED = -3, /* only for c */
};

struct model {
    struct fact facts[MODEL_MOST];
    size_t count;
};

extern const char *const model_space_names[MODEL_SPACES];

struct fact fact_at_random(uint64_t *random);
struct question question_at_random(uint64_t *random);

void fact_pack(struct buffer *out, const struct fact *fact);
void question_pack(struct buffer *out, const struct question *question);

bool fact_matches(const struct fact *fact, const struct question *question);

/* The best match in that state that comes after `after`, which may be NULL; or NULL. */
struct fact *model_best(struct model *model, const struct question *question,
                        enum entry_state state, const struct fact *after);

size_t model_count(const struct model *model, const struct question *question,
                   enum entry_state state);

struct fact *model_find(struct model *model, uint64_t id);
void model_remove(struct model *model, struct fact *fact);

#endif
