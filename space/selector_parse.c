/*
 * Recursive descent over the grammar in docs/selectors.md, refusing on the way the type errors that
 * the text alone shows. A rule returns NULL when it has failed, and the lexer holds the error.
 */
#include <stdlib.h>

#include "base/buffer.h"
#include "space/selector_lex.h"
#include "space/selector_like.h"
#include "space/selector_tree.h"

struct parser {
    struct lexer lexer;
    struct selector *selector;
    struct buffer mentions; /* of fields, each a struct mention */
    struct buffer list;     /* the values of the IN list being read */
    size_t scratch_bytes;   /* the most that a LIKE needs */
    int depth;
};

struct mention {
    struct field field;
    struct expression *expression;
};

/* What the text shows of an expression's type. */
enum type {
    TYPE_OPEN,
    TYPE_BOOLEAN,
    TYPE_NUMBER,
    TYPE_STRING,
};

static const char *const type_names[] = {
    [TYPE_BOOLEAN] = "a condition",
    [TYPE_NUMBER] = "a number",
    [TYPE_STRING] = "a string",
};

typedef struct expression *rule(struct parser *parser);

static rule parse_or, parse_not, parse_unary;

static enum token_kind peek(const struct parser *parser)
{
    return parser->lexer.token.kind;
}

static const char *here(const struct parser *parser)
{
    return parser->lexer.token.text.data;
}

static bool accept(struct parser *parser, enum token_kind kind)
{
    if (peek(parser) != kind)
        return false;
    lexer_advance(&parser->lexer);
    return true;
}

static bool expect(struct parser *parser, enum token_kind kind, const char *what)
{
    if (accept(parser, kind))
        return true;
    lexer_expected(&parser->lexer, what);
    return false;
}

static void *allocate(struct parser *parser, size_t size)
{
    void *block = selector_alloc(parser->selector, size);
    if (!block)
        lexer_no_memory(&parser->lexer);
    return block;
}

static struct expression *make(struct parser *parser, struct expression model)
{
    struct expression *expression = allocate(parser, sizeof *expression);
    if (expression)
        *expression = model;
    return expression;
}

static struct expression *make_literal(struct parser *parser, muster_value value)
{
    parser->selector->literal_count++;
    return make(parser, (struct expression){EXPRESSION_LITERAL, .literal = value});
}

static struct expression *wrap(struct parser *parser, enum expression_kind kind,
                               struct expression *operand)
{
    return operand ? make(parser, (struct expression){kind, .operand = operand}) : NULL;
}

static enum type type_of(const struct expression *expression)
{
    switch (expression->kind) {
    case EXPRESSION_FIELD:
        return TYPE_OPEN;
    case EXPRESSION_ARITHMETIC:
        return TYPE_NUMBER;
    case EXPRESSION_LITERAL:
        return expression->literal.type == MUSTER_BOOL  ? TYPE_BOOLEAN
               : expression->literal.type == MUSTER_STR ? TYPE_STRING
                                                        : TYPE_NUMBER;
    default:
        return TYPE_BOOLEAN;
    }
}

/* Passes on an expression that began at `at`, unless it cannot be of the type. */
static struct expression *as_type(struct parser *parser, struct expression *expression,
                                  const char *at, enum type type)
{
    enum type found = expression ? type_of(expression) : TYPE_OPEN;

    if (found == TYPE_OPEN || type == TYPE_OPEN || found == type)
        return expression;
    lexer_fail(&parser->lexer, at, "expected %s, found %s%s", type_names[type], type_names[found],
               found == TYPE_STRING && type == TYPE_NUMBER
                   ? "; strings are never converted, and have only =, <>, IN and LIKE"
                   : "");
    return NULL;
}

static struct expression *parse_as(struct parser *parser, rule *parse, enum type type)
{
    const char *at = here(parser);
    return as_type(parser, parse(parser), at, type);
}

