/*
 * Selectors, and templates and tuples as they travel. A cue is a selector's text, a tuple, or else
 * a template. Each tuple is sifted, and the sieve must find all that a scan of the templates does.
 */
#include "space/sieve.h"
#include "tests/fuzz/script.h"
#include "tests/selector/fixture.h"

enum {
    MOST_MEMBERS = 16
};

struct member {
    struct slice bytes;
    struct term terms[MUSTER_MAX_TEMPLATE_FIELDS];
    struct pattern pattern;
    struct selector *selector;
    struct sieve_member *handle;
    int visits;
};

static struct member members[MOST_MEMBERS];

static bool parse(struct member *member, struct cue cue, struct memory *memory)
{
    bool is_text = cue.value.type == MUSTER_STR;
    struct error error;

    member->bytes = exact_copy(is_text ? value_bytes(&cue.value) : cue.msgpack);
    member->pattern = (struct pattern){.rest = true, .selector = member->bytes};
    int status =
        is_text ? MUSTER_OK : pattern_parse(&member->pattern, member->terms, member->bytes, &error);
    struct slice text = member->pattern.selector;

    if (!status && utf8_valid(text.data, text.size) &&
        !(status = selector_compile(&member->selector, memory, text, &error)))
        return true;
    must(status == MUSTER_OK || status == MUSTER_EINVAL);
    exact_free(member->bytes);
    return false;
}

static void count_visit(void *member, void *arg)
{
    (void)arg;
    ((struct member *)member)->visits++;
}

static void sift(struct sieve *sieve, size_t count, struct slice msgpack)
{
    struct slice copy = exact_copy(msgpack);
    struct tuple tuple = tuple_open(copy.data);

    sieve_sift(sieve, tuple, count_visit, NULL);
    for (struct member *member = members; member < members + count; member++) {
        bool selected = selector_matches(member->selector, tuple);
        must(member->visits <= 1);
        must(member->visits || !selected || !pattern_matches(&member->pattern, tuple));
        must(!selected || meets_equalities(member->selector, tuple));
        member->visits = 0;
    }
    exact_free(copy);
}

void fuzz_try(struct slice input)
{
    struct reader cues = script_open(input);
    struct memory memory = {0};
    struct sieve *sieve = sieve_new(&memory, 1);
    struct member *end = members;
    struct error error;

    must(sieve);
    for (struct cue cue; script_next(&cues, &cue);) {
        if (tuple_check(cue.msgpack, &error) == MUSTER_OK) {
            sift(sieve, (size_t)(end - members), cue.msgpack);
        } else if (end < members + MOST_MEMBERS && parse(end, cue, &memory)) {
            must((end->handle = sieve_add(sieve, &end->pattern, end->selector, end)));
            end++;
        }
    }
    for (struct member *member = members; member < end; member++) {
        sieve_remove(sieve, member->handle);
        selector_free(member->selector);
        exact_free(member->bytes);
    }
    sieve_free(sieve);
    must(memory.used == 0);
}

void fuzz_sow(void)
{
    sow_json("['a = 1 AND (b <> `x` OR NOT c)','a >= 0.5e0 AND a < 0x1F',[{'a':1,'c':false}]]");
    sow_json("['$1 LIKE `a!%_%é` ESCAPE `!`','$1 NOT LIKE `%b_c%`','$1 LIKE `a%`',['a%bcé',{}]]");
    sow_json("['a IN (1, 2.5, -017) OR b NOT IN (`x`, `it``s`)',[{'a':2.5}],[{'b':'y'}]]");
    sow_json("['a BETWEEN -1 AND 2 * (b + 1_000L) / 0b11','a IS NOT NULL',[{'a':1,'b':7}]]");
    sow_json("['a = 9007199254740993','a > 0x1.8p3',[{'a':9007199254740992.0}]]");
    sow_json("['a > 10 AND b = TRUE','a = 10.5',[{'JMSTextual':true,'a':'10.50','b':'true'}]]");
    sow_json("[[[['job'],1],{'k':[{'x':[1],'y':2}],'l':0},false,'$2 < 3'],[[[1.0]],{},true],"
             "['job',2,{'k':{'y':2,'x':[1.0]},'l':null}],[1,'x',{}]]");
    sow_words("AND OR NOT BETWEEN IN LIKE ESCAPE IS NULL TRUE FALSE <> <= >= $1 $2 '' % _ 0x 0b e- "
              "1e308 0.0 -9223372036854775808 9007199254740992 JMSTextual");
}
