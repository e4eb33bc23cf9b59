/* Addresses, folders and listeners. */
#include <arpa/inet.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/api/fixture.h"

static int try_open(const char *url)
{
    muster_space *opened;
    int status = muster_open(&opened, url, &(muster_options){.connect_ms = 500});

    CHECK(!opened == !!status);
    muster_close(opened);
    return status;
}

TEST(bad_addresses_and_options_are_refused)
{
    muster_space *opened;

    FAILS(try_open(""), MUSTER_EINVAL, "expected unix:PATH or tcp://HOST:PORT");
    FAILS(try_open("memory:x"), MUSTER_EINVAL, "\"memory:x\"");
    FAILS(try_open("dir:"), MUSTER_EINVAL, "folder");
    FAILS(try_open("unix:"), MUSTER_EINVAL, "path takes 1 to");
    FAILS(try_open(site_path("unix:", "socket,")), MUSTER_EINVAL, "\"\" is not");
    FAILS(try_open("tcp://127.0.0.1"), MUSTER_EINVAL, "HOST:PORT");
    FAILS(try_open("tcp://127.0.0.1:65536"), MUSTER_EINVAL, "HOST:PORT");
    FAILS(try_open("tcp://::1:0"), MUSTER_EINVAL, "brackets");
    FAILS(muster_open(&opened, "memory:", &(muster_options){.space = ""}), MUSTER_EINVAL, "name");
    FAILS(muster_open(&opened, "memory:", &(muster_options){.reconnect_ms = -2}), MUSTER_EINVAL,
          "timeout");
}

TEST(a_failed_call_leaves_no_handle)
{
    muster_space *named = space, *context = space;
    muster_node *node = (void *)space;

    FAILS(muster_named(space, "", &named), MUSTER_EINVAL, "name");
    FAILS(muster_context(space, (muster_ack_mode)9, &context), MUSTER_EINVAL, "mode");
    FAILS(muster_node_open(&node, NULL, &(muster_node_options){.key_file = site_path("", "none")}),
          MUSTER_EIO, "/none");
    assert_false(named || context || node);
}

TEST(an_absent_node_is_named)
{
    FAILS(try_open(site_path("unix:", "none")), MUSTER_EUNREACHABLE, "/none (No such file");
    FAILS(try_open(NULL), MUSTER_EUNREACHABLE, "no node answers at unix:");
}

TEST(no_url_means_the_environment_and_then_the_default_node)
{
    struct server by_default;
    muster_space *opened;

    write_jobs(space, 1, 1);
    server_start(&by_default, NULL, NULL);
    assert_string_equal(by_default.url, site_path("unix:", "muster/socket"));
    for (int set = 0; set <= 1; set++) {
        setenv("MUSTER_URL", set ? site.url : "", 1);
        OK(muster_open(&opened, NULL, NULL));
        assert_jobs(opened, set ? "1" : "");
        muster_close(opened);
    }
    server_stop(&by_default);
}

TEST(a_default_folder_that_others_can_enter_is_refused)
{
    const char *folder = site_path("", "muster");

    CHECK(mkdir(folder, 0700) == 0 && chmod(folder, 0755) == 0);
    FAILS(try_open(NULL), MUSTER_EDENIED, "only this user");
}

TEST(an_option_names_the_space)
{
    muster_space *opened, *named;

    OK(muster_open(&opened, site.url, &(muster_options){.space = "other"}));
    write_jobs(opened, 1, 1);
    muster_close(opened);
    OK(muster_named(space, "other", &named));
    assert_jobs(named, "1");
    assert_jobs(space, "");
    muster_close(named);
}

TEST(the_environment_names_the_space_unless_an_option_does)
{
    muster_space *inherited, *given;

    setenv("MUSTER_SPACE", "other", 1);
    OK(muster_open(&inherited, site.url, NULL));
    OK(muster_open(&given, site.url, &(muster_options){.space = "default"}));
    unsetenv("MUSTER_SPACE");
    write_jobs(inherited, 1, 1);
    write_jobs(given, 2, 2);
    assert_jobs(inherited, "1");
    muster_close(inherited);
    muster_close(given);
    assert_jobs(space, "2");
}

TEST(each_space_in_memory_is_new)
{
    write_jobs(space, 1, 1);
    site_restart();
    assert_jobs(space, "");
}

