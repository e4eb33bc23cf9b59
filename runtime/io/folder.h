/*
 * What a node's folder may hold beside its store: damaged stores that were set aside, and a mark
 * while the store is being set aside or restored, so that a crash leaves nothing that looks whole.
 */
#ifndef IO_FOLDER_H
#define IO_FOLDER_H

#include "base/error.h"
#include "runtime/log/disk.h"

#define FOLDER_RESTORING_NAME "restore.unfinished"

bool folder_is_store_file(const char *name);

/* Fails if it has a mark: with MUSTER_EDAMAGED if setting the store aside is the cure. */
int folder_check(struct disk *disk, struct error *error);

/* Fails if there is no store yet, and somebody else's file has a name that a store would take. */
int folder_check_vacancy(struct disk *disk, struct error *error);

/*
 * Moves a damaged store into a new subfolder. `error` has the damage, and then words for what was
 * done. Files of a later format, or that are not a store's at all, stay, and so does that failure.
 */
int folder_set_aside(const char *path, struct error *error);

bool folder_has_set_aside(const char *path);

#endif