/* Passes over a token that opens a level of nesting, and parses what is inside. */
static struct expression *parse_nested(struct parser *parser, rule *parse, enum type type)
{
    if (parser->depth == MUSTER_MAX_SELECTOR_DEPTH) {
        lexer_fail(&parser->lexer, here(parser), "nested more than %d deep",
                   MUSTER_MAX_SELECTOR_DEPTH);
        return NULL;
    }
    lexer_advance(&parser->lexer);
    parser->depth++;
    struct expression *inside = parse_as(parser, parse, type);
    parser->depth--;
    return inside;
}

/* Copies out a string's characters, and passes over it. */
static char *read_string(struct parser *parser, size_t *size, const char *what)
{
    struct slice quoted = parser->lexer.token.text;
    char *text = expect(parser, TOKEN_STRING, what) ? allocate(parser, quoted.size) : NULL;

    *size = 0;
    for (size_t i = 1; text && i < quoted.size - 1; i += quoted.data[i] == '\'' ? 2 : 1)
        text[(*size)++] = quoted.data[i];
    return text;
}

static bool read_string_value(struct parser *parser, muster_value *value, const char *what)
{
    *value = (muster_value){.type = MUSTER_STR};
    value->data = read_string(parser, &value->size, what);
    return value->data != NULL;
}

static bool read_number(struct parser *parser, muster_value *value, bool negative)
{
    const char *at = here(parser);

    *value = parser->lexer.token.number;
    if (!expect(parser, TOKEN_NUMBER, "a number"))
        return false;
    if (value->type == MUSTER_FLOAT) {
        value->real = negative ? -value->real : value->real;
    } else if (value->uinteger <= (uint64_t)INT64_MAX + negative) {
        *value =
            (muster_value){MUSTER_INT, .uinteger = negative ? -value->uinteger : value->uinteger};
    } else {
        lexer_fail(&parser->lexer, at,
                   "expected an integer from -2^63 to 2^63 - 1; write a larger one as in 1e19");
        return false;
    }
    return true;
}

static struct expression *parse_field(struct parser *parser)
{
    struct mention mention = {parser->lexer.token.field,
                              make(parser, (struct expression){.kind = EXPRESSION_FIELD})};

    buffer_append(&parser->mentions, &mention, sizeof mention);
    lexer_advance(&parser->lexer);
    return mention.expression;
}

static struct expression *parse_primary(struct parser *parser)
{
    muster_value value = {MUSTER_BOOL, .boolean = peek(parser) == TOKEN_TRUE};
    struct expression *inside;

    switch (peek(parser)) {
    case TOKEN_FIELD:
        return parse_field(parser);
    case TOKEN_NUMBER:
        return read_number(parser, &value, false) ? make_literal(parser, value) : NULL;
    case TOKEN_STRING:
        return read_string_value(parser, &value, "a string") ? make_literal(parser, value) : NULL;
    case TOKEN_TRUE:
    case TOKEN_FALSE:
        lexer_advance(&parser->lexer);
        return make_literal(parser, value);
    case TOKEN_OPEN:
        inside = parse_nested(parser, parse_or, TYPE_OPEN);
        return inside && expect(parser, TOKEN_CLOSE, "an operator or )") ? inside : NULL;
    case TOKEN_NULL:
        lexer_fail(&parser->lexer, here(parser),
                   "expected a name or a value, found NULL; write IS NULL or IS NOT NULL");
        return NULL;
    default:
        lexer_expected(&parser->lexer, "a name or a value");
        return NULL;
    }
}

/* Works out arithmetic on literals at once, so that an index can use `size > 4 * 1024`. */
static struct expression *finish_arithmetic(struct parser *parser, struct expression *first)
{
    struct expression *next;

    while ((next = first->next) && first->kind == EXPRESSION_LITERAL &&
           next->kind == EXPRESSION_LITERAL) {
        first->literal = selector_calculate(&first->literal, next->symbol, &next->literal);
        first->next = next->next;
    }
    return first->next ? wrap(parser, EXPRESSION_ARITHMETIC, first) : first;
}

