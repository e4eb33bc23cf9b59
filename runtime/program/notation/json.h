/*
 * Tuples and values as JSON. Whatever is printed reads back the same.
 *
 * What JSON cannot hold is an object with a tag as its only key. A map that would look like one, or
 * whose keys are not all plain strings, is in turn spelled as a tag and a list of pairs.
 */
#ifndef PROGRAM_JSON_H
#define PROGRAM_JSON_H

#include "muster/tuple.h"
#include "runtime/program/report.h"

enum tag {
    TAG_NONE,
    TAG_BYTES, /* "BASE64" */
    TAG_TIME,  /* "2031-02-03T04:05:06.789Z" */
    TAG_EXT,   /* [TYPE, "BASE64"] */
    TAG_FLOAT, /* "NaN", "Infinity" or "-Infinity" */
    TAG_UINT,  /* "DIGITS": never printed, but some programs have no such numbers */
    TAG_MAP,   /* [[KEY, VALUE], ...] */
    TAG_NAMES, /* the same, for a tuple's named fields */
};

/* The tag that is a map's only key, and what it holds; or TAG_NONE. */
enum tag tag_of(muster_value value, muster_value *body);

/* Prints bytes, an extension, or a float that is not finite. */
void tag_print(struct text *out, muster_value value);

/* Packs what a tag stands for. */
int tag_pack(msgpack_packer *packer, enum tag tag, muster_value body, struct problem *problem);
int tag_refuse_number(struct slice digits, struct problem *problem);

/* Appends the line that stands for a tuple, without the newline. */
typedef void print_fn(struct text *out, const muster_tuple *tuple);

void print_string(struct text *out, struct slice utf8);
void print_value(struct text *out, muster_value value);
void print_tuple(struct text *out, const muster_tuple *tuple);

/* A field as a command gets it: a string as it is, another value as JSON. */
void print_field(struct text *out, muster_value value);

/* Why JSON could not be read. */
enum json_fault {
    FAULT_CONTENT,    /* it is JSON, but cannot be a value */
    FAULT_SYNTAX,     /* it is not JSON */
    FAULT_UNFINISHED, /* it is only the start of some */
};

/* These read UTF-8 that has a NUL after it. The value lasts until `scratch` is next changed. */
int value_from_json(struct slice text, struct text *scratch, muster_value *value,
                    enum json_fault *fault, struct problem *problem);

/* An array adds fields, an object adds named fields, and any other value adds one field. */
int tuple_add_json(muster_tuple *tuple, struct slice text, struct text *scratch,
                   enum json_fault *fault, struct problem *problem);

#endif
