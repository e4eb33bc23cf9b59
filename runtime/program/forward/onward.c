#include "runtime/program/forward/onward.h"

#include "runtime/program/notation/copy.h"

#define VIA "JMSVia"

enum {
    MAX_ID_BYTES = MUSTER_MAX_SELECTOR_BYTES / 8,
    MAX_LIST_BYTES = MUSTER_MAX_SELECTOR_BYTES / 2, /* and one more id, be it all quotes */
};

static struct slice text_of(muster_value value)
{
    return value.type == MUSTER_STR ? (struct slice){value.data, value.size} : slice_of("");
}

bool onward_has_left(const muster_tuple *message, const char *site)
{
    struct slice via = text_of(muster_tuple_named(message, VIA));
    return memmem(via.data, via.size, site, strlen(site)) != NULL;
}

static int add_via(muster_tuple *copy, struct slice before, const char *site,
                   struct problem *problem)
{
    struct text via = {0};

    text_add(&via, before.data, before.size);
    text_put(&via, before.size ? " " : "");
    text_put(&via, site);
    int code =
        via.failed
            ? problem_no_memory(problem)
            : problem_check(problem, muster_tuple_add(copy, VIA, muster_strn(via.data, via.size)));
    text_free(&via);
    return code;
}

/* The lifetime is the source's own count, so no two clocks are ever compared. */
int onward_copy(const muster_tuple *message, const char *site, int64_t age_ms, muster_tuple **copy,
                struct problem *problem)
{
    struct slice mode = text_of(muster_tuple_named(message, "JMSDeliveryMode"));
    int64_t lifetime_ms = muster_tuple_lifetime(message);

    if (!(*copy = muster_tuple_new()))
        return problem_no_memory(problem);
    muster_tuple_set_transient(*copy, slice_equal(mode, slice_of("NON_PERSISTENT")));
    int status = muster_tuple_set_priority(*copy, muster_tuple_priority(message));
    if (!status && lifetime_ms)
        status = muster_tuple_set_ttl(*copy, MAX(lifetime_ms - age_ms, 1));
    int code = problem_check(problem, status);
    if (!code)
        code = tuple_copy_fields(*copy, message, 1, VIA, problem);
    return code ? code : add_via(*copy, text_of(muster_tuple_named(message, VIA)), site, problem);
}

/* Frees the selector. */
static int make_pattern(struct text *selector, muster_template **pattern)
{
    int status = MUSTER_ENOMEM;

    if ((*pattern = muster_templatef("...")) && !selector->failed)
        status = muster_template_where(*pattern, text_slice(selector).data);
    text_free(selector);
    return status;
}

int onward_pattern(const char *where, const char *site, muster_template **pattern)
{
    struct text selector = {0};

    if (where && where[strspn(where, " \t\n\r\f")])
        text_format(&selector, "(%s) AND ", where);
    text_format(&selector, "(" VIA " IS NULL OR " VIA " NOT LIKE '%%%s%%')", site);
    return make_pattern(&selector, pattern);
}

muster_value onward_id(const muster_tuple *message)
{
    muster_value id = muster_tuple_named(message, "JMSMessageID");
    bool fits = id.type == MUSTER_STR && id.size <= MAX_ID_BYTES && !text_has_nul(text_of(id));

    return fits ? id : muster_nil();
}

static void add_literal(struct text *selector, struct slice text)
{
    text_put(selector, "'");
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'')
            text_put(selector, "'");
        text_add(selector, text.data + i, 1);
    }
    text_put(selector, "'");
}

int onward_pattern_of_ids(muster_value *ids, muster_template **pattern)
{
    struct text selector = {0};
    muster_value id;

    text_put(&selector, "JMSMessageID IN ");
    for (const char *mark = "("; selector.size < MAX_LIST_BYTES && muster_array_next(ids, &id);
         mark = ",") {
        text_put(&selector, mark);
        add_literal(&selector, text_of(id));
    }
    text_put(&selector, ")");
    return make_pattern(&selector, pattern);
}