static struct expression *times(struct parser *parser, struct expression *operand, int64_t factor)
{
    if (!operand)
        return NULL;
    operand->next = make_literal(parser, (muster_value){MUSTER_INT, .integer = factor});
    if (!operand->next)
        return NULL;
    operand->next->symbol = '*';
    return finish_arithmetic(parser, operand);
}

/* What follows a minus sign. A number takes the sign itself, since -2^63 has no opposite. */
static struct expression *parse_negated(struct parser *parser)
{
    muster_value value;

    if (peek(parser) != TOKEN_NUMBER)
        return times(parser, parse_as(parser, parse_unary, TYPE_NUMBER), -1);
    return read_number(parser, &value, true) ? make_literal(parser, value) : NULL;
}

static struct expression *parse_unary(struct parser *parser)
{
    if (peek(parser) != TOKEN_ADD)
        return parse_primary(parser);
    if (*here(parser) == '-')
        return parse_nested(parser, parse_negated, TYPE_NUMBER);
    return times(parser, parse_nested(parser, parse_unary, TYPE_NUMBER), 1);
}

/* Operands joined by one kind of token. Returns the first, which alone may be of any type. */
static struct expression *parse_list(struct parser *parser, rule *parse, enum token_kind joint,
                                     enum type type)
{
    const char *at = here(parser);
    struct expression *first = parse(parser), *last = first;

    if (peek(parser) == joint)
        last = as_type(parser, first, at, type);
    while (last && peek(parser) == joint) {
        char symbol = *here(parser);
        lexer_advance(&parser->lexer);
        last = last->next = parse_as(parser, parse, type);
        if (last)
            last->symbol = symbol;
    }
    return last ? first : NULL;
}

static struct expression *parse_product(struct parser *parser)
{
    struct expression *first = parse_list(parser, parse_unary, TOKEN_MULTIPLY, TYPE_NUMBER);
    return first ? finish_arithmetic(parser, first) : NULL;
}

static struct expression *parse_sum(struct parser *parser)
{
    struct expression *first = parse_list(parser, parse_product, TOKEN_ADD, TYPE_NUMBER);
    return first ? finish_arithmetic(parser, first) : NULL;
}

/* Parses the right side of a comparison. The left began at `at`. */
static struct expression *parse_comparison(struct parser *parser, struct expression *left,
                                           const char *at, unsigned orders)
{
    enum type type = orders == ORDER_SAME || orders == ORDER_UNEQUAL ? type_of(left) : TYPE_NUMBER;
    struct expression *right =
        as_type(parser, left, at, type) ? parse_as(parser, parse_sum, type) : NULL;

    if (!right)
        return NULL;
    return make(parser, (struct expression){EXPRESSION_COMPARE, .operand = left,
                                            .compare = {right, orders}});
}

static struct expression *parse_between(struct parser *parser, struct expression *left,
                                        const char *at, bool negated)
{
    struct expression *low =
        parse_comparison(parser, left, at, negated ? ORDER_LESS : ORDER_MORE | ORDER_SAME);

    if (!low || !expect(parser, TOKEN_AND, "AND between the two bounds"))
        return NULL;
    low->next = parse_comparison(parser, left, at, negated ? ORDER_MORE : ORDER_LESS | ORDER_SAME);
    return low->next ? wrap(parser, negated ? EXPRESSION_OR : EXPRESSION_AND, low) : NULL;
}

static bool read_list_item(struct parser *parser, bool numbers)
{
    bool negative = peek(parser) == TOKEN_ADD && *here(parser) == '-';
    muster_value value;

    if (numbers)
        accept(parser, TOKEN_ADD);
    if (numbers ? !read_number(parser, &value, negative)
                : !read_string_value(parser, &value, "a string in single quotes"))
        return false;
    buffer_append(&parser->list, &value, sizeof value);
    if (parser->list.failed)
        lexer_no_memory(&parser->lexer);
    return !parser->list.failed;
}

