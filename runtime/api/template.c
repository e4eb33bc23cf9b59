#include "runtime/api/template.h"

#include <stdlib.h>

#include "base/pack.h"
#include "base/utf8.h"
#include "runtime/api/fields.h"
#include "runtime/api/format.h"
#include "runtime/api/status.h"
#include "space/pattern.h"
#include "space/selector.h"

struct muster_template {
    struct fields fields;
    bool rest;
    char *selector;
};

muster_template *muster_template_new(void)
{
    muster_template *pattern = calloc(1, sizeof *pattern);

    if (!pattern)
        (void)api_no_memory();
    return pattern;
}

void muster_template_free(muster_template *pattern)
{
    if (!pattern)
        return;
    fields_free(&pattern->fields);
    free(pattern->selector);
    free(pattern);
}

static int add_word(void *made, const struct format_word *word)
{
    muster_template *pattern = made;
    struct fields *fields = &pattern->fields;

    if (pattern->rest && !word->name.data)
        return api_fail(MUSTER_EINVAL, "only named fields may follow ...");
    if (word->kind == FORMAT_REST) {
        pattern->rest = true;
        return MUSTER_OK;
    }
    if (fields->arity + fields->name_count == MUSTER_MAX_TEMPLATE_FIELDS)
        return api_fail(MUSTER_EINVAL, "a template has at most %d fields; end it with ...",
                        MUSTER_MAX_TEMPLATE_FIELDS);
    if (word->kind == FORMAT_VALUE)
        return fields_add(fields, word->name, &word->value, true);
    if (word->blank > MUSTER_ANY_MAP)
        return api_fail(MUSTER_EINVAL, "there is no such kind of blank");
    muster_value blank = muster_int(word->blank);
    return fields_add(fields, word->name, &blank, false);
}

muster_template *template_from_format(const char *format, va_list *args)
{
    muster_template *pattern = muster_template_new();

    if (format_read(format, args, add_word, pattern) == MUSTER_OK)
        return pattern;
    muster_template_free(pattern);
    return NULL;
}

muster_template *muster_templatef(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    muster_template *pattern = template_from_format(format, &args);
    va_end(args);
    return pattern;
}

int muster_template_add(muster_template *pattern, const char *name, muster_value value)
{
    return add_word(pattern, &(struct format_word){FORMAT_VALUE, slice_of(name), .value = value});
}

int muster_template_blank(muster_template *pattern, const char *name, muster_blank blank)
{
    return add_word(pattern, &(struct format_word){FORMAT_BLANK, slice_of(name), .blank = blank});
}

void muster_template_rest(muster_template *pattern)
{
    pattern->rest = true;
}

static int set_selector(muster_template *pattern, struct slice text)
{
    struct selector *compiled;

    if (!utf8_valid(text.data, text.size))
        return api_fail(MUSTER_EINVAL, "the selector is not valid UTF-8");
    int status = selector_compile(&compiled, NULL, text, api_error());
    if (status)
        return status;
    char *copy = NULL;
    if (compiled) {
        selector_free(compiled);
        if (!(copy = strndup(text.data, text.size)))
            return api_no_memory();
    }
    free(pattern->selector);
    pattern->selector = copy;
    return MUSTER_OK;
}

int muster_template_where(muster_template *pattern, const char *selector)
{
    return set_selector(pattern, slice_of(selector));
}

int template_of_selector(muster_template **pattern, struct slice selector)
{
    if (!(*pattern = muster_template_new()))
        return MUSTER_ENOMEM;
    (*pattern)->rest = true;
    int status = set_selector(*pattern, selector);
    if (status) {
        muster_template_free(*pattern);
        *pattern = NULL;
    }
    return status;
}

int template_pack(struct buffer *out, const muster_template *pattern)
{
    if (!pattern)
        return api_fail(MUSTER_EINVAL, "the template is NULL");
    bool plain = !pattern->rest && !pattern->selector;

    pack_array(out, plain ? 2 : 4);
    pack_array(out, pattern->fields.arity);
    pack_raw(out, buffer_slice(&pattern->fields.positional));
    pack_map(out, pattern->fields.name_count);
    pack_raw(out, buffer_slice(&pattern->fields.named));
    if (!plain) {
        pack_bool(out, pattern->rest);
        pack_str(out, slice_of(pattern->selector));
    }
    return MUSTER_OK;
}

static int test_packed(struct slice packed_template, struct tuple tuple, bool *matches)
{
    struct term terms[MUSTER_MAX_TEMPLATE_FIELDS];
    struct selector *selector;
    struct pattern pattern;
    int status = pattern_parse(&pattern, terms, packed_template, api_error());

    if (status || !pattern_matches(&pattern, tuple) ||
        (status = selector_compile(&selector, NULL, pattern.selector, api_error())))
        return status;
    *matches = !selector || selector_matches(selector, tuple);
    selector_free(selector);
    return MUSTER_OK;
}

int muster_template_test(const muster_template *pattern, const muster_tuple *tuple, bool *matches)
{
    struct buffer packed = {0};

    *matches = false;
    int status =
        tuple ? template_pack(&packed, pattern) : api_fail(MUSTER_EINVAL, "the tuple is NULL");
    if (status)
        return status;
    size_t size = packed.size;
    muster_value fields = muster_tuple_fields(tuple), names = muster_tuple_names(tuple);
    pack_array(&packed, fields.count + 1);
    pack_raw(&packed, value_bytes(&fields));
    pack_value(&packed, &names);
    status = packed.failed ? api_no_memory()
                           : test_packed((struct slice){packed.data, size},
                                         tuple_open(packed.data + size), matches);
    buffer_free(&packed);
    return status;
}
