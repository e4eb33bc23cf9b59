/* Keys through the library, in a program that uses OpenSSL too. */
#include <openssl/err.h>
#include <stdlib.h>

#include "tests/api/fixture.h"

static const char *key, *other;

static void start_keyed_node(void)
{
    OK(muster_keygen(key = site_path("", "key")));
    OK(muster_keygen(other = site_path("", "other")));
    server_start(&site.server, "tcp://127.0.0.1:0", &(muster_node_options){.key_file = key});
}

static int try_key(const char *key_file)
{
    muster_space *opened;
    int status = muster_open(&opened, site.server.url, &(muster_options){.key_file = key_file});

    muster_close(opened);
    return status;
}

TEST(the_option_comes_before_the_environment)
{
    start_keyed_node();
    FAILS(try_key(NULL), MUSTER_EDENIED, "demands a key");
    setenv("MUSTER_KEY_FILE", key, 1);
    OK(try_key(NULL));
    FAILS(try_key(other), MUSTER_EDENIED, "different key");
    FAILS(try_key(""), MUSTER_EDENIED, "demands a key");
    unsetenv("MUSTER_KEY_FILE");
}

TEST(a_node_and_a_group_choose_their_keys_as_a_client_does)
{
    muster_group *group;

    OK(muster_keygen(key = site_path("", "key")));
    setenv("MUSTER_KEY_FILE", key, 1);
    for (int keyed = 0; keyed <= 1; keyed++) {
        server_start(&site.server, "tcp://127.0.0.1:0",
                     &(muster_node_options){.key_file = keyed ? NULL : ""});
        assert_int_equal(try_key(NULL), keyed ? MUSTER_OK : MUSTER_EDENIED);
        server_stop(&site.server);
    }
    setenv("MUSTER_KEY_FILE", site_path("", "absent"), 1);
    FAILS(muster_join(&group, "g", NULL), MUSTER_EIO, "/absent");
    OK(muster_join(&group, "g", &(muster_group_options){.key_file = ""}));
    muster_group_close(group);
}

static int count_on(uv_loop_t *loop, muster_space *handle)
{
    muster_future *future;

    OK(muster_count_async(handle, jobs, &future));
    return outcome(run_until(loop, future));
}

TEST(the_programs_errors_and_the_librarys_do_not_mix)
{
    uv_loop_t loop;
    muster_space *good, *bad;

    start_keyed_node();
    CHECK(uv_loop_init(&loop) == 0);
    OK(muster_open(&bad, site.server.url, &(muster_options){.loop = &loop, .key_file = other}));
    assert_int_equal(count_on(&loop, bad), MUSTER_EDENIED);
    muster_close(bad);
    assert_int_equal(ERR_peek_error(), 0);

    OK(muster_open(&good, site.server.url, &(muster_options){.loop = &loop, .key_file = key}));
    OK(count_on(&loop, good));
    ERR_raise(ERR_LIB_USER, 7);
    OK(count_on(&loop, good));
    muster_close(good);
    uv_run(&loop, UV_RUN_DEFAULT);
    CHECK(uv_loop_close(&loop) == 0);
    assert_int_equal(ERR_GET_REASON(ERR_get_error()), 7);
    assert_int_equal(ERR_peek_error(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NOWHERE(the_option_comes_before_the_environment),
        NOWHERE(a_node_and_a_group_choose_their_keys_as_a_client_does),
        NOWHERE(the_programs_errors_and_the_librarys_do_not_mix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
