/* Tuples and templates from the words of a command line. Failures are reported. */
#ifndef PROGRAM_WORDS_H
#define PROGRAM_WORDS_H

#include "muster/template.h"
#include "muster/tuple.h"
#include "runtime/program/options.h"
#include "runtime/program/report.h"

/* The size of the identifier that the text begins with, or 0: letters, digits, _ and $. */
size_t identifier_size(struct slice text);

/* One word as a value, which lasts as long as the word and `scratch`. */
int word_to_value(const char *word, struct text *scratch, muster_value *value);

/* The caller frees the tuple or the template, even after a failure. */
int words_to_tuple(struct words words, muster_tuple **tuple);
int words_to_template(struct words words, const char *selector, muster_template **pattern);

/* The same from a line, with a shell's quoting and none of its expansions. Nothing is reported. */
int line_to_template(const char *line, const char *selector, muster_template **pattern,
                     struct problem *problem);

/* Warns of a template's words such as :integer, which are strings but look like blanks. */
void words_report_misspelt_blanks(struct words words);

/* How many fields a template's matches have, or SIZE_MAX if it ends with "...". */
size_t words_arity(struct words words);

/* The first word that is no named field, or NULL. */
const char *words_first_field(struct words words);

/* Applies --priority, --ttl, --delay and --transient. */
int tuple_set_options(muster_tuple *tuple, const struct arguments *arguments,
                      struct problem *problem);

#endif
