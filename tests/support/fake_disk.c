/*
 * Each file has the bytes that reads see and the bytes that are safe, and the folder has both kinds
 * of names. Syncing copies the first to the second; a power cut copies some, and then copies back.
 */
#include "tests/support/fake_disk.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/random.h"

enum {
    SECTOR_BYTES = 512,
};

struct file {
    struct buffer seen, safe;
    struct buffer dirty; /* a byte for each sector */
    int opens;
};

struct name_entry {
    char name[32]; /* empty in a change that creates or removes */
    int file;
};

struct change {
    struct name_entry from, to;
};

struct simulation {
    struct fake_disk fake;
    uint64_t random;
    struct buffer files;             /* of struct file; an index is also a descriptor */
    struct buffer names, safe_names; /* of struct name_entry */
    struct buffer changes;           /* of struct change, since the folder was synced */
};

#define ITEMS(type, buffer) ((type *)(buffer).data)
#define LENGTH(type, buffer) ((int)((buffer).size / sizeof(type)))

static struct simulation *simulation(void *disk)
{
    return disk;
}

static struct file *file_at(void *disk, int file)
{
    assert(file >= 0 && file < LENGTH(struct file, simulation(disk)->files));
    return &ITEMS(struct file, simulation(disk)->files)[file];
}

static void resize(struct buffer *bytes, size_t size)
{
    if (size > bytes->size) {
        char *end = buffer_reserve(bytes, size - bytes->size);
        assert(end);
        memset(end, 0, size - bytes->size);
    }
    bytes->size = size;
}

static void copy(struct buffer *to, const struct buffer *from)
{
    to->size = 0;
    buffer_append(to, from->data, from->size);
}

static struct name_entry entry(const char *name, int file)
{
    struct name_entry entry = {.file = file};

    assert(strlen(name) < sizeof entry.name);
    snprintf(entry.name, sizeof entry.name, "%s", name);
    return entry;
}

static struct name_entry *find(const struct buffer *names, const char *name)
{
    for (int i = 0; i < LENGTH(struct name_entry, *names); i++)
        if (strcmp(ITEMS(struct name_entry, *names)[i].name, name) == 0)
            return &ITEMS(struct name_entry, *names)[i];
    return NULL;
}

static void drop(struct buffer *names, struct name_entry *found)
{
    *found = ITEMS(struct name_entry, *names)[LENGTH(struct name_entry, *names) - 1];
    names->size -= sizeof *found;
}

static void apply(struct buffer *names, const struct change *change)
{
    struct name_entry *from = find(names, change->from.name);

    if (from && from->file == change->from.file)
        drop(names, from);
    struct name_entry *to = find(names, change->to.name);
    if (to)
        drop(names, to);
    if (change->to.name[0])
        buffer_append(names, &change->to, sizeof change->to);
}

static void change_name(struct simulation *sim, const char *from, const char *to, int file)
{
    struct change change = {entry(from, file), entry(to, file)};

    apply(&sim->names, &change);
    buffer_append(&sim->changes, &change, sizeof change);
}

static bool strikes(uint64_t *countdown)
{
    return *countdown && --*countdown == 0;
}

/* Counts an operation, and says whether it happens. */
static bool operate(struct disk *disk)
{
    struct fake_disk *fake = &simulation(disk)->fake;

    fake->operations++;
    fake->stopped |= strikes(&fake->stop_in);
    return !fake->stopped;
}

static int list_files(struct disk *disk, disk_visit_fn *visit, void *arg)
{
    struct buffer names = {0};

    copy(&names, &simulation(disk)->names);
    for (int i = 0; i < LENGTH(struct name_entry, names); i++)
        visit(arg, ITEMS(struct name_entry, names)[i].name);
    buffer_free(&names);
    return 0;
}

static int rename_file(struct disk *disk, const char *from, const char *to)
{
    const struct name_entry *found = find(&simulation(disk)->names, from);

    if (!operate(disk))
        return -EIO;
    if (!found)
        return -ENOENT;
    change_name(simulation(disk), from, to, found->file);
    return 0;
}

static int remove_file(struct disk *disk, const char *name)
{
    return rename_file(disk, name, "");
}

static bool is_named(const struct buffer *names, int file)
{
    for (int i = 0; i < LENGTH(struct name_entry, *names); i++)
        if (ITEMS(struct name_entry, *names)[i].file == file)
            return true;
    return false;
}

static void free_file(struct file *file)
{
    buffer_free(&file->seen);
    buffer_free(&file->safe);
    buffer_free(&file->dirty);
}

