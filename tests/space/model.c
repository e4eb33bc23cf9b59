#include "tests/space/model.h"

#include <stdio.h>

#include "base/random.h"
#include "tests/support/json.h"

const char *const model_space_names[MODEL_SPACES] = {"default", "other"};

static int below(uint64_t *random, int bound)
{
    return (int)random_below(random, (uint64_t)bound);
}

struct fact fact_at_random(uint64_t *random)
{
    struct fact fact = {.space = below(random, 8) == 0};

    fact.a = below(random, 4);
    fact.b = below(random, 6);
    fact.c = below(random, 4) - 1;
    fact.longer = below(random, 8) == 0;
    fact.b_is_float = below(random, 6) == 0;
    fact.priority = below(random, 2) ? 4 : below(random, 10);
    fact.key = below(random, 6) ? 0 : 1 + below(random, 8);
    return fact;
}

/* There are 72 shapes, so a space's indexes do not suffice. */
struct question question_at_random(uint64_t *random)
{
    struct question question = {.space = below(random, 8) == 0};

    question.a = below(random, 2) ? below(random, 4) : -1 - below(random, 2);
    question.b = below(random, 3) ? -1 - below(random, 2) : below(random, 6);
    question.c = below(random, 3) ? UNASKED : below(random, 5) - 2;
    question.rest = below(random, 3) == 0;
    question.selector = below(random, 2) ? ANYHOW : below(random, SELECTOR_KINDS);
    question.operand = below(random, 4);
    return question;
}

void fact_pack(struct buffer *out, const struct fact *fact)
{
    char names[32] = "";

    if (fact->c >= 0)
        snprintf(names, sizeof names, "'c':%d", fact->c);
    json_pack_text(out, "['t',%d,%d%s,%s{%s}]", fact->a, fact->b, fact->b_is_float ? ".0" : "",
                   fact->longer ? "0," : "", names);
}

static void spell_term(char text[32], const char *prefix, int term)
{
    if (term >= 0)
        snprintf(text, 32, "%s[%d]", prefix, term);
    else if (term == UNASKED)
        text[0] = '\0';
    else
        snprintf(text, 32, "%s%d", prefix, term == BLANK_INT);
}

void question_pack(struct buffer *out, const struct question *question)
{
    static const char *const selectors[] = {
        [ANYHOW] = "",
        [A_BELOW] = "$2 <",
        [B_EQUALS] = "$3 =",
        [C_MISSING] = "c IS NULL AND 9 >",
        [SUM_ABOVE] = "$2 + $3 - 4 >",
        [A_OR_C] = "$2 = 0 OR c =",
    };
    char a[32], b[32], c[32], selector[64] = "";

    spell_term(a, "", question->a);
    spell_term(b, "", question->b);
    spell_term(c, "'c':", question->c);
    if (question->selector != ANYHOW)
        snprintf(selector, sizeof selector, "%s %d", selectors[question->selector],
                 question->operand);
    json_pack_text(out, "[[['t'],%s,%s],{%s},%s,'%s']", a, b, c, question->rest ? "true" : "false",
                   selector);
}

static bool selects(const struct fact *fact, const struct question *question)
{
    switch (question->selector) {
    case A_BELOW:
        return fact->a < question->operand;
    case B_EQUALS:
        return fact->b == question->operand;
    case C_MISSING:
        return fact->c < 0;
    case SUM_ABOVE:
        return fact->a + fact->b - 4 > question->operand;
    case A_OR_C:
        return fact->a == 0 || fact->c == question->operand;
    default:
        return true;
    }
}

bool fact_matches(const struct fact *fact, const struct question *question)
{
    if (fact->space != question->space || (fact->longer && !question->rest))
        return false;
    if ((question->a >= 0 && fact->a != question->a) ||
        (question->b >= 0 && fact->b != question->b))
        return false;
    if (question->b == BLANK_INT && fact->b_is_float)
        return false;
    if (question->c != UNASKED && (fact->c < 0 || (question->c >= 0 && fact->c != question->c)))
        return false;
    return selects(fact, question);
}

static bool precedes(const struct fact *a, const struct fact *b)
{
    return a->priority != b->priority ? a->priority > b->priority : a->id < b->id;
}

struct fact *model_best(struct model *model, const struct question *question,
                        enum entry_state state, const struct fact *after)
{
    struct fact *best = NULL;

    for (struct fact *fact = model->facts; fact < model->facts + model->count; fact++)
        if (fact->state == state && fact_matches(fact, question) &&
            (!after || precedes(after, fact)) && (!best || precedes(fact, best)))
            best = fact;
    return best;
}

size_t model_count(const struct model *model, const struct question *question,
                   enum entry_state state)
{
    size_t count = 0;

    for (size_t i = 0; i < model->count; i++)
        count += model->facts[i].state == state && fact_matches(&model->facts[i], question);
    return count;
}

struct fact *model_find(struct model *model, uint64_t id)
{
    for (size_t i = 0; i < model->count; i++)
        if (model->facts[i].id == id)
            return &model->facts[i];
    return NULL;
}

void model_remove(struct model *model, struct fact *fact)
{
    *fact = model->facts[--model->count];
}
