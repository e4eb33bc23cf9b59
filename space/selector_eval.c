/* Runs a selector: one pass over the tuple binds its fields, and then the tree decides. */
#include <stdlib.h>

#include "space/selector_like.h"
#include "space/selector_tree.h"

#define SIGN_OF(a, b) (((a) > (b)) - ((a) < (b)))

/* In this order, AND is the least of its operands and OR the greatest. */
enum truth {
    IS_FALSE,
    IS_UNKNOWN,
    IS_TRUE,
};

static const muster_value null = {.type = MUSTER_ABSENT};

static enum truth decide(const struct selector *selector, const struct expression *expression);

static enum truth truth_of(bool boolean)
{
    return boolean ? IS_TRUE : IS_FALSE;
}

static bool is_null(const muster_value *value)
{
    return value->type == MUSTER_ABSENT || value->type == MUSTER_NIL;
}

/* Unsigned arithmetic wraps, as Java's does. */
static muster_value calculate_exact(int64_t a, char symbol, int64_t b)
{
    uint64_t x = (uint64_t)a, y = (uint64_t)b;

    if (symbol == '/' && b == 0)
        return null;
    uint64_t result = symbol == '+'   ? x + y
                      : symbol == '-' ? x - y
                      : symbol == '*' ? x * y
                      : b == -1       ? -x
                                      : (uint64_t)(a / b);
    return (muster_value){MUSTER_INT, .uinteger = result};
}

muster_value selector_calculate(const muster_value *a, char symbol, const muster_value *b)
{
    if (!selector_is_number(a) || !selector_is_number(b))
        return null;
    if (a->type == MUSTER_INT && b->type == MUSTER_INT)
        return calculate_exact(a->integer, symbol, b->integer);

    double x = selector_real(a), y = selector_real(b);
    double result = symbol == '+' ? x + y : symbol == '-' ? x - y : symbol == '*' ? x * y : x / y;
    return (muster_value){MUSTER_FLOAT, .real = result};
}

static enum ordering order_of_numbers(const muster_value *a, const muster_value *b)
{
    if (a->type == MUSTER_FLOAT || b->type == MUSTER_FLOAT) {
        double x = selector_real(a), y = selector_real(b);
        return x < y ? ORDER_LESS : x > y ? ORDER_MORE : x == y ? ORDER_SAME : ORDER_APART;
    }
    if (a->type != b->type)
        return a->type == MUSTER_INT ? ORDER_LESS : ORDER_MORE;
    /* Integers above INT64_MAX keep their order among themselves when read as signed. */
    return a->integer < b->integer ? ORDER_LESS : a->integer > b->integer ? ORDER_MORE : ORDER_SAME;
}

static enum truth compare(const muster_value *a, unsigned orders, const muster_value *b)
{
    if (is_null(a) || is_null(b))
        return IS_UNKNOWN;
    if (selector_is_number(a) && selector_is_number(b))
        return truth_of(order_of_numbers(a, b) & orders);
    if (a->type != b->type || (a->type != MUSTER_STR && a->type != MUSTER_BOOL))
        return IS_FALSE;

    bool same = a->type == MUSTER_STR ? slice_equal(value_bytes(a), value_bytes(b))
                                      : a->boolean == b->boolean;
    return truth_of(orders == (same ? ORDER_SAME : ORDER_UNEQUAL));
}

static int slice_order(struct slice a, struct slice b)
{
    return a.size != b.size || a.size == 0 ? SIGN_OF(a.size, b.size)
                                           : memcmp(a.data, b.data, a.size);
}

static int by_real(const void *a, const void *b)
{
    double x = selector_real(a), y = selector_real(b);
    return x == y ? 0 : x < y ? -1 : 1;
}

/* Numbers that promote to the same double lie together, by type and then by exact value. */
static int by_value(const void *a, const void *b)
{
    const muster_value *x = a, *y = b;

    if (x->type == MUSTER_STR)
        return slice_order(value_bytes(x), value_bytes(y));
    int order = by_real(x, y);
    if (order == 0 && x->type != y->type)
        return SIGN_OF(x->type, y->type);
    return order || x->type == MUSTER_FLOAT ? order : SIGN_OF(x->integer, y->integer);
}

size_t selector_sort_list(muster_value *values, size_t count)
{
    size_t distinct = 1;

    qsort(values, count, sizeof *values, by_value);
    for (size_t i = 1; i < count; i++)
        if (by_value(&values[distinct - 1], &values[i]) != 0)
            values[distinct++] = values[i];
    return distinct;
}

static enum truth is_in(const muster_value *value, const muster_value *list, size_t count)
{
    if (list->type == MUSTER_STR ? value->type != MUSTER_STR : !selector_is_number(value))
        return IS_UNKNOWN;
    if (bsearch(value, list, count, sizeof *list, value->type == MUSTER_FLOAT ? by_real : by_value))
        return IS_TRUE;
    if (value->type == MUSTER_STR || value->type == MUSTER_FLOAT)
        return IS_FALSE;

    muster_value promoted = {MUSTER_FLOAT, .real = selector_real(value)};
    return truth_of(bsearch(&promoted, list, count, sizeof *list, by_value) != NULL);
}

static muster_value evaluate(const struct selector *selector, const struct expression *expression)
{
    if (expression->kind == EXPRESSION_LITERAL)
        return expression->literal;
    if (expression->kind == EXPRESSION_FIELD)
        return expression->binding->reading;
    if (expression->kind != EXPRESSION_ARITHMETIC) {
        enum truth truth = decide(selector, expression);
        return truth == IS_UNKNOWN ? null
                                   : (muster_value){MUSTER_BOOL, .boolean = truth == IS_TRUE};
    }

    muster_value total = evaluate(selector, expression->operand);
    for (const struct expression *term = expression->operand->next; term; term = term->next) {
        muster_value value = evaluate(selector, term);
        total = selector_calculate(&total, term->symbol, &value);
    }
    return total;
}

