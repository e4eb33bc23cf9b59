/*
 * Reading a backup, as a restore does. A script's cues are records, or nil for a restart, and are
 * written with right checksums. Other input is the file itself.
 *
 * What is accepted must survive being saved and read again.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/io/archive.h"
#include "runtime/node/image.h"
#include "tests/fuzz/conversation.h"
#include "tests/node/digest.h"

/* Blocks this small cut through records. */
enum {
    BLOCK_BYTES = 200
};

static void add_record(struct archive *archive, struct cue record)
{
    struct buffer stream = {0};
    struct error error;

    script_pack_record(&stream, record);
    for (size_t at = 0; at < stream.size; at += BLOCK_BYTES) {
        struct slice block = {stream.data + at, MIN(stream.size - at, BLOCK_BYTES)};
        must(archive_add(archive, block, &error) == MUSTER_OK);
    }
    buffer_free(&stream);
}

static void write_archive(int fd, struct reader cues)
{
    struct archive archive;
    struct error error;

    must(archive_create(&archive, &(muster_backup_file){.fd = fd}, &error) == MUSTER_OK);
    for (struct cue cue; script_next(&cues, &cue);) {
        if (cue.value.type == MUSTER_NIL)
            must(archive_restart(&archive, &error) == MUSTER_OK);
        else
            add_record(&archive, cue);
    }
    must(archive_close(&archive, MUSTER_OK, &error) == MUSTER_OK);
}

/* The caller closes the file. */
static int make_file(struct slice input)
{
    struct reader cues = script_open(input);
    int fd = memfd_create("backup", 0);

    must(fd >= 0);
    if (cues.bad)
        must(write(fd, input.data, input.size) == (ssize_t)input.size);
    else
        write_archive(fd, cues);
    must(lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

static int restart(void *arg, struct error *error)
{
    struct node **image = arg;

    (void)error;
    if (*image)
        node_free(*image);
    must((*image = image_new()));
    return MUSTER_OK;
}

static int replay(void *image, struct slice record, struct error *error)
{
    struct slice copy = exact_copy(record);
    int status = image_replay(*(struct node **)image, copy, error);

    exact_free(copy);
    return status;
}

static void check_saving(struct node *image)
{
    struct node *copy = image_new();
    struct error error;

    must(copy && image_save(image, replay, &copy, &error) == MUSTER_OK);
    must(digest(copy) == digest(image));
    node_free(copy);
}

void fuzz_try(struct slice input)
{
    struct node *image = NULL;
    struct error error;
    muster_backup_file file = {.fd = make_file(input)};
    int status = archive_read(&file, &(struct archive_reader){replay, restart, &image}, &error);

    must(status == MUSTER_OK || status == MUSTER_EDAMAGED);
    if (!status)
        check_saving(image);
    if (image)
        node_free(image);
    close(file.fd);
}

static void sow_file(struct slice script)
{
    char bytes[4096];
    int fd = make_file(script);
    ssize_t size = read(fd, bytes, sizeof bytes);

    must(size > 0);
    sow((struct slice){bytes, (size_t)size});
    close(fd);
}

void fuzz_sow(void)
{
    for (const char *const *script = conversations; *script; script++) {
        struct records records = conversation_records(*script);
        struct buffer seed = {0};
        pack_array(&seed, 1 + records.count);
        pack_nil(&seed);
        pack_raw(&seed, buffer_slice(&records.msgpack));
        sow(buffer_slice(&seed));
        buffer_free(&seed);
        buffer_free(&records.msgpack);
    }
    sow_file(slice_of("\x91\x91\x92\x07\x05"));
    sow_conversation_words();
}
