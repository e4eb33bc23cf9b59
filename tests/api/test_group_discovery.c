/* How members find a group. The linker sends the library's lookups of names through here. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/io/plan.h"
#include "tests/api/party.h"
#include "tests/support/cap.h"

static _Atomic(const char *) answer; /* the one host that every name has, or NULL for none */
static atomic_int lookups;

int __real_uv_getaddrinfo(uv_loop_t *loop, uv_getaddrinfo_t *request, uv_getaddrinfo_cb callback,
                          const char *host, const char *port, const struct addrinfo *hints);
int __wrap_uv_getaddrinfo(uv_loop_t *loop, uv_getaddrinfo_t *request, uv_getaddrinfo_cb callback,
                          const char *host, const char *port, const struct addrinfo *hints);

int __wrap_uv_getaddrinfo(uv_loop_t *loop, uv_getaddrinfo_t *request, uv_getaddrinfo_cb callback,
                          const char *host, const char *port, const struct addrinfo *hints)
{
    struct addrinfo numeric = *hints;
    const char *found = answer;

    numeric.ai_flags |= AI_NUMERICHOST;
    lookups++;
    return __real_uv_getaddrinfo(loop, request, callback, found ? found : host, port, &numeric);
}

static const char *own_host(void)
{
    static char host[32];

    snprintf(host, sizeof host, "%s", address(0));
    *strchr(host, ':') = '\0';
    return host;
}

TEST(a_joiner_needs_only_one_live_seed)
{
    muster_group *founder = join("g", OPTIONS(.name = "a", .bind = address(0), .create = true));
    char seeds[100];

    snprintf(seeds, sizeof seeds, "%s, %s", address(1), address(0));
    muster_group *joiner = join("g", OPTIONS(.name = "b", .seeds = seeds));
    assert_string_equal(names_of(await_view(joiner, 2)), "a b");
    muster_group *wild = join("g", OPTIONS(.name = "c", .bind = "0.0.0.0:0", .seeds = seeds));
    assert_string_equal(names_of(await_view(wild, 3)), "a b c");
    muster_group_close(wild);
    muster_group_close(joiner);
    muster_group_close(founder);
}

TEST(a_timeout_founds_nothing_and_another_group_is_no_answer)
{
    muster_group *other = join("other", OPTIONS(.bind = address(0), .create = true));

    FAILS(failure_to_join("g", OPTIONS(.seeds = address(0), .join_ms = BRIEF_MS)),
          MUSTER_EUNREACHABLE, address(0));
    muster_group_close(other);
}

TEST(members_talk_over_ipv6)
{
    struct sockaddr_in6 at = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
    int probe = socket(AF_INET6, SOCK_DGRAM, 0), status = MUSTER_EBUSY;
    bool available = probe >= 0 && bind(probe, (struct sockaddr *)&at, sizeof at) == 0;
    static char large[100000];
    muster_group *founder = NULL;
    char own[32];

    close(probe);
    if (!available)
        skip();
    for (int port = 17400; port < 17500 && status == MUSTER_EBUSY; port++) {
        snprintf(own, sizeof own, "[::1]:%d", port);
        status = muster_join(&founder, "g", OPTIONS(.bind = own, .create = true));
    }
    OK(status);
    muster_group *joiner = join("g", OPTIONS(.seeds = own));
    memset(large, 'x', sizeof large - 1);
    say(joiner, large);
    expect_text(founder, large);
    muster_group_close(joiner);
    muster_group_close(founder);
}

TEST(a_seed_is_looked_up_again_until_it_leads_to_the_group)
{
    muster_group *founder = join("g", OPTIONS(.bind = address(0), .create = true));

    answer = NULL;
    lookups = 0;
    muster_group *joiner = join("g", OPTIONS(.seeds = "seed.invalid:17400"));
    EVENTUALLY(lookups > 0);
    answer = own_host();
    say(joiner, "sent before there was an address");
    expect_text(founder, "sent before there was an address");
    muster_group_close(joiner);
    muster_group_close(founder);
}

TEST(a_seed_that_moves_is_followed)
{
    static char elsewhere[32];
    muster_group *founder = join("g", OPTIONS(.bind = address(0), .create = true));
    uint32_t host = ntohl(socket_address(0).sin_addr.s_addr) ^ 0xc00000;

    uv_inet_ntop(AF_INET, &(uint32_t){htonl(host)}, elsewhere, sizeof elsewhere);
    answer = elsewhere;
    lookups = 0;
    muster_group *joiner = join("g", OPTIONS(.seeds = "seed.invalid:17400"));
    EVENTUALLY(lookups > 0);
    answer = own_host();
    await_view(joiner, 2);
    muster_group_close(joiner);
    muster_group_close(founder);
}

