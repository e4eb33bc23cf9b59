/* Where a node is: unix:PATH or tcp://HOST:PORT. */
#ifndef IO_ADDRESS_H
#define IO_ADDRESS_H

#include <sys/socket.h>
#include <sys/un.h>

#include "runtime/io/ip.h"

struct address {
    char url[288];
    bool is_default;
    struct sockaddr_un local; /* its family is 0 for TCP */
    char host[IP_HOST_BYTES], port[IP_PORT_BYTES];
};

int address_parse(struct address *address, struct slice url, struct error *error);

/* This user's socket. */
int address_default(struct address *address, struct error *error);

/*
 * Checks that nobody else could have put a socket at the default address, having first made its
 * folder if `create`. MUSTER_EUNREACHABLE if there is no folder.
 */
int address_check_default(const struct address *address, bool create, struct error *error);

/* Refuses a TCP address that is not safe for plain text. The message calls it `what`. */
int address_check_keyless(const char *what, const struct sockaddr *name, struct error *error);

/* A non-blocking stream socket, tuned for requests, or -1 with errno set. */
int address_socket(int family);

#endif