static void settle_names(struct simulation *sim)
{
    copy(&sim->safe_names, &sim->names);
    sim->changes.size = 0;
    for (int i = 0; i < LENGTH(struct file, sim->files); i++)
        if (file_at(sim, i)->seen.data && !file_at(sim, i)->opens && !is_named(&sim->names, i))
            free_file(file_at(sim, i));
}

static int sync_folder(struct disk *disk)
{
    if (!operate(disk) || strikes(&simulation(disk)->fake.fail_sync_in))
        return -EIO;
    settle_names(simulation(disk));
    return 0;
}

static int64_t free_bytes(struct disk *disk)
{
    struct fake_disk *fake = &simulation(disk)->fake;
    uint64_t used = fake_disk_used_bytes(fake);

    return (int64_t)(fake->capacity_bytes - MIN(fake->capacity_bytes, used));
}

static int open_file(struct disk *disk, const char *name, bool create)
{
    struct simulation *sim = simulation(disk);
    const struct name_entry *found = find(&sim->names, name);
    int file = found ? found->file : LENGTH(struct file, sim->files);

    if (sim->fake.no_descriptors)
        return -EMFILE;
    if (!found && !create)
        return -ENOENT;
    if (!found) {
        if (!operate(disk))
            return -EIO;
        resize(&sim->files, sim->files.size + sizeof(struct file));
        change_name(sim, "", name, file);
    }
    file_at(sim, file)->opens++;
    sim->fake.open_files++;
    return file;
}

static struct file *opened(struct disk *disk, int file)
{
    assert(file_at(disk, file)->opens > 0);
    return file_at(disk, file);
}

static void close_file(struct disk *disk, int file)
{
    opened(disk, file)->opens--;
    simulation(disk)->fake.open_files--;
}

static int64_t file_size(struct disk *disk, int file)
{
    return (int64_t)opened(disk, file)->seen.size;
}

static void set_size(struct file *file, size_t size)
{
    resize(&file->seen, size);
    resize(&file->dirty, (size + SECTOR_BYTES - 1) / SECTOR_BYTES);
}

static int sync_file(struct disk *disk, int descriptor)
{
    struct file *file = opened(disk, descriptor);

    if (!operate(disk))
        return -EIO;
    bool fails = strikes(&simulation(disk)->fake.fail_sync_in);
    resize(&file->safe, file->seen.size);
    for (size_t sector = 0; sector < file->dirty.size; sector++) {
        size_t at = sector * SECTOR_BYTES;
        if (file->dirty.data[sector] && !fails)
            memcpy(file->safe.data + at, file->seen.data + at,
                   MIN(SECTOR_BYTES, file->seen.size - at));
        file->dirty.data[sector] = false;
    }
    return fails ? -EIO : 0;
}

static int truncate_file(struct disk *disk, int file, uint64_t size)
{
    if (!operate(disk))
        return -EIO;
    set_size(opened(disk, file), size);
    return 0;
}

/* Its bytes are gone for good, so a crash that brought back its name would show. */
static void dispose_file(struct disk *disk, int file)
{
    if (!simulation(disk)->fake.stopped) {
        set_size(opened(disk, file), 0);
        opened(disk, file)->safe.size = 0;
    }
    close_file(disk, file);
}

static int read_file(struct disk *disk, int file, uint64_t offset, char *data, size_t size)
{
    const struct buffer *seen = &opened(disk, file)->seen;

    if (offset + size > seen->size)
        return -ENODATA;
    memcpy(data, seen->data + offset, size);
    return 0;
}

/* As on ext4, a file that cannot have all that it wants keeps what there was. */
static int extend(struct disk *disk, struct file *file, uint64_t size)
{
    if (size <= file->seen.size)
        return 0;
    uint64_t most = file->seen.size + (uint64_t)free_bytes(disk);
    set_size(file, MIN(size, most));
    return size > most ? -ENOSPC : 0;
}

static int write_file(struct disk *disk, int descriptor, uint64_t offset, const char *data,
                      size_t size)
{
    struct file *file = opened(disk, descriptor);

    CONTAINER_OF(disk, struct fake_disk, disk)->written_bytes += size;
    if (!operate(disk))
        return -EIO;
    bool fails = strikes(&simulation(disk)->fake.fail_write_in);
    int result = extend(disk, file, offset + size);
    size_t end = MIN(offset + (fails ? size / 2 : size), file->seen.size);
    if (offset < end) {
        memcpy(file->seen.data + offset, data, end - offset);
        for (size_t sector = offset / SECTOR_BYTES; sector * SECTOR_BYTES < end; sector++)
            file->dirty.data[sector] = true;
    }
    return fails ? -EIO : result;
}

static void uncache_file(struct disk *disk, int descriptor)
{
    opened(disk, descriptor);
}

static int allocate_file(struct disk *disk, int file, uint64_t offset, uint64_t size)
{
    return operate(disk) ? extend(disk, opened(disk, file), offset + size) : -EIO;
}

