/*
 * Recovery. The script describes a folder, whose files are then written with right checksums:
 *
 *     script    [whether it is a cluster's, file...]
 *     file      [its number or 0 for the snapshot, head, blank sectors at the end, batch...]
 *     head      [format, store id, segment, begin, end, bytes missing]
 *     batch     [synced, position, carry, record...], or bytes for a sector of garbage
 *
 * A folder is either refused untouched, or gives a node that can be used and restarted.
 */
#include "runtime/log/format.h"
#include "runtime/log/ledger.h"
#include "tests/fuzz/conversation.h"
#include "tests/support/json.h"

enum {
    STORE_ID = 7,
    MOST_BLANK_SECTORS = 8,
};

static void add_sector(struct buffer *file, struct slice start)
{
    char sector[LOG_SECTOR_BYTES] = {0};

    slice_copy(sector, (struct slice){start.data, MIN(start.size, sizeof sector)});
    buffer_append(file, sector, sizeof sector);
}

static void add_batch(struct buffer *file, struct log_place place, struct reader items)
{
    struct log_batch batch = {.synced = read_uint(&items)};
    struct buffer draft = {0};

    batch.position = read_uint(&items);
    batch.carry_bytes = read_uint(&items);
    log_draft_append(&draft, slice_of(""));
    for (struct cue record; script_next(&items, &record);)
        script_pack_record(&draft, record);
    batch.payload_bytes = log_draft_bytes(&draft);
    log_draft_pad(&draft);
    log_batch_encode(draft.data, place, batch);
    pack_raw(file, buffer_slice(&draft));
    buffer_free(&draft);
}

static struct log_head read_head(struct reader items)
{
    struct log_head head = {.format = read_uint(&items)};

    head.store_id = read_uint(&items);
    head.segment = read_uint(&items);
    head.begin = read_uint(&items);
    head.end = read_uint(&items);
    head.file_bytes = read_uint(&items);
    return head;
}

static void save(struct disk *disk, struct log_name name, struct slice bytes)
{
    int file = disk->open(disk, name.text, true);

    must(file >= 0 && disk->write(disk, file, 0, bytes.data, bytes.size) == 0);
    must(disk->sync(disk, file) == 0 && disk->sync_folder(disk) == 0);
    disk->close(disk, file);
}

static void add_file(struct disk *disk, struct reader items)
{
    uint64_t number = read_uint(&items);
    struct log_head head = read_head(read_array(&items));
    uint64_t blanks = read_uint(&items) % MOST_BLANK_SECTORS;
    struct buffer file = {0};

    add_sector(&file, slice_of(""));
    for (struct cue batch; script_next(&items, &batch);) {
        if (batch.value.type == MUSTER_BYTES)
            add_sector(&file, value_bytes(&batch.value));
        else
            add_batch(&file, (struct log_place){head.store_id, number, file.size},
                      reader_open(batch.msgpack.data));
    }
    while (blanks-- > 0)
        add_sector(&file, slice_of(""));
    head.file_bytes += file.size;
    log_head_encode(file.data, &head);
    save(disk, number ? log_segment_name(number) : log_name(LOG_SNAPSHOT_NAME),
         buffer_slice(&file));
    buffer_free(&file);
}

/* It touches the spaces that the seeds have, and lets every lease and delay end. */
static const char use[] =
    "[[0,0,0,1],[22,1,0,'$all'],[25,2,0],[16,3,0],[6,4,0,'s',[[],{},true],9,true],"
    "[5,5,0,[['s',[1,{}],4],['$queue:q',[1,{}],4],['$published',[1,'a','b',{}],4]]],"
    "[7,6,0,'s',[[],{},true],9,false,0,0,50],100000,[24,7,0,1],[19,8,0,'$queue:q'],"
    "[21,9,0,'$queue:DLQ.q',[[],{},true]],[20,10,0,'$durable:d'],1000000000]";

void fuzz_try(struct slice input)
{
    struct reader files = script_open(input);
    struct rig rig;

    conversation_init_rig(&rig);
    rig.options.cluster.nodes = read_bool(&files) ? 3 : 0;
    while (files.left > 0)
        add_file(&rig.disk->disk, read_array(&files));
    uint64_t operations = rig.disk->operations;
    int status = rig_recover(&rig);

    must(status == MUSTER_OK || status == MUSTER_EDAMAGED || status == MUSTER_EDENIED);
    if (status) {
        must(rig.disk->operations == operations && rig.disk->open_files == 0);
    } else if (node_start(rig.node, rig.log, &rig.error) == MUSTER_OK && !rig.node->replica) {
        rig_advance(&rig, 0);
        converse_json(&rig, use);
        conversation_check_recovery(&rig);
    }
    rig_free(&rig);
}

/* Seeds */

static void pack_file(struct buffer *out, uint64_t number, const struct records *records)
{
    pack_array(out, 4);
    pack_uint(out, number);
    json_pack_text(out, "[%d,%d,1,0,0,0]", LOG_FORMAT, STORE_ID);
    pack_uint(out, number ? 2 : 0);
    pack_array(out, 3 + records->count);
    for (int i = 0; i < 3; i++)
        pack_uint(out, 0);
    pack_raw(out, buffer_slice(&records->msgpack));
}

static void sow_folder(bool cluster, const struct records *snapshot, const struct records *log)
{
    struct buffer seed = {0};

    pack_array(&seed, 3);
    pack_bool(&seed, cluster);
    pack_file(&seed, 0, snapshot);
    pack_file(&seed, 1, log);
    sow(buffer_slice(&seed));
    buffer_free(&seed);
}

static void sow_cluster(void)
{
    struct ledger ledger = {.oath = {.cluster = 5, .promised = 1, .seat = 1},
                            .charter = {.epoch = 1, .count = 3, .seats = {{.id = 1}, {.id = 2}}}};
    struct records records = conversation_records(conversations[0]);

    ledger_pack_mark(&records.msgpack, &ledger);
    ledger_pack_charter(&records.msgpack, &ledger.charter);
    records.count += 2;
    sow_folder(true, &(struct records){0}, &records);
    buffer_free(&records.msgpack);
}

void fuzz_sow(void)
{
    for (const char *const *script = conversations; *script; script++) {
        struct records records = conversation_records(*script);
        sow_folder(false, &(struct records){0}, &records);
        buffer_free(&records.msgpack);
    }
    sow_cluster();
    /* A snapshot with a whole answer, and a log that starts before it and has two segments. */
    sow_json("[false,[0,[1,7,2,1,2],0,[0,1,0,[[7,9],[0,'s',1,['a',{}],4,0,'k',[3,1,'why']],[3,5],"
             "[5,5,1,1,true,[[0,0,'s',2,['b',{}],4]]]]]],[2,[1,7,2],0,[0,0,0,[[3,6]],[[3,8]]]],"
             "[3,[1,7,3],1,[0,2,0,[[1,'s',1,[2,1,99]]]],[1024,3,0]]]");
    /* A record that spans two batches, and then a torn tail. */
    sow_text("\x93\xc2\x93\x00\x93\x01\x07\x01\x00\x96\x01\x93\x01\x07\x01\x01"
             "\x94\x00\x00\x00\xc4\x05\x04\x00\x00\x00\x91\x94\x00\x00\x03\xc4\x03\x92\x03\x05"
             "\xc4\x01x");
    sow_conversation_words();
}