static struct expression *parse_in(struct parser *parser, struct expression *field)
{
    if (!expect(parser, TOKEN_OPEN, "a list in parentheses"))
        return NULL;
    bool numbers = peek(parser) == TOKEN_NUMBER || peek(parser) == TOKEN_ADD;
    buffer_truncate(&parser->list, 0);
    do {
        if (!read_list_item(parser, numbers))
            return NULL;
    } while (accept(parser, TOKEN_COMMA));
    if (!expect(parser, TOKEN_CLOSE, "a comma or )"))
        return NULL;

    muster_value *read = (muster_value *)parser->list.data;
    size_t count = selector_sort_list(read, parser->list.size / sizeof *read);
    muster_value *values = allocate(parser, count * sizeof *values);
    if (!values)
        return NULL;
    memcpy(values, read, count * sizeof *values);
    parser->selector->literal_count += count;
    return make(parser,
                (struct expression){EXPRESSION_IN, .operand = field, .in = {values, count}});
}

static bool read_escape(struct parser *parser, struct slice *escape)
{
    const char *at = here(parser);
    size_t characters = 0;

    escape->data = read_string(parser, &escape->size, "an escape character in single quotes");
    for (size_t i = 0; i < escape->size; i++)
        characters += !like_continues(escape->data[i]);
    if (characters != 1)
        lexer_fail(&parser->lexer, at, "expected one escape character, found %zu", characters);
    return characters == 1;
}

static struct expression *parse_like(struct parser *parser, struct expression *field)
{
    const char *at = here(parser);
    struct slice escape = {0};
    size_t size;
    char *text = read_string(parser, &size, "a pattern in single quotes");

    if (!text || (accept(parser, TOKEN_ESCAPE) && !read_escape(parser, &escape)))
        return NULL;
    if (!like_compile(text, &size, escape)) {
        lexer_fail(&parser->lexer, at,
                   "expected _ or %% after the escape character; write it twice to match it");
        return NULL;
    }
    struct slice pattern = {text, size};
    size_t stretch_bytes = like_stretch_bytes(pattern);
    if (stretch_bytes > LIKE_MAX_STRETCH_BYTES) {
        lexer_fail(&parser->lexer, at, "a stretch between two %% that holds a _ may take %d bytes",
                   LIKE_MAX_STRETCH_BYTES);
        return NULL;
    }
    parser->scratch_bytes = MAX(parser->scratch_bytes, like_scratch_bytes(stretch_bytes));
    return make(parser, (struct expression){EXPRESSION_LIKE, .operand = field, .like = pattern});
}

/* IN, LIKE or IS, whose left side began at `at` and must be a bare name. */
static struct expression *parse_field_test(struct parser *parser, struct expression *left,
                                           const char *at, bool negated)
{
    struct expression *test;

    if (left->kind != EXPRESSION_FIELD || *at == '(') {
        struct slice word = parser->lexer.token.text;
        lexer_fail(&parser->lexer, at, "expected a name before %.*s", (int)word.size, word.data);
        return NULL;
    }
    if (accept(parser, TOKEN_IS)) {
        negated = accept(parser, TOKEN_NOT);
        test = expect(parser, TOKEN_NULL, "NULL") ? wrap(parser, EXPRESSION_IS_NULL, left) : NULL;
    } else if (accept(parser, TOKEN_IN)) {
        test = parse_in(parser, left);
    } else {
        lexer_advance(&parser->lexer);
        test = parse_like(parser, left);
    }
    return negated ? wrap(parser, EXPRESSION_NOT, test) : test;
}

static struct expression *parse_predicate(struct parser *parser)
{
    const char *at = here(parser);
    struct expression *left = parse_sum(parser);

