/* Lets tests spell msgpack as JSON, with ' in place of " and ` in place of '. */
#ifndef TESTS_SUPPORT_JSON_H
#define TESTS_SUPPORT_JSON_H

#include "base/buffer.h"
#include "muster/common.h"

struct json_t;

typedef void json_string_packer(struct buffer *out, struct slice text);

/* Appends what Jansson has parsed. `pack_string` gets the strings that are not keys. */
void json_pack_tree(struct buffer *out, struct json_t *json, json_string_packer *pack_string);

/* Appends the value that the formatted text spells. */
void json_pack_text(struct buffer *out, const char *format, ...) MUSTER_FORMAT(2, 3);

/* Compact text for scanned msgpack. It lasts until the next call, and is cut if it is long. */
const char *json_show(const char *msgpack);

#endif
