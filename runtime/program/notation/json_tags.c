/* The tagged forms of values, in both directions. */
#include "runtime/program/notation/json.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <time.h>

#define TIME_FORMAT "%Y-%m-%dT%H:%M:%S"
#define YEAR_1000_S INT64_C(-30610224000)
#define YEAR_10000_S INT64_C(253402300800)

enum {
    SECOND_NS = 1000000000,
    WORD_BYTES = 81, /* room for a time, a number or the name of a float */
};

enum tag tag_of(muster_value value, muster_value *body)
{
    static const char *const names[] = {
        [TAG_BYTES] = "$bytes", [TAG_TIME] = "$time", [TAG_EXT] = "$ext",
        [TAG_FLOAT] = "$float", [TAG_UINT] = "$uint", [TAG_MAP] = "$map",
        [TAG_NAMES] = "$names",
    };
    muster_value key;

    if (value.type != MUSTER_MAP || value.count != 1 || !muster_map_next(&value, &key, body) ||
        key.type != MUSTER_STR)
        return TAG_NONE;
    for (size_t tag = TAG_BYTES; tag < COUNT_OF(names); tag++)
        if (slice_equal((struct slice){key.data, key.size}, slice_of(names[tag])))
            return (enum tag)tag;
    return TAG_NONE;
}

static void print_base64(struct text *out, const char *data, size_t size)
{
    char *end = text_reserve(out, (size + 2) / 3 * 4);
    if (!end)
        return;
    int length = EVP_EncodeBlock((unsigned char *)end, (const unsigned char *)data, (int)size);
    text_resize(out, out->size + (size_t)length);
}

/* Extensions are equal by their bytes, so only a timestamp in its shortest form prints as one. */
static bool as_timestamp(muster_value ext, msgpack_timestamp *stamp)
{
    msgpack_object object = {MSGPACK_OBJECT_EXT,
                             .via.ext = {ext.ext_type, (uint32_t)ext.size, ext.data}};

    if (!msgpack_object_to_timestamp(&object, stamp) || stamp->tv_nsec >= SECOND_NS)
        return false;
    size_t shortest = (uint64_t)stamp->tv_sec >> 34                  ? 12
                      : stamp->tv_nsec || stamp->tv_sec > UINT32_MAX ? 8
                                                                     : 4;
    return ext.size == shortest && stamp->tv_sec >= YEAR_1000_S && stamp->tv_sec < YEAR_10000_S;
}

static void print_time(struct text *out, msgpack_timestamp stamp)
{
    char seconds[32];
    struct tm parts;
    time_t time = stamp.tv_sec;
    int digits = 9;

    strftime(seconds, sizeof seconds, TIME_FORMAT, gmtime_r(&time, &parts));
    text_format(out, "{\"$time\":\"%s", seconds);
    for (; digits > 0 && stamp.tv_nsec % 1000 == 0; digits -= 3)
        stamp.tv_nsec /= 1000;
    if (digits > 0)
        text_format(out, ".%0*u", digits, stamp.tv_nsec);
    text_put(out, "Z\"}");
}

static const char *float_name(double real)
{
    return isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity";
}

void tag_print(struct text *out, muster_value value)
{
    msgpack_timestamp stamp;

    if (value.type == MUSTER_FLOAT) {
        text_format(out, "{\"$float\":\"%s\"}", float_name(value.real));
    } else if (value.type == MUSTER_BYTES) {
        text_put(out, "{\"$bytes\":\"");
        print_base64(out, value.data, value.size);
        text_put(out, "\"}");
    } else if (as_timestamp(value, &stamp)) {
        print_time(out, stamp);
    } else {
        text_format(out, "{\"$ext\":[%d,\"", value.ext_type);
        print_base64(out, value.data, value.size);
        text_put(out, "\"]}");
    }
}

/* NULL for anything but a short string with no NUL in it. */
static const char *as_word(muster_value value, char word[WORD_BYTES])
{
    struct slice string = {value.data, value.size};

    if (value.type != MUSTER_STR || value.size >= WORD_BYTES || text_has_nul(string))
        return NULL;
    word[slice_copy(word, string).size] = '\0';
    return word;
}

/* OpenSSL lets padding stand anywhere, and counts it as bytes. */
static bool decode_base64(muster_value value, struct text *bytes)
{
    const char *base64 = value.data;
    size_t size = value.size, padding = 0;

    if (value.type != MUSTER_STR || size % 4 != 0)
        return false;
    while (padding < MIN(size, 2) && base64[size - 1 - padding] == '=')
        padding++;
    if (memchr(base64, '=', size - padding))
        return false;

    char *to = text_reserve(bytes, size / 4 * 3);
    if (!to)
        return true;
    int decoded = EVP_DecodeBlock((unsigned char *)to, (const unsigned char *)base64, (int)size);
    if (decoded != (int)(size / 4 * 3))
        return false;
    text_resize(bytes, (size_t)decoded - padding);
    return true;
}

