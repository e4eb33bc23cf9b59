/*
 * Ways are a disjunctive normal form that may leave things out. OR puts its operands' ways side by
 * side, and AND pairs each with each. Where pairing would outgrow an allowance in proportion to the
 * text, one side is dropped, which admits more tuples and never fewer.
 *
 * Ways are built on a stack, so those of an OR lie together without being moved.
 */
#include "space/selector_needs.h"

#include <math.h>
#include <stdlib.h>

#include "space/selector_like.h"
#include "space/selector_tree.h"

/* The needs that pairing may add to a selector's own. */
enum {
    SPARE_NEEDS = 256,
    SPARE_NEEDS_PER_LITERAL = 3,
};

/* A comparison seen as `field orders literal`. */
struct bound {
    const struct field *field;
    unsigned orders;
    const muster_value *literal;
};

struct builder {
    struct buffer *stack;
    uint64_t spare;
};

/* The ways of one expression, on the stack. */
struct way_run {
    size_t ways;
    size_t size;    /* in needs, the ends included */
    size_t longest; /* the most needs in one way */
};

static muster_value boolean(bool truth)
{
    return (muster_value){MUSTER_BOOL, .boolean = truth};
}

static bool as_bound(const struct expression *comparison, struct bound *bound)
{
    const struct expression *left = comparison->operand, *right = comparison->compare.right;
    unsigned orders = comparison->compare.orders, sides = orders & (ORDER_LESS | ORDER_MORE);

    if (left->kind == EXPRESSION_LITERAL) {
        right = left;
        left = comparison->compare.right;
        if (sides == ORDER_LESS || sides == ORDER_MORE)
            orders ^= ORDER_LESS | ORDER_MORE;
    }
    if (left->kind != EXPRESSION_FIELD || right->kind != EXPRESSION_LITERAL)
        return false;
    *bound = (struct bound){&left->binding->field, orders, &right->literal};
    return true;
}

/*
 * Whether = agrees with value_equal about this literal. Promotion rounds, so the float 2^53 is also
 * = to the integer 2^53 + 1, and the other way round.
 */
static bool equals_exactly(const muster_value *literal)
{
    if (literal->type == MUSTER_FLOAT)
        return fabs(literal->real) < 0x1p53;
    if (literal->type != MUSTER_INT)
        return literal->type != MUSTER_ABSENT;
    double real = selector_real(literal);
    return real < 0x1p63 && (int64_t)real == literal->integer;
}

static muster_value rounded(const muster_value *integer)
{
    return (muster_value){MUSTER_FLOAT, .real = selector_real(integer)};
}

/* The equality that is all there is to the expression's being `wanted`, if there is one. */
static bool as_equality(const struct expression *expression, bool wanted,
                        const struct field **field, muster_value *value)
{
    struct bound bound;

    if (expression->kind == EXPRESSION_FIELD) {
        *field = &expression->binding->field;
        *value = boolean(wanted);
    } else if (expression->kind == EXPRESSION_IN && wanted && expression->in.count == 1) {
        *field = &expression->operand->binding->field;
        *value = expression->in.values[0];
    } else if (expression->kind == EXPRESSION_LIKE && wanted &&
               like_prefix(expression->like).size == expression->like.size) {
        *field = &expression->operand->binding->field;
        *value = (muster_value){MUSTER_STR, .data = expression->like.data,
                                .size = expression->like.size};
    } else if (expression->kind == EXPRESSION_COMPARE && wanted && as_bound(expression, &bound)) {
        bool opposite = bound.orders == ORDER_UNEQUAL && bound.literal->type == MUSTER_BOOL;
        *field = bound.field;
        *value = opposite ? boolean(!bound.literal->boolean) : *bound.literal;
        if (!opposite && bound.orders != ORDER_SAME)
            return false;
    } else {
        return false;
    }
    return true;
}

