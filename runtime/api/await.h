/* Blocking calls, made of asynchronous ones. */
#ifndef API_AWAIT_H
#define API_AWAIT_H

#include "runtime/api/future.h"

/*
 * Makes `call`, which fills in `future`, and yields its final status. The caller frees the future,
 * which it had set to NULL.
 */
#define AWAIT(space, future, call)                                                                 \
    (await_begin(space) ? await_end((space)->engine, (call), &(future)) : MUSTER_EINVAL)

/*
 * The same for a function of a space, further arguments and a future, when at most the future's
 * size is wanted. `size` may be NULL.
 */
#define AWAIT_SIZE(size, function, space, ...)                                                     \
    (await_begin(space)                                                                            \
         ? await_end_size((space)->engine,                                                         \
                          function(space, __VA_ARGS__, &(space)->engine->awaited), size)           \
         : await_size(NULL, MUSTER_EINVAL, size))

/* Takes the lock, unless the caller may not block. */
bool await_begin(muster_space *space);

/* These let go of it. */
int await_end(struct engine *engine, int status, muster_future **future);
int await_end_size(struct engine *engine, int status, size_t *size);

/* Frees the future of a blocking call, having read its size if asked. Returns `status`. */
int await_size(muster_future *future, int status, size_t *size);

#endif
