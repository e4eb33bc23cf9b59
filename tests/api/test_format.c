/*
 * Random formats, against tuples that are built a field at a time. C cannot choose its arguments as
 * it runs, so each format has the conversions in one order, and stops after any number of them.
 */
#include "base/random.h"
#include "tests/api/fixture.h"

enum {
    SEEDS = 5000,
    LONGEST_TEXT = 40,
};

#define PICK(array) (array)[random_below(&seed, COUNT_OF(array))]

static uint64_t seed;

struct arguments {
    uint64_t numbers[8];
    double real;
    char *text;
    int precision;
    char *piece; /* with no final NUL, unless the precision is negative */
    muster_value *value;
};

#define PASS(given)                                                                                \
    (int)(given).numbers[0], (long)(given).numbers[1], (long long)(given).numbers[2],              \
        (ssize_t)(given).numbers[3], (unsigned)(given).numbers[4],                                 \
        (unsigned long)(given).numbers[5], (unsigned long long)(given).numbers[6],                 \
        (size_t)(given).numbers[7], (given).real, (given).text, (given).precision, (given).piece,  \
        (void *)(given).value

static const char *const spellings[][4] = {
    {"%d", "%i"}, {"%ld", "%li"}, {"%lld", "%lli"},           {"%zd", "%zi"}, {"%u"},   {"%lu"},
    {"%llu"},     {"%zu"},        {"%f", "%g", "%lf", "%lg"}, {"%s"},         {"%.*s"}, {"%p"},
};

struct draft {
    char format[2000];
    size_t size;
    muster_tuple *expected;
    bool refused;
};

static bool one_in(uint64_t count)
{
    return random_below(&seed, count) == 0;
}

/* Of any width, and often all ones or all zeros. */
static uint64_t some_number(void)
{
    uint64_t bits = one_in(3) ? UINT64_MAX : random_next(&seed);

    bits >>= random_below(&seed, 64);
    return one_in(2) ? bits : ~bits;
}

/* In a block of just its size, so that a sanitizer sees any read past it. */
static char *some_text(size_t size, bool ended)
{
    static const char letters[] = "a1 %s=_.:\n";
    char *text = one_in(10) ? NULL : malloc(size + ended);

    for (size_t i = 0; text && i < size; i++)
        text[i] = (char)(one_in(500) ? '\xff' : one_in(5) ? 'b' : PICK(letters));
    if (text && ended)
        text[size] = '\0';
    return text;
}

static struct arguments some_arguments(muster_value *value)
{
    const muster_value values[] = {
        muster_bytes("\0\xff", 2),
        muster_bool(false),
        unpacked("\x92\x01\x81\xa1k\xc0"),
        unpacked("\xd4\x01\x01"),
        muster_uint(UINT64_MAX),
        {.type = MUSTER_ABSENT},
        {MUSTER_ARRAY, .count = 2, "\x01", 1},
    };
    size_t size = random_below(&seed, LONGEST_TEXT);
    struct arguments given = {.precision = one_in(5) ? -1 : (int)size};

    for (size_t i = 0; i < COUNT_OF(given.numbers); i++)
        given.numbers[i] = some_number();
    given.real = (double)(int64_t)some_number() / 1024;
    given.text = some_text(random_below(&seed, LONGEST_TEXT), true);
    given.piece = some_text(size, given.precision < 0);
    *value = PICK(values);
    given.value = one_in(10) ? NULL : value;
    return given;
}

static void add_word(struct draft *draft, const char *word, muster_value value)
{
    static const char *const gaps[] = {" ", "  ", "\t", "\n "};
    char name[24] = "";

    if (one_in(3))
        snprintf(name, sizeof name, "n_%zu", draft->size);
    draft->size += (size_t)snprintf(draft->format + draft->size, sizeof draft->format - draft->size,
                                    "%s%s%s%s", name, *name ? "=" : "", word, PICK(gaps));
    draft->refused |= muster_tuple_add(draft->expected, *name ? name : NULL, value) != MUSTER_OK;
}

