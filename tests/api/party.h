/* Members to test, on addresses that no other test uses, and short ways to await their events. */
#ifndef TESTS_API_PARTY_H
#define TESTS_API_PARTY_H

#include <netinet/in.h>

#include "tests/api/fixture.h"

#define OPTIONS(...) (&(muster_group_options){__VA_ARGS__})

/* For a join that must fail. */
#define BRIEF_MS 300

/* Port `n` of 8, on a loopback host that is this process's own. */
const char *address(int n);
struct sockaddr_in socket_address(int n);

/* A datagram socket at address(n). */
int socket_at(int n);
void send_datagram(int fd, int n, const void *data, size_t size);

/* Makes a key file in the test's folder. */
const char *new_key(const char *name);

muster_group *join(const char *group, const muster_group_options *options);

/* The next event, which must be of this kind. */
muster_group_event expect(muster_group *group, muster_group_event_kind kind);

/* The next event but for views, which must be this message. */
muster_group_event expect_text(muster_group *group, const char *text);

/* Passes over views until one has this many members. */
const muster_view *await_view(muster_group *group, size_t count);

/* "a b c" */
const char *names_of(const muster_view *view);

void say(muster_group *group, const char *text);

/* Joins, and expects the end to come first. Returns its status, and muster_error has its cause. */
int failure_to_join(const char *group, const muster_group_options *options);

/* How many descriptors this process has open; only sockets if `sockets`. */
int count_descriptors(bool sockets);

#endif
