#include "muster/backup.h"

#include "base/pack.h"
#include "runtime/api/await.h"
#include "runtime/api/status.h"
#include "runtime/io/archive.h"
#include "runtime/io/offline.h"

static int ask(muster_space *space, uint64_t id, bool abandons, muster_future **future)
{
    static const struct call_order order = {WIRE_BACKUP, CALL_LOOKS, .arg_count = 2};
    struct buffer *args = handle_lock(space);

    pack_uint(args, id);
    pack_bool(args, abandons);
    return handle_unlock(space, future_submit(space->engine, &order, future));
}

/* `*expected` counts the pages. The first comes again after a reconnection. */
static int save_page(struct archive *archive, const muster_future *answer, uint64_t *expected,
                     bool *last)
{
    const muster_tuple *page = answer->result_count == 1 ? answer->results[0].tuple : NULL;
    muster_value bytes = page ? muster_tuple_field(page, 1) : muster_nil();
    uint64_t number = answer->end_id;

    if (bytes.type != MUSTER_BYTES || (number != 0 && number != *expected))
        return api_fail(MUSTER_EPROTOCOL, "the node sent a page of a backup that makes no sense");
    int status = number < *expected ? archive_restart(archive, api_error()) : MUSTER_OK;

    *expected = number + 1;
    *last = muster_tuple_field(page, 2).boolean;
    return status ? status
                  : archive_add(archive, (struct slice){bytes.data, bytes.size}, api_error());
}

static int fetch_pages(muster_space *space, struct archive *archive)
{
    uint64_t id = uv_hrtime() ^ (uintptr_t)archive, expected = 0; /* unique on this connection */
    int status = MUSTER_OK;

    for (bool last = false; !status && !last;) {
        muster_future *future = NULL;
        if (!(status = AWAIT(space, future, ask(space, id, false, &future))) &&
            (status = save_page(archive, future, &expected, &last))) {
            struct error cause = *api_error();
            ask(space, id, true, NULL);
            *api_error() = cause;
        }
        muster_future_free(future);
    }
    return status;
}

int muster_backup(muster_space *space, const muster_backup_file *file)
{
    struct archive archive;
    int status = archive_create(&archive, file, api_error());

    return status ? status : archive_close(&archive, fetch_pages(space, &archive), api_error());
}

int muster_backup_folder(const char *folder, const muster_backup_file *file)
{
    return offline_back_up(folder, file, api_error());
}

int muster_restore(const muster_backup_file *file, const char *folder)
{
    return offline_restore(file, folder, api_error());
}