static void add_literal(struct draft *draft)
{
    const struct {
        const char *word;
        muster_value value;
    } literals[] = {
        {"job", muster_str("job")}, {"-7", muster_int(-7)},      {"2.5e1", muster_float(25)},
        {"007", muster_str("007")}, {"true", muster_bool(true)}, {"null", muster_nil()},
    };
    size_t i = random_below(&seed, COUNT_OF(literals));

    add_word(draft, literals[i].word, literals[i].value);
}

static bool is_conversion(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        for (size_t j = 0; j < COUNT_OF(*spellings) && spellings[i][j]; j++)
            if (strcmp(word, spellings[i][j]) == 0)
                return true;
    return false;
}

static void add_near_miss(struct draft *draft)
{
    static const char letters[] = {'%', 'd', 'l', 'l', 'z', 'u', 's',
                                   'f', 'p', 'n', 'h', '.', '*', '5'};
    char word[6] = "";
    size_t size = 1 + random_below(&seed, sizeof word - 1);

    for (size_t i = 0; i < size; i++)
        word[i] = PICK(letters);
    word[one_in(4) ? random_below(&seed, size) : 0] = '%';
    if (!is_conversion(word))
        add_word(draft, word, (muster_value){.type = MUSTER_ABSENT});
}

static muster_value piece_of(const struct arguments *given)
{
    if (!given->piece || given->precision < 0)
        return muster_str(given->piece);
    return muster_strn(given->piece, strnlen(given->piece, (size_t)given->precision));
}

static void compose(struct draft *draft, const struct arguments *given)
{
    const uint64_t *numbers = given->numbers;
    const muster_value values[COUNT_OF(spellings)] = {
        muster_int((int)numbers[0]),
        muster_int((long)numbers[1]),
        muster_int((long long)numbers[2]),
        muster_int((ssize_t)numbers[3]),
        muster_uint((unsigned)numbers[4]),
        muster_uint((unsigned long)numbers[5]),
        muster_uint(numbers[6]),
        muster_uint((size_t)numbers[7]),
        muster_float(given->real),
        muster_str(given->text),
        piece_of(given),
        given->value ? *given->value : muster_nil(),
    };

    for (size_t i = 0; i < COUNT_OF(spellings) && !one_in(20); i++) {
        const char *spelling;

        if (one_in(3))
            add_literal(draft);
        if (one_in(50))
            add_near_miss(draft);
        while (!(spelling = PICK(spellings[i]))) {
        }
        add_word(draft, spelling, values[i]);
    }
}

static bool is_same(muster_value a, muster_value b)
{
    return a.count == b.count && a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

/* False if it was rightly refused. */
static bool try_format(const struct draft *draft, struct arguments given)
{
    int wanted = draft->refused ? MUSTER_EINVAL : MUSTER_OK;
    muster_value fields = muster_tuple_fields(draft->expected);
    muster_value names = muster_tuple_names(draft->expected);
    muster_message *message = muster_messagef(draft->format, PASS(given));
    muster_tuple *back;

    if (muster_writef(space, draft->format, PASS(given)) != wanted ||
        muster_takef(space, &back, 0, draft->format, PASS(given)) != wanted)
        die(__FILE__, __LINE__, draft->format, wanted);
    CHECK(!back ||
          (is_same(muster_tuple_fields(back), fields) && is_same(muster_tuple_names(back), names)));
    CHECK(!message == (draft->refused || fields.count > 1));
    CHECK(!message || is_same(muster_message_properties(message), names));
    muster_tuple_free(back);
    muster_message_free(message);
    return !draft->refused;
}

TEST(a_format_makes_the_fields_that_its_arguments_would_or_is_refused)
{
    int accepted = 0;

    for (int i = 0; i < SEEDS; i++) {
        struct draft draft = {.expected = muster_tuple_new()};
        muster_value value;

        seed = (uint64_t)i;
        struct arguments given = some_arguments(&value);
        compose(&draft, &given);
        accepted += try_format(&draft, given);
        muster_tuple_free(draft.expected);
        free(given.text);
        free(given.piece);
    }
    assert_in_range(accepted, SEEDS / 2, SEEDS - SEEDS / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT(a_format_makes_the_fields_that_its_arguments_would_or_is_refused, "memory:"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