TEST(a_name_that_is_not_found_is_the_cause_of_failure)
{
    answer = NULL;
    FAILS(failure_to_join("g", OPTIONS(.seeds = "seed.invalid:17400", .join_ms = BRIEF_MS)),
          MUSTER_EUNREACHABLE, "cannot look up seed.invalid");
    muster_group_close(join("g", OPTIONS(.seeds = "seed.invalid:17400")));
}

TEST(a_majority_of_a_roster_founds_the_group)
{
    char roster[100];

    answer = own_host();
    snprintf(roster, sizeof roster, "%s,named.invalid:17401,%s", address(0), address(2));
    FAILS(failure_to_join("g", OPTIONS(.bind = address(0), .roster = roster, .join_ms = BRIEF_MS)),
          MUSTER_EUNREACHABLE, "");
    muster_group *a = join("g", OPTIONS(.bind = address(0), .roster = roster));
    muster_group *b = join("g", OPTIONS(.bind = "named.invalid:17401", .roster = roster));
    await_view(a, 2);
    OK(muster_shout("g", OPTIONS(.roster = roster), "from outside", 12));
    expect_text(b, "from outside");
    FAILS(failure_to_join("g", OPTIONS(.bind = address(3), .roster = roster)), MUSTER_EINVAL,
          "does not have this member's address");
    muster_group_close(b);
    muster_group_close(a);
}

/* The child joins once `gate` is closed, and stays until it is killed. */
static pid_t start_member(const int gate[2])
{
    pid_t child = fork();

    CHECK(child >= 0);
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(gate[1]);
    CHECK(read(gate[0], &(char){0}, 1) == 0);
    join("g", NULL);
    for (;;)
        pause();
}

static size_t count_members(void)
{
    muster_view *view;

    OK(muster_members("g", OPTIONS(.join_ms = PATIENCE_MS), &view));
    size_t count = view->count;
    free(view);
    return count;
}

TEST(simultaneous_starts_make_one_group_and_once_all_are_dead_the_next_founds_it_again)
{
    pid_t children[8];
    int gate[2];

    CHECK(pipe(gate) == 0);
    for (size_t i = 0; i < COUNT_OF(children); i++)
        children[i] = start_member(gate);
    close(gate[0]);
    close(gate[1]);
    EVENTUALLY(count_members() == COUNT_OF(children));

    for (size_t i = 0; i < COUNT_OF(children); i++)
        kill(children[i], SIGSTOP);
    for (size_t i = 0; i < COUNT_OF(children); i++)
        waitpid(children[i], NULL, WUNTRACED);
    FAILS(failure_to_join("g", OPTIONS(.join_ms = BRIEF_MS)), MUSTER_EUNREACHABLE, "this machine");

    muster_group *next = join("g", NULL);
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        kill(children[i], SIGKILL);
        waitpid(children[i], NULL, 0);
    }
    assert_int_equal(expect(next, MUSTER_GROUP_VIEW).view->count, 1);
    muster_group_close(next);
}

TEST(a_member_that_has_left_but_not_read_its_end_holds_nobody_up)
{
    muster_group *gone = join("g", NULL);

    await_view(gone, 1);
    muster_leave(gone);
    EVENTUALLY(muster_group_silence_ms(gone) == INT64_MAX);
    muster_group *next = join("g", NULL);
    await_view(next, 1);
    muster_group_close(next);
    muster_group_close(gone);
}

TEST(a_local_group_cannot_be_created_twice)
{
    muster_group *founder = join("g", OPTIONS(.create = true));

    await_view(founder, 1);
    FAILS(failure_to_join("g", OPTIONS(.create = true)), MUSTER_EBUSY, "already");
    muster_group_close(founder);
}

TEST(a_registry_that_others_could_change_is_refused)
{
    const char *folder = site_path("", "muster");
    muster_group *member;

    CHECK(mkdir(folder, 0700) == 0 && chmod(folder, 0777) == 0);
    FAILS(muster_join(&member, "g", NULL), MUSTER_EDENIED, "only this user");
}