/* AND or OR: one operand that is `decisive` settles it. */
static enum truth decide_list(const struct selector *selector, const struct expression *operand,
                              enum truth decisive)
{
    enum truth result = IS_TRUE - decisive;

    for (; operand && result != decisive; operand = operand->next) {
        enum truth truth = decide(selector, operand);
        if (truth == decisive || truth == IS_UNKNOWN)
            result = truth;
    }
    return result;
}

static enum truth decide_field_test(const struct selector *selector, const struct expression *test)
{
    const muster_value *value = &test->operand->binding->value;

    if (test->kind == EXPRESSION_IS_NULL)
        return truth_of(is_null(value));
    if (test->kind == EXPRESSION_IN)
        return is_in(test->in.values->type == MUSTER_STR ? value : &test->operand->binding->reading,
                     test->in.values, test->in.count);
    if (value->type != MUSTER_STR)
        return IS_UNKNOWN;
    return truth_of(like_matches(test->like, value_bytes(value), selector->like_scratch));
}

/* The string that an operand is, whatever it spells; or NULL. */
static const muster_value *as_text(const struct expression *operand)
{
    const muster_value *value = operand->kind == EXPRESSION_FIELD     ? &operand->binding->value
                                : operand->kind == EXPRESSION_LITERAL ? &operand->literal
                                                                      : &null;
    return value->type == MUSTER_STR ? value : NULL;
}

static enum truth decide_comparison(const struct selector *selector, const struct expression *test)
{
    const muster_value *a = as_text(test->operand), *b = as_text(test->compare.right);
    unsigned orders = test->compare.orders;

    if (a && b && (orders == ORDER_SAME || orders == ORDER_UNEQUAL))
        return compare(a, orders, b);
    muster_value left = evaluate(selector, test->operand);
    muster_value right = evaluate(selector, test->compare.right);
    return compare(&left, orders, &right);
}

static enum truth decide(const struct selector *selector, const struct expression *expression)
{
    muster_value value;

    switch (expression->kind) {
    case EXPRESSION_AND:
        return decide_list(selector, expression->operand, IS_FALSE);
    case EXPRESSION_OR:
        return decide_list(selector, expression->operand, IS_TRUE);
    case EXPRESSION_NOT:
        return IS_TRUE - decide(selector, expression->operand);
    case EXPRESSION_COMPARE:
        return decide_comparison(selector, expression);
    case EXPRESSION_IN:
    case EXPRESSION_LIKE:
    case EXPRESSION_IS_NULL:
        return decide_field_test(selector, expression);
    default:
        value = evaluate(selector, expression);
        return value.type == MUSTER_BOOL ? truth_of(value.boolean) : IS_UNKNOWN;
    }
}

int selector_field_order(struct field a, struct field b)
{
    if (a.position != b.position) /* a name's 0 wraps around, and so comes last */
        return SIGN_OF(a.position - 1, b.position - 1);
    return slice_order(a.name, b.name);
}

static int by_name(const void *name, const void *binding)
{
    return slice_order(*(const struct slice *)name, ((const struct binding *)binding)->field.name);
}

static void bind_names(struct binding *bindings, size_t count, const char *at)
{
    muster_value names, key;
    size_t unbound = count;

    at = value_enter(at, &names);
    for (size_t i = 0; i < names.count && unbound > 0; i++) {
        at = value_enter(at, &key);
        struct slice name = value_bytes(&key);
        struct binding *binding = bsearch(&name, bindings, count, sizeof *bindings, by_name);
        at = binding ? value_decode(at, &binding->value) : value_skip(at, 1);
        unbound -= binding != NULL;
    }
}

static void bind_tuple(struct selector *selector, struct tuple tuple)
{
    struct binding *bindings = selector->bindings;
    size_t count = selector->binding_count, passed = 0, i;
    const char *at = tuple.fields;

    for (i = 0; i < count; i++)
        bindings[i].value.type = MUSTER_ABSENT;
    for (i = 0; i < count && bindings[i].field.position > 0; i++) {
        size_t position = bindings[i].field.position;
        if (position <= tuple.arity) {
            at = value_decode(value_skip(at, position - 1 - passed), &bindings[i].value);
            passed = position;
        }
    }
    if (i < count)
        bind_names(bindings + i, count - i, value_skip(at, tuple.arity - passed));
}

static bool is_textual(struct tuple tuple)
{
    muster_value mark = tuple_get(tuple, (struct field){.name = slice_of(SELECTOR_TEXTUAL)});
    return mark.type == MUSTER_BOOL && mark.boolean;
}

/* The mark is looked for only once it would make a difference. */
static void bind_readings(struct selector *selector, struct tuple tuple)
{
    enum truth textual = IS_UNKNOWN;

    for (size_t i = 0; i < selector->binding_count; i++) {
        struct binding *binding = &selector->bindings[i];
        binding->reading = binding->value;
        if (binding->value.type != MUSTER_STR || binding->field.position > 0)
            continue;
        muster_value reading = selector_reading(&binding->value);
        if (reading.type != MUSTER_STR && textual == IS_UNKNOWN)
            textual = truth_of(is_textual(tuple));
        if (textual == IS_TRUE)
            binding->reading = reading;
    }
}

bool selector_matches(struct selector *selector, struct tuple tuple)
{
    if (!selector)
        return true;
    bind_tuple(selector, tuple);
    bind_readings(selector, tuple);
    return decide(selector, selector->root) == IS_TRUE;
}
