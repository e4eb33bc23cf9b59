#include "runtime/program/gateway/stomp_frame.h"

enum {
    IDLE_CAPACITY = 4096 /* that a reader keeps between frames */
};

static const char *const commands[] = {
    [FRAME_CONNECT] = "CONNECT",
    [FRAME_STOMP] = "STOMP",
    [FRAME_SEND] = "SEND",
    [FRAME_SUBSCRIBE] = "SUBSCRIBE",
    [FRAME_UNSUBSCRIBE] = "UNSUBSCRIBE",
    [FRAME_ACK] = "ACK",
    [FRAME_NACK] = "NACK",
    [FRAME_BEGIN] = "BEGIN",
    [FRAME_COMMIT] = "COMMIT",
    [FRAME_ABORT] = "ABORT",
    [FRAME_DISCONNECT] = "DISCONNECT",
};

static const char *after(const char *string)
{
    return string + strlen(string) + 1;
}

bool frame_next_header(const struct stomp_frame *frame, const char **name, const char **value)
{
    struct slice all = text_slice(&frame->headers);

    *name = *name ? after(*value) : all.data;
    if (*name == all.data + all.size)
        return false;
    *value = after(*name);
    return true;
}

const char *frame_header(const struct stomp_frame *frame, const char *name)
{
    for (const char *found = NULL, *value = NULL; frame_next_header(frame, &found, &value);)
        if (strcmp(found, name) == 0)
            return value;
    return NULL;
}

bool frame_number(struct slice text, int64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || *number > (INT64_MAX - digit) / 10)
            return false;
        *number = *number * 10 + digit;
    }
    return text.size > 0;
}

void frame_feed(struct frame_reader *reader, struct slice bytes)
{
    text_add(&reader->input, bytes.data, bytes.size);
}

void frame_reader_free(struct frame_reader *reader)
{
    text_free(&reader->input);
    text_free(&reader->frame.headers);
    *reader = (struct frame_reader){.version = reader->version};
}

static void note_fault(struct frame_reader *reader, const char *fault)
{
    if (!reader->fault)
        reader->fault = fault;
}

static enum frame_outcome refuse(struct frame_reader *reader, const char *fault)
{
    note_fault(reader, fault);
    reader->part = READING_BODY;
    return FRAME_BAD;
}

static enum frame_outcome refuse_size(struct frame_reader *reader, const char *fault)
{
    return refuse(reader, reader->version ? fault : "the first frame is over the limit of 16 KiB");
}

static struct slice unread(const struct frame_reader *reader)
{
    struct slice all = text_slice(&reader->input);
    return (struct slice){all.data + reader->at, all.size - reader->at};
}

/* How many unread bytes come before the delimiter, or all of them. No byte is searched twice. */
static size_t measure(struct frame_reader *reader, char delimiter)
{
    struct slice rest = unread(reader);
    const char *end = memchr(rest.data + reader->searched, delimiter, rest.size - reader->searched);

    return reader->searched = end ? (size_t)(end - rest.data) : rest.size;
}

/* Takes so many bytes, and passes their delimiter. */
static struct slice take(struct frame_reader *reader, size_t size)
{
    struct slice taken = {unread(reader).data, size};

    reader->at += size + 1;
    reader->searched = 0;
    return taken;
}

/* Moving the rest within a large buffer would keep all of its memory. */
static void free_read_input(struct frame_reader *reader)
{
    struct slice rest = unread(reader);
    struct text kept = {0};

    if (reader->at == 0)
        return;
    if (reader->input.capacity <= IDLE_CAPACITY) {
        memmove(reader->input.data, rest.data, rest.size);
        text_resize(&reader->input, rest.size);
    } else {
        if (rest.size > 0)
            text_add(&kept, rest.data, rest.size);
        kept.failed |= reader->input.failed;
        text_free(&reader->input);
        reader->input = kept;
    }
    reader->at = 0;
}

static enum frame_outcome await_input(struct frame_reader *reader)
{
    free_read_input(reader);
    return FRAME_PARTIAL;
}

static bool drop_cr(struct slice *line)
{
    bool has_cr = line->size > 0 && line->data[line->size - 1] == '\r';

    line->size -= has_cr;
    return has_cr;
}

/* Before 1.2 a CR is part of a value, unless the command's own line shows that it is not. */
static void read_command(struct frame_reader *reader, struct slice line)
{
    size_t command = 0;

    reader->crlf = drop_cr(&line) || !reader->version || reader->version == STOMP_1_2;
    if (line.size == 0) { /* a heart-beat */
        reader->head_size = 0;
        return;
    }
    while (command < COUNT_OF(commands) && !slice_equal(line, slice_of(commands[command])))
        command++;
    reader->frame.command = (enum frame_command)command;
    reader->part = READING_HEADERS;
    if (!reader->version && command > FRAME_STOMP)
        refuse(reader, "the first frame must be CONNECT or STOMP");
    else if (command == COUNT_OF(commands))
        note_fault(reader, "the frame's command is unknown");
}

/* What a backslash and this letter stand for, or NUL. */
static char unescape(char letter, enum stomp_version version)
{
    switch (letter) {
    case 'n':
        return '\n';
    case 'c':
        return ':';
    case 'r':
        return version == STOMP_1_1 ? '\0' : '\r';
    default:
        return letter == '\\' ? '\\' : '\0';
    }
}

/* The examples of 1.0 pad their headers, and so do its clients. */
static struct slice trim(struct slice text)
{
    while (text.size > 0 && text.data[0] == ' ')
        text = (struct slice){text.data + 1, text.size - 1};
    while (text.size > 0 && text.data[text.size - 1] == ' ')
        text.size--;
    return text;
}