/* Whether every operand must be `wanted` for the expression to be. */
static bool is_conjunction(const struct expression *expression, bool wanted)
{
    return expression->kind == (wanted ? EXPRESSION_AND : EXPRESSION_OR);
}

/* The first equalities in the order of their fields. */
struct shortlist {
    struct equality *items;
    size_t count, room;
};

static void shortlist_add(struct shortlist *list, struct equality equality)
{
    size_t at = list->count;

    while (at > 0 && selector_field_order(list->items[at - 1].field, equality.field) > 0)
        at--;
    if (at == list->room || (at > 0 && field_equal(list->items[at - 1].field, equality.field)))
        return;
    list->count += list->count < list->room;
    memmove(&list->items[at + 1], &list->items[at], (list->count - at - 1) * sizeof equality);
    list->items[at] = equality;
}

/* A large float is = to too many integers for an index to look them all up. */
static void add_equality(struct shortlist *list, struct field field, muster_value value)
{
    if (equals_exactly(&value))
        shortlist_add(list, (struct equality){field, .value = value});
    else if (value.type == MUSTER_INT)
        shortlist_add(list, (struct equality){field, value, rounded(&value)});
}

static void find_equalities(struct shortlist *list, const struct expression *expression,
                            bool wanted)
{
    const struct field *field;
    muster_value value;

    if (expression->kind == EXPRESSION_NOT)
        find_equalities(list, expression->operand, !wanted);
    else if (is_conjunction(expression, wanted))
        for (const struct expression *part = expression->operand; part; part = part->next)
            find_equalities(list, part, wanted);
    else if (as_equality(expression, wanted, &field, &value))
        add_equality(list, *field, value);
}

size_t selector_equalities(const struct selector *selector, struct equality *equalities,
                           size_t room)
{
    struct shortlist list = {equalities, 0, room};

    if (selector)
        find_equalities(&list, selector->root, true);
    return list.count;
}

static const struct way_run never = {0};

static struct way_run always(struct builder *builder)
{
    buffer_append(builder->stack, &(struct need){.kind = NEED_END}, sizeof(struct need));
    return (struct way_run){.ways = 1, .size = 1};
}

static struct way_run only(struct builder *builder, struct need need)
{
    buffer_append(builder->stack, &need, sizeof need);
    always(builder);
    return (struct way_run){.ways = 1, .size = 2, .longest = 1};
}

static struct way_run either(struct way_run a, struct way_run b)
{
    return (struct way_run){a.ways + b.ways, a.size + b.size, MAX(a.longest, b.longest)};
}

static size_t way_size(const struct need *way)
{
    size_t size = 0;
    while (way[size].kind != NEED_END)
        size++;
    return size;
}

/* Of the two runs that lie from `a` on, writes each way of one joined to each of the other. */
static void pair_ways(struct need *to, const struct need *a, size_t a_size, size_t b_size)
{
    const struct need *b = a + a_size;

    for (size_t x_size; a < b; a += x_size + 1) {
        x_size = way_size(a);
        for (const struct need *y = b; y < b + b_size;) {
            size_t y_size = way_size(y) + 1;
            to = mempcpy(mempcpy(to, a, x_size * sizeof *a), y, y_size * sizeof *y);
            y += y_size;
        }
    }
}

/* Drops `size` needs from under the `kept` that are on top. */
static void drop_under(struct buffer *stack, size_t size, size_t kept)
{
    if (size == 0)
        return;
    struct need *top = (struct need *)(stack->data + stack->size) - kept;
    memmove(top - size, top, kept * sizeof *top);
    stack->size -= size * sizeof *top;
}

/* Keeps one of the top two runs. A longer list of values is likely to be the more particular. */
static struct way_run keep_one(struct builder *builder, struct way_run a, struct way_run b)
{
    bool keep_b = b.longest > 0 && (a.longest == 0 || b.ways > a.ways);