    if (!left)
        return NULL;
    if (peek(parser) == TOKEN_COMPARE) {
        unsigned orders = parser->lexer.token.orders;
        lexer_advance(&parser->lexer);
        left = parse_comparison(parser, left, at, orders);
        if (peek(parser) == TOKEN_COMPARE)
            lexer_expected(&parser->lexer, "AND or OR between two comparisons");
        return left;
    }
    if (peek(parser) == TOKEN_IS)
        return parse_field_test(parser, left, at, false);

    bool negated = accept(parser, TOKEN_NOT);
    if (accept(parser, TOKEN_BETWEEN))
        return parse_between(parser, left, at, negated);
    if (peek(parser) == TOKEN_IN || peek(parser) == TOKEN_LIKE)
        return parse_field_test(parser, left, at, negated);
    if (negated)
        lexer_expected(&parser->lexer,
                       peek(parser) == TOKEN_NULL ? "IS before NOT NULL" : "BETWEEN, IN or LIKE");
    return negated ? NULL : left;
}

static struct expression *parse_not(struct parser *parser)
{
    if (peek(parser) != TOKEN_NOT)
        return parse_predicate(parser);
    return wrap(parser, EXPRESSION_NOT, parse_nested(parser, parse_not, TYPE_BOOLEAN));
}

static struct expression *parse_and(struct parser *parser)
{
    struct expression *first = parse_list(parser, parse_not, TOKEN_AND, TYPE_BOOLEAN);
    return first && first->next ? wrap(parser, EXPRESSION_AND, first) : first;
}

static struct expression *parse_or(struct parser *parser)
{
    struct expression *first = parse_list(parser, parse_and, TOKEN_OR, TYPE_BOOLEAN);
    return first && first->next ? wrap(parser, EXPRESSION_OR, first) : first;
}

static int by_field(const void *a, const void *b)
{
    return selector_field_order(((const struct mention *)a)->field,
                                ((const struct mention *)b)->field);
}

/* Gives each distinct field one binding, which all its mentions share. False if memory ran out. */
static bool bind_fields(struct selector *selector, struct mention *mentions, size_t count)
{
    size_t distinct = 1;

    qsort(mentions, count, sizeof *mentions, by_field);
    for (size_t i = 1; i < count; i++)
        distinct += !field_equal(mentions[i - 1].field, mentions[i].field);
    selector->bindings = selector_alloc(selector, distinct * sizeof *selector->bindings);
    if (!selector->bindings)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct field field = mentions[i].field;
        if (i == 0 || !field_equal(mentions[i - 1].field, field)) {
            char *name = selector_alloc(selector, field.name.size);
            if (!name)
                return false;
            field.name = slice_copy(name, field.name);
            selector->bindings[selector->binding_count++].field = field;
        }
        mentions[i].expression->binding = &selector->bindings[selector->binding_count - 1];
    }
    return true;
}

static void parse_whole(struct parser *parser)
{
    struct selector *selector = parser->selector;
    const char *at = here(parser);
    struct expression *root = parse_or(parser);

    expect(parser, TOKEN_END, "an operator or the end");
    selector->root = as_type(parser, root, at, TYPE_BOOLEAN);
    if (parser->lexer.status)
        return;

    struct mention *mentions = (struct mention *)parser->mentions.data;
    size_t count = parser->mentions.size / sizeof *mentions;
    if (parser->mentions.failed || (count > 0 && !bind_fields(selector, mentions, count)))
        lexer_no_memory(&parser->lexer);
    else
        selector->like_scratch = allocate(parser, parser->scratch_bytes);
}

int selector_parse(struct selector *selector, struct slice text, struct error *error)
{
    struct memory *memory = selector->memory;
    struct parser parser = {.selector = selector, .mentions.memory = memory, .list.memory = memory};

    lexer_start(&parser.lexer, text, memory, error);
    if (peek(&parser) != TOKEN_END)
        parse_whole(&parser);
    buffer_free(&parser.mentions);
    buffer_free(&parser.list);
    return parser.lexer.status;
}