TEST(bad_options_are_refused_at_once)
{
    const struct {
        muster_group_options options;
        int status;
        const char *words;
    } cases[] = {
        {{.bind = address(0)}, MUSTER_EINVAL, "a way to the group"},
        {{.bind = address(0), .seeds = "[::1]:17400"}, MUSTER_EINVAL, "one is IPv4"},
        {{.bind = "::1:7400", .create = true}, MUSTER_EINVAL, "brackets"},
        {{.seeds = "127.0.0.1"}, MUSTER_EINVAL, "HOST:PORT"},
        {{.seeds = "127.0.0.1:65536"}, MUSTER_EINVAL, "HOST:PORT"},
        {{.seeds = "127.0.0.1:0"}, MUSTER_EINVAL, "a member's address"},
        {{.seeds = ""}, MUSTER_EINVAL, "HOST:PORT"},
        {{.seeds = address(0), .create = true}, MUSTER_EINVAL, "choose one"},
        {{.roster = address(0)}, MUSTER_EINVAL, "needs a bind"},
        {{.bind = address(1), .roster = address(0)}, MUSTER_EINVAL, "does not have"},
        {{.multicast = address(0)}, MUSTER_EINVAL, "not a multicast address"},
        {{.ttl = 2}, MUSTER_EINVAL, "needs a multicast address"},
        {{.name = ""}, MUSTER_EINVAL, "name of a member"},
        {{.name = "\xff"}, MUSTER_EINVAL, "UTF-8"},
        {{.join_ms = -2}, MUSTER_EINVAL, "timeout"},
    };
    muster_group *member;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        FAILS(muster_join(&member, "g", &cases[i].options), cases[i].status, cases[i].words);
        assert_null(member);
    }
    FAILS(muster_join(&member, NULL, NULL), MUSTER_EINVAL, "name of a group");
}

/* A plan sends nothing, so not even a broken guard lets these addresses be used. */
TEST(unsafe_and_useless_addresses_are_refused)
{
    const char *own = address(0), *far = "203.0.113.1:7400", *all = "239.255.74.1:7400";
    const struct {
        muster_group_options options;
        int status;
        const char *words;
    } cases[] = {
        {{.bind = far, .create = true}, MUSTER_EDENIED, "needs a key"},
        {{.bind = "[2001:db8::1]:7400", .create = true}, MUSTER_EDENIED, "needs a key"},
        {{.bind = own, .seeds = far}, MUSTER_EDENIED, "needs a key"},
        {{.bind = own, .roster = far}, MUSTER_EDENIED, "needs a key"},
        {{.multicast = all}, MUSTER_EDENIED, "needs a key"},
        {{.bind = own, .seeds = far, .key_file = "key"}, MUSTER_EINVAL, "beyond loopback"},
        {{.bind = "0.0.0.0:7400", .create = true}, MUSTER_EINVAL, "cannot be told"},
        {{.bind = "[::]:7400", .create = true}, MUSTER_EINVAL, "cannot be told"},
        {{.bind = "[fe80::1]:7400", .create = true}, MUSTER_EINVAL, "link-local"},
        {{.bind = "[::1]:7400", .multicast = all}, MUSTER_EINVAL, "one is IPv4"},
        {{.multicast = all, .ttl = 256}, MUSTER_EINVAL, "1 to 255"},
        {{.multicast = all, .interface = "no such"}, MUSTER_EINVAL, "no interface"},
        {{.multicast = all, .interface = "lo", .ttl = 255}, MUSTER_OK, ""},
        {{.multicast = all, .interface = "lo"}, MUSTER_OK, ""},
        {{.bind = far, .create = true, .key_file = "key"}, MUSTER_OK, ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {0};
        struct plan plan;
        int status = plan_parse(&plan, &cases[i].options, false, &error);
        status = status ? status : plan_settle(&plan, &error);
        plan_free(&plan);
        if (status != cases[i].status || !strstr(error.text, cases[i].words))
            fail_msg("case %zu: %d, %s", i, status, error.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        /* This forks, so it comes before any lookup has started a thread. */
        NOWHERE(simultaneous_starts_make_one_group_and_once_all_are_dead_the_next_founds_it_again),
        NOWHERE(a_joiner_needs_only_one_live_seed),
        NOWHERE(a_timeout_founds_nothing_and_another_group_is_no_answer),
        NOWHERE(members_talk_over_ipv6),
        NOWHERE(a_seed_is_looked_up_again_until_it_leads_to_the_group),
        NOWHERE(a_seed_that_moves_is_followed),
        NOWHERE(a_name_that_is_not_found_is_the_cause_of_failure),
        NOWHERE(a_majority_of_a_roster_founds_the_group),
        NOWHERE(a_member_that_has_left_but_not_read_its_end_holds_nobody_up),
        NOWHERE(a_local_group_cannot_be_created_twice),
        NOWHERE(a_registry_that_others_could_change_is_refused),
        NOWHERE(bad_options_are_refused_at_once),
        NOWHERE(unsafe_and_useless_addresses_are_refused),
    };

    cap_memory(1024);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