    drop_under(builder->stack, keep_b ? a.size : b.size, keep_b ? b.size : 0);
    return keep_b ? b : a;
}

/* Replaces the top two runs by their conjunction. */
static struct way_run both(struct builder *builder, struct way_run a, struct way_run b)
{
    struct buffer *stack = builder->stack;
    uint64_t size = (uint64_t)(a.size - a.ways) * b.ways + (uint64_t)b.size * a.ways;
    uint64_t growth = size - MIN(size, a.size + b.size);

    if (stack->failed)
        return never;
    if (size == 0) {
        drop_under(stack, a.size + b.size, 0);
        return never;
    }
    if (a.longest == 0 || b.longest == 0 || a.longest + b.longest > WAY_MAX_NEEDS ||
        growth > builder->spare)
        return keep_one(builder, a, b);

    struct need *top = (struct need *)buffer_reserve(stack, size * sizeof *top);
    if (!top)
        return never;
    pair_ways(top, top - b.size - a.size, a.size, b.size);
    stack->size += size * sizeof *top;
    drop_under(stack, a.size + b.size, size);
    builder->spare -= growth;
    return (struct way_run){a.ways * b.ways, size, a.longest + b.longest};
}

/* Promotion keeps order, so a range of doubles holds every number that is within the bound. */
static struct way_run ways_of_range(struct builder *builder, struct bound bound)
{
    if (!selector_is_number(bound.literal) || isnan(selector_real(bound.literal)))
        return never;

    double limit = selector_real(bound.literal);
    /* A large integer's neighbours may round to the same double, which must then stay inside. */
    bool strict = !(bound.orders & ORDER_SAME) &&
                  (bound.literal->type == MUSTER_FLOAT || fabs(limit) < 0x1p53);
    double low = strict ? nextafter(limit, INFINITY) : limit;
    double high = strict ? nextafter(limit, -INFINITY) : limit;
    return only(builder, (struct need){NEED_RANGE, bound.field,
                                       .low = bound.orders & ORDER_LESS ? -INFINITY : low,
                                       .high = bound.orders & ORDER_MORE ? INFINITY : high});
}

static struct way_run ways_of_equal(struct builder *builder, const struct field *field,
                                    const muster_value *literal)
{
    struct need need = {NEED_EQUAL, field, .value = *literal};

    if (equals_exactly(literal))
        return only(builder, need);
    if (literal->type != MUSTER_INT)
        return ways_of_range(builder, (struct bound){field, ORDER_SAME, literal});
    /* A range would do here too, but would not tell 64-bit ids from their neighbours. */
    struct way_run exact = only(builder, need);
    need.value = rounded(literal);
    return either(exact, only(builder, need));
}

/* A comparison with this operand is UNKNOWN unless its fields are there. */
static struct way_run ways_of_operand(struct builder *builder, const struct expression *operand)
{
    if (operand->kind == EXPRESSION_FIELD)
        return only(builder, (struct need){NEED_PRESENT, .field = &operand->binding->field});

    struct way_run run = always(builder);
    if (operand->kind == EXPRESSION_ARITHMETIC)
        for (const struct expression *term = operand->operand; term; term = term->next)
            run = both(builder, run, ways_of_operand(builder, term));
    return run;
}

static struct way_run ways_of_comparison(struct builder *builder,
                                         const struct expression *comparison, bool wanted)
{
    struct bound bound;

    /* FALSE says little, since a value of another type gives it too. */
    if (wanted && as_bound(comparison, &bound) && bound.orders != ORDER_UNEQUAL)
        return bound.orders == ORDER_SAME ? ways_of_equal(builder, bound.field, bound.literal)
                                          : ways_of_range(builder, bound);
    struct way_run left = ways_of_operand(builder, comparison->operand);
    return both(builder, left, ways_of_operand(builder, comparison->compare.right));
}