static int pack_bytes(msgpack_packer *packer, muster_value body, struct problem *problem)
{
    struct text bytes = {0};
    int code = EXIT_DONE;

    if (!decode_base64(body, &bytes))
        code = problem_set(problem, "$bytes takes a string of padded base64");
    else if (bytes.failed)
        code = problem_no_memory(problem);
    else
        msgpack_pack_bin_with_body(packer, bytes.data, bytes.size);
    text_free(&bytes);
    return code;
}

static int pack_ext(msgpack_packer *packer, muster_value body, struct problem *problem)
{
    bool is_pair = body.type == MUSTER_ARRAY && body.count == 2;
    muster_value type, base64;
    struct text bytes = {0};
    int code = EXIT_DONE;

    if (!is_pair || !muster_array_next(&body, &type) || !muster_array_next(&body, &base64) ||
        type.type != MUSTER_INT || type.integer < INT8_MIN || type.integer > INT8_MAX ||
        !decode_base64(base64, &bytes))
        code = problem_set(problem, "$ext takes [TYPE,\"BASE64\"], with a type from -128 to 127");
    else if (bytes.failed)
        code = problem_no_memory(problem);
    else
        msgpack_pack_ext_with_body(packer, bytes.data, bytes.size, (int8_t)type.integer);
    text_free(&bytes);
    return code;
}

static bool parse_time(const char *text, msgpack_timestamp *stamp)
{
    struct tm parts = {0};
    const char *at = text ? strptime(text, TIME_FORMAT, &parts) : NULL;
    if (!at)
        return false;

    *stamp = (msgpack_timestamp){0};
    if (*at == '.') {
        at++;
        for (uint32_t unit = SECOND_NS / 10; unit > 0 && isdigit((unsigned char)*at); unit /= 10)
            stamp->tv_nsec += unit * (uint32_t)(*at++ - '0');
    }
    at = strptime(at, "%z", &parts);
    long offset_s = parts.tm_gmtoff;
    int day = parts.tm_mday;
    stamp->tv_sec = timegm(&parts) - offset_s;
    /* timegm turns 30 February into a day in March. */
    return at && *at == '\0' && parts.tm_mday == day;
}

static int pack_time(msgpack_packer *packer, muster_value body, struct problem *problem)
{
    msgpack_timestamp stamp;

    if (!parse_time(as_word(body, (char[WORD_BYTES]){0}), &stamp))
        return problem_set(problem, "$time takes a time such as \"2031-02-03T04:05:06.789Z\"");
    msgpack_pack_timestamp(packer, &stamp);
    return EXIT_DONE;
}

static int pack_float(msgpack_packer *packer, muster_value body, struct problem *problem)
{
    static const double reals[] = {NAN, INFINITY, -INFINITY};
    const char *name = as_word(body, (char[WORD_BYTES]){0});

    for (size_t i = 0; name && i < COUNT_OF(reals); i++) {
        if (strcmp(name, float_name(reals[i])) == 0) {
            msgpack_pack_double(packer, reals[i]);
            return EXIT_DONE;
        }
    }
    return problem_set(problem, "$float takes \"NaN\", \"Infinity\" or \"-Infinity\"");
}

int tag_refuse_number(struct slice digits, struct problem *problem)
{
    return problem_set(problem, "the number %.*s does not fit in 64 bits; make it a string",
                       (int)MIN(digits.size, WORD_BYTES), digits.data);
}

static int pack_uint(msgpack_packer *packer, muster_value body, struct problem *problem)
{
    const char *digits = as_word(body, (char[WORD_BYTES]){0});

    if (!digits || !*digits || digits[strspn(digits, "0123456789")])
        return problem_set(problem, "$uint takes a string of digits");
    errno = 0;
    uint64_t number = strtoull(digits, NULL, 10);
    if (errno)
        return tag_refuse_number(slice_of(digits), problem);
    msgpack_pack_uint64(packer, number);
    return EXIT_DONE;
}

static int pack_pairs(msgpack_packer *packer, muster_value body, struct problem *problem)
{
    bool good = body.type == MUSTER_ARRAY;

    msgpack_pack_map(packer, good ? body.count : 0);
    for (muster_value pair; good && muster_array_next(&body, &pair);) {
        good = pair.type == MUSTER_ARRAY && pair.count == 2;
        msgpack_pack_bin_body(packer, pair.data, pair.size); /* as they are */
    }
    return good ? EXIT_DONE : problem_set(problem, "$map and $names take [[KEY,VALUE],...]");
}

int tag_pack(msgpack_packer *packer, enum tag tag, muster_value body, struct problem *problem)
{
    switch (tag) {
    case TAG_BYTES:
        return pack_bytes(packer, body, problem);
    case TAG_TIME:
        return pack_time(packer, body, problem);
    case TAG_EXT:
        return pack_ext(packer, body, problem);
    case TAG_FLOAT:
        return pack_float(packer, body, problem);
    case TAG_UINT:
        return pack_uint(packer, body, problem);
    default:
        return pack_pairs(packer, body, problem);
    }
}
