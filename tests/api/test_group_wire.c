/* Key files, and what members put on the wire and accept from it. */
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "tests/api/tap.h"

enum {
    /* The byte after the tag. */
    PLAIN = 1,
    SEALED = 2,
    CHALLENGE = 3,

    /* Addresses. */
    MEMBER = 0,
    OUTSIDER = 1,
    STRANGER = 2,
};

static muster_group *found(const char *key)
{
    muster_group *founder =
        join("g", OPTIONS(.bind = address(MEMBER), .create = true, .key_file = key));

    await_view(founder, 1);
    return founder;
}

/* Once this has been answered, the member has dealt with all that was sent to it before. */
static void ask_member(const char *key)
{
    muster_view *view;

    OK(muster_members(
        "g", OPTIONS(.seeds = address(MEMBER), .key_file = key, .join_ms = PATIENCE_MS), &view));
    free(view);
}

static const char *read_text(const char *path)
{
    static char text[4096];
    FILE *file = fopen(path, "r");

    CHECK(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

static const char *write_text(const char *name, const char *start, const char *text,
                              const char *line_end)
{
    const char *path = site_path("", name);
    FILE *file = fopen(path, "w");

    CHECK(file && chmod(path, 0600) == 0);
    fputs(start, file);
    for (; *text; text++)
        fputs(*text == '\n' ? line_end : (char[]){*text, 0}, file);
    fclose(file);
    return path;
}

TEST(a_key_file_is_private_and_never_replaced)
{
    mode_t mask = umask(0);
    const char *key = new_key("key");
    char *before = strdup(read_text(key));
    struct stat file;

    umask(mask);
    CHECK(before && stat(key, &file) == 0 && (file.st_mode & 0777) == 0600);
    FAILS(muster_keygen(key), MUSTER_EINVAL, "already exists");
    assert_string_equal(read_text(key), before);
    assert_string_not_equal(read_text(new_key("another")), before);
    FAILS(muster_keygen(site_path("", "no/folder")), MUSTER_EIO, "No such file");
    free(before);
}

static bool verifies(X509 *certificate, X509 *anchor, int purpose)
{
    X509_STORE *store = X509_STORE_new();
    X509_STORE_CTX *context = X509_STORE_CTX_new();

    CHECK(X509_STORE_add_cert(store, anchor) && X509_STORE_set_purpose(store, purpose) &&
          X509_STORE_set_flags(store, X509_V_FLAG_X509_STRICT) &&
          X509_STORE_CTX_init(context, store, certificate, NULL));
    bool verified = X509_verify_cert(context) == 1;
    X509_STORE_CTX_free(context);
    X509_STORE_free(store);
    return verified;
}

static X509 *certificate_of(const char *path)
{
    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *key = PEM_read_bio_PrivateKey(file, NULL, NULL, NULL);
    X509 *certificate = PEM_read_bio_X509(file, NULL, NULL, NULL);

    CHECK(key && certificate && X509_check_private_key(certificate, key) == 1);
    EVP_PKEY_free(key);
    BIO_free(file);
    return certificate;
}

TEST(its_certificate_serves_a_tls_client_and_server)
{
    X509 *own = certificate_of(new_key("own")), *other = certificate_of(new_key("other"));

    assert_true(verifies(own, own, X509_PURPOSE_SSL_CLIENT));
    assert_true(verifies(own, own, X509_PURPOSE_SSL_SERVER));
    assert_false(verifies(other, own, X509_PURPOSE_SSL_SERVER));
    assert_int_equal(X509_check_host(own, "muster", 0, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, NULL),
                     1);
    X509_free(own);
    X509_free(other);
}

TEST(a_key_file_works_as_editors_save_it)
{
    const char *key = new_key("key");
    muster_group *member = found(key);

    ask_member(write_text("windows", "\xef\xbb\xbf", read_text(key), "\r\n"));
    ask_member(write_text("noted", "The build farm's key.\n\n", read_text(key), "\n"));
    muster_group_close(member);
}

TEST(a_bad_key_file_is_refused_with_the_cause)
{
    const char *key = new_key("key");
    const char *public = write_text("public", "", strstr(read_text(key), "-----BEGIN CERT"), "\n");
    muster_group *member;

    FAILS(muster_join(&member, "g", OPTIONS(.key_file = public)), MUSTER_EINVAL, "not a key file");
    FAILS(muster_join(&member, "g", OPTIONS(.key_file = write_text("empty", "", "", ""))),
          MUSTER_EINVAL, "not a key file");
    FAILS(muster_join(&member, "g", OPTIONS(.key_file = site.folder)), MUSTER_EIO, "directory");
    FAILS(muster_join(&member, "g", OPTIONS(.key_file = site_path("", "none"))), MUSTER_EIO,
          "No such file");
    CHECK(chmod(key, 0640) == 0);
    FAILS(muster_join(&member, "g", OPTIONS(.key_file = key)), MUSTER_EDENIED, "chmod 600");
}

static void check_mismatch(const char *members_key, const char *joiners_key, const char *words)
{
    muster_group *member = found(members_key);
    muster_group_options options = {
        .seeds = address(MEMBER), .key_file = joiners_key, .join_ms = 3 * BRIEF_MS};

    FAILS(failure_to_join("g", &options), MUSTER_EUNREACHABLE, words);
    FAILS(muster_group_next(member, &(muster_group_event){0}, 0), MUSTER_ETIMEOUT, "");
    muster_group_close(member);
}

TEST(a_wrong_or_missing_key_is_suggested_as_the_cause)
{
    const char *key = new_key("key");

    check_mismatch(key, new_key("wrong"), "a different key");
    check_mismatch(key, NULL, "we have none");
    check_mismatch(NULL, key, "no key");
}

/* Returns how many datagrams show the text of a message or a member's name. */
static size_t count_legible(const char *key)
{
    static char text[300000];
    size_t legible = 0;

    for (size_t i = 0; i < sizeof text - 1; i++)
        text[i] = "confidential "[i % 13];
    tap_restart();
    muster_group *member = found(key);
    muster_group *joiner =
        join("g", OPTIONS(.name = "confidential", .seeds = address(MEMBER), .key_file = key));
    say(joiner, text);
    expect_text(member, text);
    muster_group_close(joiner);
    muster_group_close(member);
    for (size_t i = 0; i < tap_count(); i++)
        legible += !!memmem(tap_at(i)->bytes, tap_at(i)->size, "confidential", 12);
    return legible;
}

TEST(with_a_key_no_text_is_on_the_wire)
{
    assert_true(count_legible(NULL) > 200);
    assert_int_equal(count_legible(new_key("key")), 0);
}

TEST(a_large_message_leaves_in_runs_or_singly_where_they_are_refused)
{
    count_legible(new_key("key"));
    assert_true(tap_longest_run() >= 8);
    tap_refuse_runs(true);
    count_legible(NULL);
    tap_refuse_runs(false);
    assert_int_equal(tap_longest_run(), 1);
}

struct recording {
    size_t count;
    struct tapped datagrams[64];
};

/* All that an outsider sends to shout once. */
static const struct recording *record_shout(const char *key, muster_group **member)
{
    static struct recording recording;

    tap_restart();
    *member = found(key);
    OK(muster_shout("g",
                    OPTIONS(.bind = address(OUTSIDER), .seeds = address(MEMBER), .key_file = key,
                            .join_ms = PATIENCE_MS),
                    "pay", 3));
    expect_text(*member, "pay");
    recording.count = 0;
    for (size_t i = 0; i < tap_count() && recording.count < COUNT_OF(recording.datagrams); i++)
        if (tap_at(i)->from == socket_address(OUTSIDER).sin_port)
            recording.datagrams[recording.count++] = *tap_at(i);
    require(recording.count > 0);
    return &recording;
}

/* Returns how many of the member's own datagrams the replay drew. */
static size_t replay(const struct recording *recording, int from, const char *key)
{
    int fd = socket_at(from), kind = key ? SEALED : PLAIN;

    ask_member(key);
    size_t before = tap_count_to(from, kind);
    for (size_t i = 0; i < 2 * recording->count; i++) {
        const struct tapped *datagram = &recording->datagrams[i % recording->count];
        send_datagram(fd, MEMBER, datagram->bytes, datagram->size);
    }
    ask_member(key);
    close(fd);
    return tap_count_to(from, kind) - before;
}

TEST(without_a_key_a_replay_is_answered)
{
    muster_group *member;

    assert_true(replay(record_shout(NULL, &member), STRANGER, NULL) > 0);
    muster_group_close(member);
}

TEST(with_a_key_a_replay_is_dropped_from_anywhere_and_after_a_restart)
{
    const char *key = new_key("key");
    muster_group *member;
    const struct recording *recording = record_shout(key, &member);

    assert_int_equal(replay(recording, OUTSIDER, key), 0);
    assert_int_equal(replay(recording, STRANGER, key), 0);
    muster_group_close(member);

    tap_restart();
    member = found(key);
    assert_int_equal(replay(recording, OUTSIDER, key), 0);
    assert_int_equal(replay(recording, STRANGER, key), 0);
    assert_true(tap_count_to(OUTSIDER, CHALLENGE) > 0);
    FAILS(muster_group_next(member, &(muster_group_event){0}, 0), MUSTER_ETIMEOUT, "");
    muster_group_close(member);
}

/* True datagrams, cut short, grown and changed; most keep their tag. */
static void send_garbage(const struct recording *recording, const char *key)
{
    static char bytes[60000];
    int fd = socket_at(OUTSIDER);
    uint64_t random = 1;

    for (int i = 1; i <= 5000; i++) {
        const struct tapped *model = &recording->datagrams[random_below(&random, recording->count)];
        size_t sizes[] = {model->size, random_below(&random, model->size),
                          random_below(&random, 1500), i % 100 ? model->size : sizeof bytes};
        memcpy(bytes, model->bytes, model->size);
        for (uint64_t changes = 1 + random_below(&random, 3); changes > 0; changes--)
            bytes[random_below(&random, model->size)] = (char)random_next(&random);
        send_datagram(fd, MEMBER, bytes, sizes[random_below(&random, COUNT_OF(sizes))]);
        if (i % 100 == 0)
            ask_member(key); /* so that the socket does not overflow */
    }
    close(fd);
}

TEST(garbage_stops_no_member_and_with_a_key_is_never_delivered)
{
    const char *key = new_key("key");
    muster_group *member;

    send_garbage(record_shout(key, &member), key);
    say(member, "still here");
    expect_text(member, "still here");
    muster_group_close(member);

    send_garbage(record_shout(NULL, &member), NULL);
    muster_group_close(member);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NOWHERE(a_key_file_is_private_and_never_replaced),
        NOWHERE(its_certificate_serves_a_tls_client_and_server),
        NOWHERE(a_key_file_works_as_editors_save_it),
        NOWHERE(a_bad_key_file_is_refused_with_the_cause),
        NOWHERE(a_wrong_or_missing_key_is_suggested_as_the_cause),
        NOWHERE(with_a_key_no_text_is_on_the_wire),
        NOWHERE(a_large_message_leaves_in_runs_or_singly_where_they_are_refused),
        NOWHERE(without_a_key_a_replay_is_answered),
        NOWHERE(with_a_key_a_replay_is_dropped_from_anywhere_and_after_a_restart),
        NOWHERE(garbage_stops_no_member_and_with_a_key_is_never_delivered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
