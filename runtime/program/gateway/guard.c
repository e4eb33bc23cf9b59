#include "runtime/program/gateway/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>
#include <xxhash.h>

#include "muster/key.h"
#include "runtime/program/gateway/secure.h"

enum {
    MAX_PASSWORD_BYTES = 1024,
    FREE_GUESSES = 10,
    GUESS_MS = 1000, /* between further ones */
};

bool url_is_bare(const char *url, struct http_parser_url *parts)
{
    http_parser_url_init(parts);
    return !http_parser_parse_url(url, strlen(url), false, parts) &&
           (parts->field_set & ~(1 << UF_PORT)) == (1 << UF_SCHEMA | 1 << UF_HOST);
}

static struct slice host_in(const char *url)
{
    struct http_parser_url parts;

    if (!url_is_bare(url, &parts))
        return slice_of("");
    return (struct slice){url + parts.field_data[UF_HOST].off, parts.field_data[UF_HOST].len};
}

static int check_names(const struct guard *guard, struct problem *problem)
{
    for (size_t i = 0; i < guard->hosts.count; i++) {
        const char *host = guard->hosts.items[i];
        if (!*host || strpbrk(host, ":/*, "))
            return problem_set(problem, "--allow-host takes one name with no port, not '%s'", host);
    }
    for (size_t i = 0; i < guard->origins.count; i++) {
        const char *origin = guard->origins.items[i];
        if (host_in(origin).size == 0)
            return problem_set(problem, "--allow-origin takes SCHEME://HOST[:PORT], not '%s'",
                               origin);
    }
    return EXIT_DONE;
}

static int set_password(struct guard *guard, const char *password, struct problem *problem)
{
    guard->has_password = true;
    if (uv_random(NULL, NULL, &guard->seed, sizeof guard->seed, 0, NULL) ||
        !SHA256((const unsigned char *)password, strlen(password), guard->digest))
        return problem_no_memory(problem);
    return EXIT_DONE;
}

/* Space at either end is refused: it is seldom meant, and a header cannot carry it. */
static int keep_first_line(const char *path, char *bytes, size_t size, struct problem *problem)
{
    struct slice line = text_unmarked((struct slice){bytes, size});
    size_t length = 0;

    while (length < line.size && line.data[length] != '\r' && line.data[length] != '\n')
        length++;
    line.size = length;
    if (length == 0 || length > MAX_PASSWORD_BYTES)
        return problem_set(problem, "the first line of %s must be a password of 1 to %d bytes",
                           path, MAX_PASSWORD_BYTES);
    const char *fault = text_encoding_fault(line);
    if (fault)
        return problem_set(problem, "the password in %s is %s", path, fault);
    if (text_has_nul(line) || strchr(" \t", line.data[0]) || strchr(" \t", line.data[length - 1]))
        return problem_set(problem, "the password in %s has a NUL, or white space at one end",
                           path);
    memmove(bytes, line.data, length);
    bytes[length] = '\0';
    return EXIT_DONE;
}

static int read_password(const char *path, char *line, size_t room, struct problem *problem)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat file;
    ssize_t size = fd < 0 || fstat(fd, &file) ? -1 : read(fd, line, room - 1);
    int cause = errno;

    if (fd >= 0)
        close(fd);
    if (size < 0)
        return problem_set(problem, "cannot read the password in %s: %s", path, strerror(cause));
    if (file.st_mode & 077)
        return problem_set(problem, "other users have access to %s; mend that with chmod 600",
                           path);
    line[size] = '\0';
    return keep_first_line(path, line, (size_t)size, problem);
}

/* The key is read even beside a password of the operator's, since that checks the file. */
static int choose_password(struct guard *guard, const char *key_file, const char *password_file,
                           struct problem *problem)
{
    char password[2 * MAX_PASSWORD_BYTES]; /* with room for a byte-order mark and a line end */
    int code = key_file ? problem_check(problem, muster_key_token(key_file, password)) : EXIT_DONE;

    if (!code && password_file)
        code = read_password(password_file, password, sizeof password, problem);
    if (!code && (key_file || password_file))
        code = set_password(guard, password, problem);
    OPENSSL_cleanse(password, sizeof password);
    return code;
}