static struct way_run ways_of_field_test(struct builder *builder, const struct expression *test,
                                         bool wanted)
{
    const struct field *field = &test->operand->binding->field;
    struct way_run run = never;

    if (!wanted)
        return ways_of_operand(builder, test->operand);
    if (test->kind == EXPRESSION_IS_NULL)
        return always(builder);
    if (test->kind == EXPRESSION_LIKE) {
        struct slice prefix = like_prefix(test->like);
        prefix.size = MIN(prefix.size, NEED_MAX_PREFIX_BYTES);
        return only(builder, (struct need){NEED_PREFIX, field, .prefix = prefix});
    }
    for (size_t i = 0; i < test->in.count; i++)
        run = either(run, ways_of_equal(builder, field, &test->in.values[i]));
    return run;
}

/* The ways for an expression to be TRUE, or if that is not `wanted`, to be FALSE. */
static struct way_run ways_of(struct builder *builder, const struct expression *expression,
                              bool wanted)
{
    const struct field *field;
    muster_value value;
    struct way_run run;

    if (as_equality(expression, wanted, &field, &value))
        return ways_of_equal(builder, field, &value);
    switch (expression->kind) {
    case EXPRESSION_LITERAL:
        return expression->literal.boolean == wanted ? always(builder) : never;
    case EXPRESSION_NOT:
        return ways_of(builder, expression->operand, !wanted);
    case EXPRESSION_COMPARE:
        return ways_of_comparison(builder, expression, wanted);
    case EXPRESSION_AND:
    case EXPRESSION_OR:
        run = ways_of(builder, expression->operand, wanted);
        for (const struct expression *part = expression->operand->next; part; part = part->next) {
            struct way_run next = ways_of(builder, part, wanted);
            run = is_conjunction(expression, wanted) ? both(builder, run, next) : either(run, next);
        }
        return run;
    default:
        return ways_of_field_test(builder, expression, wanted);
    }
}

bool ways_find(struct ways *ways, const struct selector *selector, struct memory *memory)
{
    struct builder builder = {&ways->needs,
                              SPARE_NEEDS + SPARE_NEEDS_PER_LITERAL * selector->literal_count};

    ways->needs = (struct buffer){.memory = memory};
    ways->count = ways_of(&builder, selector->root, true).ways;
    return !ways->needs.failed;
}

/* Folds a need into an earlier one, if one need can speak for the two. */
static bool absorb(struct need *into, const struct need *need)
{
    if (into->field != need->field)
        return false;
    if (into->kind == NEED_RANGE && need->kind == NEED_RANGE) {
        into->low = MAX(into->low, need->low);
        into->high = MIN(into->high, need->high);
        return true;
    }
    if (into->kind == NEED_PRESENT) {
        *into = *need;
        return true;
    }
    return need->kind == NEED_PRESENT;
}

static double width(const struct need *range)
{
    return range->high > range->low ? range->high - range->low : 0;
}

/* A tuple meets few needs of the earlier kinds, and few ranges that are narrow. */
static int by_promise(const void *a, const void *b)
{
    const struct need *x = a, *y = b;

    if (x->kind != y->kind)
        return x->kind < y->kind ? -1 : 1;
    if (x->kind == NEED_RANGE && width(x) != width(y))
        return width(x) < width(y) ? -1 : 1;
    return selector_field_order(*x->field, *y->field);
}

size_t ways_next(struct ways *ways, struct need way[WAY_MAX_NEEDS])
{
    const struct need *needs = (const struct need *)ways->needs.data;
    size_t size = way_size(needs), count = 0;

    for (size_t i = 0; i < size; i++) {
        size_t at = 0;
        while (at < count && !absorb(&way[at], &needs[i]))
            at++;
        if (at == count)
            way[count++] = needs[i];
    }
    buffer_consume(&ways->needs, (size + 1) * sizeof *needs);
    qsort(way, count, sizeof *way, by_promise);
    return count;
}

void ways_free(struct ways *ways)
{
    buffer_free(&ways->needs);
}
