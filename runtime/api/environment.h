/* The options whose defaults come from the environment, as the commands' do. */
#ifndef API_ENVIRONMENT_H
#define API_ENVIRONMENT_H

#include <stdlib.h>

/* An empty variable counts as none, which is NULL. */
static inline const char *environment_default(const char *given, const char *variable)
{
    const char *inherited = given ? NULL : getenv(variable);
    return inherited && *inherited ? inherited : given;
}

/* NULL for no key. */
static inline const char *environment_key_file(const char *given)
{
    return given && !*given ? NULL : environment_default(given, "MUSTER_KEY_FILE");
}

#endif