TEST(a_folder_has_one_user_at_a_time)
{
    FAILS(try_open(site_path("dir:", "store")), MUSTER_EBUSY, site.store);
    write_jobs(space, 1, 1);
    muster_close(space);
    server_stop(&site.server);
    OK(muster_open(&space, site_path("dir:", "store"), NULL));
    assert_jobs(space, "1");
}

TEST(a_node_refuses_what_is_taken_or_beyond_loopback)
{
    muster_node_options options = {.folder = site_path("", "made/if/missing")};
    muster_node *node, *rival;
    uv_loop_t loop;

    CHECK(uv_loop_init(&loop) == 0);
    OK(muster_node_open(&node, &loop, &options));
    FAILS(muster_node_open(&rival, &loop, &options), MUSTER_EBUSY, options.folder);
    FAILS(muster_node_listen(node, site.url, NULL), MUSTER_EBUSY, "already in use");
    FAILS(muster_node_listen(node, "tcp://0.0.0.0:0", NULL), MUSTER_EDENIED, "beyond loopback");
    FAILS(muster_node_listen(node, "memory:", NULL), MUSTER_EINVAL, "not a node's address");
    FAILS(muster_node_listen(node, site_path("unix:", "no/socket"), NULL), MUSTER_EIO, "No such");
    muster_node_close(node);
    uv_run(&loop, UV_RUN_DEFAULT);
    CHECK(uv_loop_close(&loop) == 0);
    muster_close(space);
    OK(muster_open(&space, site.url, NULL));
}

TEST(closing_gives_back_every_descriptor)
{
    int before = count_entries("/proc/self/fd");

    for (int i = 0; i < 5; i++) {
        muster_close(space);
        FAILS(try_open("nonsense"), MUSTER_EINVAL, "");
        OK(muster_open(&space, site.url, NULL));
    }
    EVENTUALLY(count_entries("/proc/self/fd") == before);
}

/* The port is bound, so that it is nobody else's, but nothing listens on it. */
TEST(a_refused_connection_is_named_as_such)
{
    struct sockaddr_in name = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    char url[40];

    CHECK(bind(fd, (struct sockaddr *)&name, sizeof name) == 0);
    CHECK(getsockname(fd, (struct sockaddr *)&name, &(socklen_t){sizeof name}) == 0);
    snprintf(url, sizeof url, "tcp://127.0.0.1:%u", ntohs(name.sin_port));
    FAILS(try_open(url), MUSTER_EUNREACHABLE, "Connection refused");
    close(fd);
}

static void *greet_in_another_protocol(void *listener)
{
    int fd = accept(*(int *)listener, NULL, NULL);

    CHECK(fd >= 0 && write(fd, "220 hello\r\n", 11) == 11);
    while (read(fd, &(char){0}, 1) == 1) {
    }
    close(fd);
    return NULL;
}

TEST(a_server_that_is_foreign_or_silent_is_given_up_on)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    const char *url = site_path("unix:", "foreign");
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    muster_space *opened;
    pthread_t thread;

    snprintf(name.sun_path, sizeof name.sun_path, "%s", url + strlen("unix:"));
    CHECK(bind(fd, (struct sockaddr *)&name, sizeof name) == 0 && listen(fd, 8) == 0);
    CHECK(pthread_create(&thread, NULL, greet_in_another_protocol, &fd) == 0);
    FAILS(muster_open(&opened, url, NULL), MUSTER_EPROTOCOL, "does not speak Muster's protocol");
    pthread_join(thread, NULL);
    FAILS(try_open(url), MUSTER_EUNREACHABLE, "it does not answer");
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NOWHERE(bad_addresses_and_options_are_refused),
        AT(a_failed_call_leaves_no_handle, "memory:"),
        NOWHERE(an_absent_node_is_named),
        AT(no_url_means_the_environment_and_then_the_default_node, "tcp:"),
        NOWHERE(a_default_folder_that_others_can_enter_is_refused),
        REMOTE(an_option_names_the_space),
        AT(the_environment_names_the_space_unless_an_option_does, "unix:"),
        AT(each_space_in_memory_is_new, "memory:"),
        DURABLE(a_folder_has_one_user_at_a_time),
        REMOTE(a_node_refuses_what_is_taken_or_beyond_loopback),
        EVERYWHERE(closing_gives_back_every_descriptor),
        NOWHERE(a_refused_connection_is_named_as_such),
        NOWHERE(a_server_that_is_foreign_or_silent_is_given_up_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