int guard_open(struct guard *guard, const struct arguments *arguments, struct problem *problem)
{
    const char *key_file = options_key_file(arguments), *cert = arguments->cert;
    int code;

    guard->urls = arguments->listen;
    guard->hosts = arguments->allowed_hosts;
    guard->origins = arguments->allowed_origins;
    if (!cert != !arguments->cert_key)
        return problem_set(problem, "--cert and --cert-key go together");
    if (cert && !key_file)
        return problem_set(problem,
                           "only a node with a key speaks TLS, so --cert needs --key-file");
    if ((code = check_names(guard, problem)) ||
        (code = choose_password(guard, key_file, arguments->password_file, problem)) || !key_file)
        return code;
    return secure_load(&guard->tls, cert ? cert : key_file, cert ? arguments->cert_key : key_file,
                       problem);
}

void guard_close(struct guard *guard)
{
    SSL_CTX_free(guard->tls);
}

/* One machine may have a whole /64 of IPv6. */
static uint64_t hash_source(const struct sockaddr *source, uint64_t seed)
{
    if (source->sa_family == AF_INET)
        return XXH64(&((const struct sockaddr_in *)source)->sin_addr, 4, seed);
    return XXH64(&((const struct sockaddr_in6 *)source)->sin6_addr, 8, seed);
}

enum admission guard_check_password(struct guard *guard, const struct sockaddr *source,
                                    struct slice password, int64_t now_ms)
{
    int64_t *forgiven_ms = &guard->forgiven_ms[hash_source(source, guard->seed) % GUARD_SOURCES];
    unsigned char digest[sizeof guard->digest];

    if (!guard->has_password)
        return ADMITTED;
    if (password.size == 0)
        return NO_PASSWORD;
    if (*forgiven_ms - now_ms > (FREE_GUESSES - 1) * GUESS_MS)
        return TOO_MANY_GUESSES;
    if (SHA256((const unsigned char *)password.data, password.size, digest) &&
        CRYPTO_memcmp(digest, guard->digest, sizeof digest) == 0)
        return ADMITTED;
    *forgiven_ms = MAX(*forgiven_ms, now_ms) + GUESS_MS;
    return WRONG_PASSWORD;
}

const char *admission_text(enum admission admission)
{
    static const char *const texts[] = {
        [NO_PASSWORD] = "this node asks for a password",
        [WRONG_PASSWORD] = "the password is wrong",
        [TOO_MANY_GUESSES] = "too many wrong passwords have come from this address; try later",
    };
    return texts[admission];
}

static bool is_named(struct slice name, const char *wanted)
{
    return name.size == strlen(wanted) && strncasecmp(name.data, wanted, name.size) == 0;
}

static bool is_among(const char *name, struct words names)
{
    for (size_t i = 0; i < names.count; i++)
        if (strcasecmp(name, names.items[i]) == 0)
            return true;
    return false;
}

static bool is_listened_on(const struct guard *guard, const char *name)
{
    for (size_t i = 0; i < guard->urls.count; i++)
        if (is_named(host_in(guard->urls.items[i]), name))
            return true;
    return false;
}

/* Another site can make its own name resolve to this node, but has no say over these. */
bool guard_knows_host(const struct guard *guard, const char *host)
{
    struct in6_addr address;
    char url[NI_MAXHOST], name[NI_MAXHOST];

    if (snprintf(url, sizeof url, "http://%s", host) >= (int)sizeof url)
        return false;
    struct slice found = host_in(url);
    if (found.size == 0)
        return false;
    snprintf(name, sizeof name, "%.*s", (int)found.size, found.data);
    return inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1 ||
           strcasecmp(name, "localhost") == 0 || is_among(name, guard->hosts) ||
           is_listened_on(guard, name) ||
           (guard->tls && name[0] != '.' && /* which would stand for any name below it */
            X509_check_host(SSL_CTX_get0_certificate(guard->tls), name, 0, 0, NULL) == 1);
}

static bool is_at(const char *origin, const char *scheme, const char *host)
{
    size_t size = strlen(scheme);

    return strncasecmp(origin, scheme, size) == 0 && strcasecmp(origin + size, host) == 0;
}

/* A plain listener may be behind a proxy that speaks TLS for it. */
bool guard_is_own_origin(const struct guard *guard, const char *origin, const char *host)
{
    return is_at(origin, "https://", host) || (!guard->tls && is_at(origin, "http://", host));
}

bool guard_allows_origin(const struct guard *guard, const char *origin)
{
    return is_among(origin, guard->origins);
}
