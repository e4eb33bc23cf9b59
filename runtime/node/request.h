/*
 * One request, from its frame to its reply.
 *
 * A handler returns MUSTER_OK once it has replied or has left a wait to reply later. It returns
 * MUSTER_EPENDING, having changed nothing, to be run again next turn. Any other status is a
 * refusal, which has changed nothing either and so need not be remembered. The exceptions are in
 * backlog.h.
 */
#ifndef NODE_REQUEST_H
#define NODE_REQUEST_H

#include "base/reader.h"
#include "runtime/node/state.h"
#include "runtime/node/wire.h"
#include "space/search.h"

struct request {
    struct node *node;
    struct connection *connection;
    enum wire_op op;
    uint64_t number;
    int64_t timeout_ms;
    struct reader args;
    struct error *error;
    bool transient;   /* it changes only transient tuples, so its answer is not to be logged */
    size_t published; /* among its writes */
};

/* Runs a scanned frame. False if it must be run again later. */
bool request_run(struct connection *connection, struct slice frame);

/* MUSTER_EINVAL if an argument that has been read had the wrong type. */
int request_check(struct request *request);

/* Makes room to remember the request's answer, which is the last thing that may fail. */
int request_remember(struct request *request, size_t items, struct answer **answer);

/* Logs the answer and sends it. */
void request_answer(struct request *request, const struct answer *answer);

/* Answers with items that are packed already, and frees them. */
int request_reply_items(struct request *request, uint64_t value, struct buffer *items,
                        size_t count);

/* Commits the step and answers with `value`, or aborts it if `status` is not MUSTER_OK. */
int request_commit(struct request *request, int status, uint64_t value);

/* Forgets the answer that the request was given before. */
void request_forget(struct request *request);

/* Reads the next argument as a destination's path. */
int request_path(struct request *request, struct path *path);

/*
 * Whether it must wait before it looks at a space, or it would see what is over or miss a dead
 * letter. `path` is NULL for a user's space, and `space` for one that does not exist.
 */
bool request_is_early(struct request *request, const struct path *path, const struct space *space);

/* Opens a search on the next two arguments, a space and a template. */
int request_search(struct request *request, struct search *search);

/* Closes it, keeping its progress if `status` is MUSTER_EPENDING. Returns `status`. */
int request_searched(struct request *request, struct search *search, int status);

/* serve_session.c */
int serve_hello(struct request *request);
int serve_bye(struct request *request);
int serve_confirm(struct request *request);
int serve_cancel(struct request *request);
int serve_return(struct request *request);

/* serve_change.c */
int serve_write(struct request *request);
int serve_renew(struct request *request);
int serve_release(struct request *request);
int serve_put_back(struct request *request);
/* Given the arguments of a refused write: if it was a commit, ends its transaction's holds. */
void write_roll_back(struct node *node, struct reader args);

/* serve_fetch.c: read, take and retry */
int serve_fetch(struct request *request);

/* serve_survey.c */
int serve_count(struct request *request);
int serve_wait(struct request *request);
int serve_watch(struct request *request);
int serve_unwanted(struct request *request);
int serve_stats(struct request *request);

/* serve_destination.c */
int serve_attach(struct request *request);
int serve_configure(struct request *request);
int serve_audience(struct request *request);

/* serve_list.c */
int serve_list(struct request *request);
int serve_spaces(struct request *request);
int serve_clients(struct request *request);

/* serve_backup.c */
int serve_backup(struct request *request);
void backup_drop(struct connection *connection);

/* serve_backlog.c */
int serve_purge(struct request *request);
int serve_delete(struct request *request);
int serve_send_back(struct request *request);

#endif
