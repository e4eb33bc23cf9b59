#include "runtime/api/token.h"

#include "base/pack.h"
#include "runtime/api/status.h"

#define HEX_DIGITS "0123456789abcdef"

/* The letter keeps a token from ever reading as a number or an option. */
void token_format(char text[TOKEN_SIZE], uint64_t token)
{
    text[0] = 'L';
    for (size_t i = TOKEN_SIZE - 2; i > 0; i--, token >>= 4)
        text[i] = HEX_DIGITS[token & 0xf];
    text[TOKEN_SIZE - 1] = '\0';
}

int token_parse(const char *text, uint64_t *token)
{
    if (!text)
        return api_fail(MUSTER_EINVAL, "a lease's token is NULL");
    if (text[0] != 'L' || strspn(text + 1, HEX_DIGITS) != TOKEN_SIZE - 2 || text[TOKEN_SIZE - 1])
        return api_fail(MUSTER_EINVAL,
                        "\"%.40s\" is not a lease's token, which is L and 16 hexadecimal digits",
                        text);
    *token = 0;
    for (const char *digit = text + 1; *digit; digit++)
        *token = *token << 4 | (uint64_t)(*digit <= '9' ? *digit - '0' : *digit - 'a' + 10);
    return MUSTER_OK;
}

int tokens_pack(struct buffer *out, const char *const *tokens, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t token;
        int status = token_parse(tokens[i], &token);
        if (status)
            return status;
        pack_uint(out, token);
    }
    return MUSTER_OK;
}
