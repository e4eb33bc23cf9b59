/* The tagged forms of single values, in both directions. */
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
};

enum tag tag_find(struct slice key)
{
    static const char *const names[] = {
        [TAG_BYTES] = "$bytes", [TAG_TIME] = "$time", [TAG_EXT] = "$ext",
        [TAG_FLOAT] = "$float", [TAG_UINT] = "$uint", [TAG_MAP] = "$map",
        [TAG_NAMES] = "$names",
    };
    if (key.size == 0 || key.data[0] != '$')
        return TAG_NONE;
    for (size_t tag = TAG_BYTES; tag < COUNT_OF(names); tag++)
        if (slice_equal(key, slice_of(names[tag])))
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

/* NULL for anything but a string with no NUL in it. */
static const char *plain_string(const json_t *json)
{
    const char *string = json_string_value(json);
    return string && strlen(string) == json_string_length(json) ? string : NULL;
}

/* OpenSSL lets padding stand anywhere, and counts it as bytes. */
static bool decode_base64(const json_t *json, struct text *bytes)
{
    const char *base64 = plain_string(json);
    if (!base64)
        return false;
    size_t size = strlen(base64), digits = strcspn(base64, "= \t\r\n");
    size_t padding = strspn(base64 + digits, "=");
    if (size % 4 != 0 || padding > 2 || digits + padding != size)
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

static int pack_bytes(msgpack_packer *packer, const json_t *body, struct problem *problem)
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

static int pack_ext(msgpack_packer *packer, const json_t *body, struct problem *problem)
{
    const json_t *type = json_array_get(body, 0);
    json_int_t number = json_integer_value(type);
    struct text bytes = {0};
    int code = EXIT_DONE;

    if (json_array_size(body) != 2 || !json_is_integer(type) || number < INT8_MIN ||
        number > INT8_MAX || !decode_base64(json_array_get(body, 1), &bytes))
        code = problem_set(problem, "$ext takes [TYPE,\"BASE64\"], with a type from -128 to 127");
    else if (bytes.failed)
        code = problem_no_memory(problem);
    else
        msgpack_pack_ext_with_body(packer, bytes.data, bytes.size, (int8_t)number);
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

static int pack_time(msgpack_packer *packer, const json_t *body, struct problem *problem)
{
    msgpack_timestamp stamp;

    if (!parse_time(plain_string(body), &stamp))
        return problem_set(problem, "$time takes a time such as \"2031-02-03T04:05:06.789Z\"");
    msgpack_pack_timestamp(packer, &stamp);
    return EXIT_DONE;
}

static int pack_float(msgpack_packer *packer, const json_t *body, struct problem *problem)
{
    static const double reals[] = {NAN, INFINITY, -INFINITY};
    const char *name = plain_string(body);

    for (size_t i = 0; name && i < COUNT_OF(reals); i++) {
        if (strcmp(name, float_name(reals[i])) == 0) {
            msgpack_pack_double(packer, reals[i]);
            return EXIT_DONE;
        }
    }
    return problem_set(problem, "$float takes \"NaN\", \"Infinity\" or \"-Infinity\"");
}

static int pack_uint(msgpack_packer *packer, const json_t *body, struct problem *problem)
{
    const char *digits = plain_string(body);
    char *end;

    if (!digits)
        return problem_set(problem, "$uint takes a string of digits");
    errno = 0;
    uint64_t number = strtoull(digits, &end, 10);
    if (!isdigit((unsigned char)*digits) || *end || errno)
        return problem_set(problem, "the number %.80s does not fit in 64 bits; make it a string",
                           digits);
    msgpack_pack_uint64(packer, number);
    return EXIT_DONE;
}

int tag_pack(msgpack_packer *packer, enum tag tag, const json_t *body, struct problem *problem)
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
        return problem_set(problem, "$names can only end a tuple; a field is a $map");
    }
}
