/* What joining shares with the calls that are made from outside a group. */
#ifndef API_GROUP_H
#define API_GROUP_H

#include "groups/group.h"

/* muster_join, in any role. An outsider's call fails where it could not go on to block. */
int api_group_open(muster_group **group, const char *name, const muster_group_options *options,
                   enum group_role role, struct slice shout);

#endif