/* Returns the end of the string that it writes. */
static char *decode(struct frame_reader *reader, char *to, struct slice text)
{
    bool escaped = reader->version != STOMP_1_0 && reader->frame.command != FRAME_CONNECT;

    if (reader->version == STOMP_1_0)
        text = trim(text);
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (escaped && c == '\\')
            c = (char)(++i < text.size ? unescape(text.data[i], reader->version) : 0);
        if (c)
            *to++ = c;
        else
            note_fault(reader, "a header has a NUL, or an escape that this version of STOMP lacks");
    }
    *to = '\0';
    return to + 1;
}

/* A fault here waits for the end of the head, so that its ERROR can name the frame's receipt. */
static void read_header(struct frame_reader *reader, struct slice line)
{
    struct text *headers = &reader->frame.headers;
    const char *colon = memchr(line.data, ':', line.size);
    char *name = text_reserve(headers, line.size + 1);

    if (!name) {
        refuse(reader, "out of memory");
    } else if (++reader->header_count > FRAME_MAX_HEADERS) {
        refuse(reader, "the frame is over the limit of 1000 headers");
    } else if (!colon || colon == line.data) {
        note_fault(reader, "a header needs a name and a colon");
    } else if (!text_is_utf8(line)) {
        note_fault(reader, "a header is not valid UTF-8");
    } else {
        size_t size = (size_t)(colon - line.data);
        char *value = decode(reader, name, (struct slice){line.data, size});
        char *end = decode(reader, value, (struct slice){colon + 1, line.size - size - 1});
        if (!frame_header(&reader->frame, name))
            text_resize(headers, (size_t)(end - headers->data));
    }
}

static void end_head(struct frame_reader *reader)
{
    const char *length = frame_header(&reader->frame, "content-length");

    reader->part = READING_BODY;
    reader->length = -1;
    if (length && !frame_number(slice_of(length), &reader->length))
        note_fault(reader, "content-length must be a number of bytes");
}

static void read_line(struct frame_reader *reader, struct slice line)
{
    reader->head_size += line.size + 1;
    if (reader->part == READING_COMMAND) {
        read_command(reader, line);
        return;
    }
    if (reader->crlf)
        drop_cr(&line);
    if (line.size > 0)
        read_header(reader, line);
    else
        end_head(reader);
}

static enum frame_outcome read_body(struct frame_reader *reader)
{
    uint64_t size = reader->length < 0 ? measure(reader, '\0') : (uint64_t)reader->length;
    struct slice rest = unread(reader);

    if (size > (reader->version ? FRAME_MAX_BODY : FRAME_MAX_GREETING))
        return refuse_size(reader, "the frame's body is over the limit of 16 MiB");
    if (size >= rest.size)
        return await_input(reader);
    if (rest.data[size] != '\0')
        return refuse(reader, "no NUL follows the content-length bytes of the body");
    reader->frame.body = (struct slice){rest.data, size};
    return FRAME_WHOLE;
}

enum frame_outcome frame_read(struct frame_reader *reader)
{
    if (reader->input.failed)
        return refuse(reader, "out of memory");
    while (reader->part != READING_BODY) {
        size_t size = measure(reader, '\n');
        if (reader->head_size + size > (reader->version ? FRAME_MAX_HEAD : FRAME_MAX_GREETING))
            return refuse_size(reader, "the frame's headers are over the limit of 256 KiB");
        if (size == unread(reader).size)
            return await_input(reader);
        read_line(reader, take(reader, size));
    }
    return reader->fault ? FRAME_BAD : read_body(reader);
}

void frame_pass(struct frame_reader *reader)
{
    take(reader, reader->frame.body.size);
    if (reader->at > MAX(unread(reader).size, IDLE_CAPACITY))
        free_read_input(reader);
    if (reader->frame.headers.capacity > IDLE_CAPACITY)
        text_free(&reader->frame.headers);
    text_resize(&reader->frame.headers, 0);
    reader->frame.body = slice_of("");
    reader->part = READING_COMMAND;
    reader->head_size = reader->header_count = 0;
}

/* What is written in place of a character, or NULL. */
static const char *escape(char c, enum stomp_version version, bool in_name)
{
    switch (c) {
    case '\0':
        return "\xef\xbf\xbd";
    case '\n':
        return "\\n";
    case '\r':
        return version == STOMP_1_2 ? "\\r" : NULL;
    case ':':
        return version > STOMP_1_0 || in_name ? "\\c" : NULL;
    case '\\':
        return version > STOMP_1_0 ? "\\\\" : NULL;
    default:
        return NULL;
    }
}

static void encode(struct text *out, struct slice text, enum stomp_version version, bool in_name)
{
    size_t start = 0;

    for (size_t i = 0; i < text.size; i++) {
        const char *escaped = escape(text.data[i], version, in_name);
        if (!escaped)
            continue;
        text_add(out, text.data + start, i - start);
        text_put(out, escaped);
        start = i + 1;
    }
    if (start < text.size)
        text_add(out, text.data + start, text.size - start);
}

void frame_put_header(struct text *out, enum stomp_version version, struct slice name,
                      struct slice value)
{
    encode(out, name, version, true);
    text_put(out, ":");
    encode(out, value, version, false);
    text_put(out, "\n");
}

void frame_put_body(struct text *out, struct slice body)
{
    if (body.data)
        text_format(out, "content-length:%zu\n", body.size);
    text_put(out, "\n");
    text_add(out, body.data, body.size);
    text_add(out, "", 1);
}
