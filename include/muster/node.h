/* A node: serves its spaces to other processes, on the caller's loop. */
#ifndef MUSTER_NODE_H
#define MUSTER_NODE_H

#include "muster/space.h"

typedef struct muster_node muster_node;

/* The node has stopped for good, as after a failed sync, and should be closed. */
typedef void muster_failure_cb(int status, const char *cause, void *arg);

/* A line for the operator, such as a new role or why the node waits. It must not call the node. */
typedef void muster_notice_cb(const char *text, void *arg);

/* Zero means the default throughout. */
typedef struct muster_node_options {
    const char *folder;     /* made if missing, and locked; NULL keeps everything in memory */
    size_t max_memory;      /* bytes past which writes are refused: half of what the machine has */
    size_t max_connections; /* 10,000, or fewer if the process has too few descriptors */
    const char *key_file;   /* see key.h: TCP listeners speak only TLS, and demand it */
    /* For a cluster: the UDP addresses of its 3 or 5 nodes, as "HOST:PORT,...", and this one's. */
    const char *roster, *bind;
    muster_failure_cb *on_failure;
    muster_notice_cb *on_notice;
    void *arg;
} muster_node_options;

/* Recovers the folder, which blocks. After a failure, run the loop once more before closing it. */
MUSTER_API int muster_node_open(muster_node **node, struct uv_loop_s *loop,
                                const muster_node_options *options);

/*
 * Listens on unix:PATH, on tcp://HOST:PORT, or for NULL on this user's default socket. A HOST
 * beyond loopback needs a key. `bound`, which may be NULL, gets the URL in use, with the port that
 * was chosen for port 0. It lasts as long as the node.
 */
MUSTER_API int muster_node_listen(muster_node *node, const char *url, const char **bound);

/*
 * As muster_open, for a client in this process, which needs no socket and no key. Whatever the
 * options say, it is on the node's loop, and it ignores the environment. Its callbacks must not
 * close the node. Once that is closed, open calls fail as after a lost connection, and later ones
 * with MUSTER_ECANCELED.
 */
MUSTER_API int muster_node_connect(muster_node *node, const muster_options *options,
                                   muster_space **space);

/* As muster_stats, but at once, however the node is. */
MUSTER_API int muster_node_stats(muster_node *node, muster_tuple **stats);

/* Drops the connections and closes the folder. The node is freed as the loop runs. */
MUSTER_API void muster_node_close(muster_node *node);

#endif
