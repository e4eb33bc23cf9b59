/* muster keygen, and what clients without the key need of it: token and certificate. */
#include <errno.h>
#include <openssl/pem.h>

#include "muster/key.h"
#include "runtime/program/commands.h"

static int run_keygen(struct session *session, const struct arguments *arguments)
{
    struct words words = arguments->words;
    const char *path = words.count > 0 ? words.items[0] : options_key_file(arguments);

    (void)session;
    if (!path)
        return fail(EXIT_USAGE, "keygen needs the name of a new file");
    if (words.count + GIVEN(arguments, KEY_FILE) > 1)
        return fail(EXIT_USAGE, "keygen makes one file, but was given more");
    return report_call(muster_keygen(path));
}

const struct command command_keygen = {
    .name = "keygen",
    .usage = "FILE",
    .summary = "Make a key for nodes and groups",
    .details = "Only this user can read FILE, and an existing one is never replaced. Copy it to\n"
               "every machine, and name it with --key-file or MUSTER_KEY_FILE.",
    .example = "muster keygen chat.key",
    .no_client = true,
    .blocks = true,
    .run = run_keygen,
};

/* This also checks the file. */
static int derive_token(const struct arguments *arguments, const char **path,
                        char token[MUSTER_KEY_TOKEN_SIZE])
{
    struct words words = arguments->words;

    *path = words.count > 0 ? words.items[0] : options_key_file(arguments);
    if (!*path || words.count + GIVEN(arguments, KEY_FILE) > 1)
        return fail(EXIT_USAGE, "name one key file, from muster keygen");
    return report_call(muster_key_token(*path, token));
}

static int run_token(struct session *session, const struct arguments *arguments)
{
    char token[MUSTER_KEY_TOKEN_SIZE];
    const char *path;
    int code = derive_token(arguments, &path, token);

    (void)session;
    if (!code && (puts(token) < 0 || fflush(stdout)))
        return fail_to_print(errno);
    return code;
}

const struct command command_token = {
    .name = "token",
    .usage = "[FILE]",
    .summary = "Print a key's password for STOMP and HTTP",
    .details = "A node with this key asks for it, unless it has --password-file. The key cannot\n"
               "be found from it.",
    .example = "muster token cluster.key",
    .no_client = true,
    .blocks = true,
    .run = run_token,
};

static int run_certificate(struct session *session, const struct arguments *arguments)
{
    char token[MUSTER_KEY_TOKEN_SIZE];
    const char *path;
    int code = derive_token(arguments, &path, token);

    (void)session;
    if (code)
        return code;
    BIO *file = BIO_new_file(path, "r");
    X509 *certificate = file ? PEM_read_bio_X509(file, NULL, NULL, "") : NULL;
    if (!certificate)
        code = fail(EXIT_USAGE, "%s has no certificate", path);
    else if (!PEM_write_X509(stdout, certificate) || fflush(stdout))
        code = fail_to_print(errno);
    X509_free(certificate);
    BIO_free(file);
    return code;
}

const struct command command_certificate = {
    .name = "certificate",
    .usage = "[FILE]",
    .summary = "Print a key's certificate, for clients to trust",
    .details = "It is PEM, holds no secret, and is for the host name \"muster\".",
    .example = "muster certificate cluster.key",
    .no_client = true,
    .blocks = true,
    .run = run_certificate,
};
