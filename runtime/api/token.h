/* A lease's token: a number on the wire, and a word for programs. */
#ifndef API_TOKEN_H
#define API_TOKEN_H

#include "base/buffer.h"

enum {
    TOKEN_SIZE = sizeof "L0123456789abcdef"
};

void token_format(char text[TOKEN_SIZE], uint64_t token);
int token_parse(const char *text, uint64_t *token);

/* Appends the numbers that the tokens spell. */
int tokens_pack(struct buffer *out, const char *const *tokens, size_t count);

#endif