struct fake_disk *fake_disk_new(uint64_t seed)
{
    struct simulation *sim = calloc(1, sizeof *sim);

    assert(sim);
    sim->random = seed;
    sim->fake.capacity_bytes = UINT64_C(1) << 40;
    sim->fake.disk = (struct disk){
        .folder = "fake",
        .list = list_files,
        .rename = rename_file,
        .remove = remove_file,
        .sync_folder = sync_folder,
        .free_bytes = free_bytes,
        .open = open_file,
        .close = close_file,
        .dispose = dispose_file,
        .size = file_size,
        .sync = sync_file,
        .truncate = truncate_file,
        .read = read_file,
        .uncache = uncache_file,
        .write = write_file,
        .allocate = allocate_file,
    };
    return &sim->fake;
}

void fake_disk_free(struct fake_disk *fake)
{
    struct simulation *sim = simulation(fake);

    for (int i = 0; i < LENGTH(struct file, sim->files); i++)
        free_file(file_at(sim, i));
    buffer_free(&sim->files);
    buffer_free(&sim->names);
    buffer_free(&sim->safe_names);
    buffer_free(&sim->changes);
    free(sim);
}

void fake_disk_restart(struct fake_disk *fake)
{
    assert(fake->open_files == 0);
    fake->stopped = fake->no_descriptors = false;
    fake->stop_in = fake->fail_write_in = fake->fail_sync_in = 0;
}

static void tear_sector(uint64_t *random, char *safe, const char *seen, size_t size)
{
    if (memcmp(safe, seen, size) == 0)
        return;
    switch (random_below(random, 4)) {
    case 0:
        memcpy(safe, seen, size);
        break;
    case 1:
        memcpy(safe, seen, random_below(random, size));
        break;
    case 2:
        for (size_t i = 0; i < size; i++)
            safe[i] = (char)random_next(random);
        break;
    default:
        break;
    }
}

/* Sector by sector, a long write would hardly ever survive whole, or all but whole. */
static void tear_file(uint64_t *random, struct file *file)
{
    static const uint64_t percent_at_risk[] = {0, 10, 100, 100};
    uint64_t risk = percent_at_risk[random_below(random, COUNT_OF(percent_at_risk))];

    if (random_below(random, 2))
        resize(&file->safe, file->seen.size);
    size_t size = MIN(file->safe.size, file->seen.size);
    for (size_t at = 0; at < size; at += SECTOR_BYTES) {
        size_t length = MIN(SECTOR_BYTES, size - at);
        if (!file->dirty.data[at / SECTOR_BYTES])
            continue;
        if (random_below(random, 100) < risk)
            tear_sector(random, file->safe.data + at, file->seen.data + at, length);
        else
            memcpy(file->safe.data + at, file->seen.data + at, length);
    }
    copy(&file->seen, &file->safe);
    file->dirty.size = 0;
    set_size(file, file->safe.size);
}

void fake_disk_power_cut(struct fake_disk *fake)
{
    struct simulation *sim = simulation(fake);

    fake_disk_restart(fake);
    copy(&sim->names, &sim->safe_names);
    for (int i = 0; i < LENGTH(struct change, sim->changes); i++)
        if (random_below(&sim->random, 2))
            apply(&sim->names, &ITEMS(struct change, sim->changes)[i]);
    settle_names(sim);
    for (int i = 0; i < LENGTH(struct file, sim->files); i++)
        tear_file(&sim->random, file_at(sim, i));
}

struct slice fake_disk_peek(struct fake_disk *fake, const char *name)
{
    const struct name_entry *found = find(&simulation(fake)->names, name);

    if (!found)
        return (struct slice){0};
    const struct buffer *seen = &file_at(fake, found->file)->seen;
    return seen->size ? buffer_slice(seen) : slice_of("");
}

void fake_disk_flip(struct fake_disk *fake, const char *name, uint64_t offset, int bit)
{
    const struct name_entry *found = find(&simulation(fake)->names, name);

    assert(found);
    struct file *file = file_at(fake, found->file);
    assert(offset < file->seen.size);
    ITEMS(unsigned char, file->seen)[offset] ^= 1U << bit;
    if (offset < file->safe.size)
        ITEMS(unsigned char, file->safe)[offset] ^= 1U << bit;
}

uint64_t fake_disk_used_bytes(struct fake_disk *fake)
{
    const struct buffer *names = &simulation(fake)->names;
    uint64_t used = 0;

    for (int i = 0; i < LENGTH(struct name_entry, *names); i++)
        used += file_at(fake, ITEMS(struct name_entry, *names)[i].file)->seen.size;
    return used;
}
