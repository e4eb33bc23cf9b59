/*
 * What every fuzzer shares. Each is a program of its own, whose main is libFuzzer's.
 *
 *     fuzz.c           entry points and seeds       conversation.c   clients of a node core
 *     script.c         inputs that are msgpack      forger.c         what simulated peers are sent
 *     loop.c           a libuv loop with no luck    visit.c          a client of the gateway
 *
 * With MUSTER_SOW set to a folder, a fuzzer only writes its seeds and its dictionary there.
 */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdlib.h>

#include "base/buffer.h"

#define must(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Each fuzzer defines these two. */
void fuzz_try(struct slice input);
void fuzz_sow(void);

void sow(struct slice seed);
void sow_json(const char *text); /* spelt as in tests/support/json.h */

#define sow_text(literal) sow((struct slice){literal, sizeof(literal) - 1})

/* Adds words, with spaces between them, to the dictionary. */
void sow_words(const char *words);

/* A copy in a block of just its size, so that the sanitizer sees any read past it. */
struct slice exact_copy(struct slice bytes);
void exact_free(struct slice copy);

/* Moves out what comes before the next `mark`. False at the end. */
bool next_piece(struct slice *rest, char mark, struct slice *piece);

#endif
