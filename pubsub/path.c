#include "pubsub/path.h"

#include "base/utf8.h"

#define SLICE(literal)                                                                             \
    {                                                                                              \
        (literal), sizeof(literal) - 1                                                             \
    }

static const struct {
    struct slice prefix;
    const char *noun;
} kinds[PATH_KINDS] = {
    [PATH_QUEUE] = {SLICE("$queue:"), "a queue"},
    [PATH_DURABLE] = {SLICE("$durable:"), "a subscription"},
    [PATH_SHARED] = {SLICE("$shared:"), "a subscription"},
    [PATH_TOPIC] = {SLICE("$topic:"), "a topic"},
    [PATH_ADVERT] = {SLICE("$advert:"), "a topic"},
    [PATH_PUBLISHED] = {SLICE("$published"), NULL},
    [PATH_KEPT] = {SLICE("$kept"), NULL},
    [PATH_AUDIENCE] = {SLICE("$audience"), NULL},
    [PATH_DEFINED] = {SLICE("$defined"), NULL},
};

static bool starts_with(struct slice text, struct slice prefix)
{
    return text.size >= prefix.size && memcmp(text.data, prefix.data, prefix.size) == 0;
}

/* Moves out what comes before the first `mark`, or all that is left. False if there is no mark. */
static bool split(struct slice *text, char mark, struct slice *before)
{
    const char *at = text->size ? memchr(text->data, mark, text->size) : NULL;

    *before = (struct slice){text->data, at ? (size_t)(at - text->data) : text->size};
    *text = at ? (struct slice){at + 1, text->size - before->size - 1} : slice_of("");
    return at != NULL;
}

bool path_is_published(struct slice text)
{
    return path_is_reserved(text) && starts_with(text, kinds[PATH_PUBLISHED].prefix);
}

bool path_is_temporary(const struct path *path)
{
    return starts_with(path->name, slice_of(TEMPORARY_PREFIX));
}

bool path_is_dead_letters(const struct path *path)
{
    return path->kind == PATH_QUEUE && starts_with(path->name, slice_of(DEAD_LETTER_PREFIX));
}

static int check_name(const char *noun, struct slice name, size_t max_bytes, struct error *error)
{
    if (name.size == 0 || name.size > max_bytes)
        return error_set(error, MUSTER_EINVAL, "the name of %s takes 1 to %d bytes", noun,
                         MUSTER_MAX_NAME_BYTES);
    for (size_t i = 0; i < name.size; i++)
        if ((uint8_t)name.data[i] < ' ' || name.data[i] == '\x7f')
            return error_set(error, MUSTER_EINVAL, "the name of %s cannot have control characters",
                             noun);
    if (name.data[0] == '$' && !starts_with(name, slice_of(TEMPORARY_PREFIX)))
        return error_set(error, MUSTER_EINVAL, "the name of %s cannot start with $", noun);
    return MUSTER_OK;
}

static int bad_topic(struct slice name, const char *why, struct error *error)
{
    return error_set(error, MUSTER_EINVAL, "the topic \"%.*s\" %s", (int)name.size, name.data, why);
}

int topic_parse(struct topic *topic, struct slice name, bool wildcards, struct error *error)
{
    struct slice left = name, part;
    int status = check_name("a topic", name, MUSTER_MAX_NAME_BYTES, error);

    topic->count = 0;
    topic->rest = false;
    for (bool more = true; !status && more;) {
        more = split(&left, '.', &part);
        if (part.size == 0)
            return bad_topic(name, "has an empty part", error);
        bool one = part.size == 1 && part.data[0] == '*';
        topic->rest = part.size == 1 && (part.data[0] == '>' || part.data[0] == '#');
        if ((one || topic->rest) && !wildcards)
            return bad_topic(name, "has a wildcard, which only a subscriber may use", error);
        if (topic->rest && more)
            return bad_topic(name, "goes on after > or #, which must come last", error);
        if (part.size > 1 &&
            (memchr(part.data, '*', part.size) || memchr(part.data, '>', part.size)))
            return bad_topic(name, "has * or > inside a part; a wildcard is a whole part", error);
        if (topic->count == TOPIC_MAX_PARTS)
            return error_set(error, MUSTER_EINVAL, "a topic has at most %d parts", TOPIC_MAX_PARTS);
        if (!topic->rest)
            topic->parts[topic->count++] = one ? slice_of("") : part;
    }
    return status;
}

int path_check(const struct path *path, struct error *error)
{
    size_t prefix = path_is_dead_letters(path) ? strlen(DEAD_LETTER_PREFIX) : 0;
    struct topic topic;

    if (path->scope.size > MUSTER_MAX_NAME_BYTES || path_is_reserved(path->scope))
        return error_set(error, MUSTER_EINVAL,
                         "destinations belong to a space whose name takes 1 to %d bytes, and does "
                         "not start with $",
                         MUSTER_MAX_NAME_BYTES);
    if (path->kind == PATH_TOPIC || path->kind == PATH_ADVERT)
        return topic_parse(&topic, path->name, true, error);
    if (path->kind == PATH_DURABLE && path_is_temporary(path))
        return error_set(error, MUSTER_EINVAL, "the name of a subscription cannot start with $");
    if (kinds[path->kind].noun)
        return check_name(kinds[path->kind].noun, path->name, MUSTER_MAX_NAME_BYTES + prefix,
                          error);
    return MUSTER_OK;
}

static bool is_default(struct slice scope)
{
    return scope.size == 0 || slice_equal(scope, slice_of("default"));
}

bool path_is_in(const struct path *path, struct slice scope)
{
    if (slice_equal(scope, slice_of(MUSTER_ALL_SPACES)))
        return true;
    return is_default(scope) ? is_default(path->scope) : slice_equal(path->scope, scope);
}

struct slice path_format(char text[PATH_MAX_BYTES], const struct path *path)
{
    size_t size = slice_copy(text, kinds[path->kind].prefix).size;

    size += slice_copy(text + size, path->name).size;
    if (!is_default(path->scope)) {
        text[size++] = '\t';
        size += slice_copy(text + size, path->scope).size;
    }
    return (struct slice){text, size};
}

int path_parse(struct path *path, struct slice text, struct error *error)
{
    for (enum path_kind kind = 0; kind < PATH_KINDS; kind++) {
        if (!starts_with(text, kinds[kind].prefix))
            continue;
        size_t skipped = kinds[kind].prefix.size;
        *path = (struct path){kind, .scope = {text.data + skipped, text.size - skipped}};
        bool scoped = split(&path->scope, '\t', &path->name);
        /* One spelling for each, since a destination is found by the name of its space. */
        if ((scoped && is_default(path->scope)) || (path->name.size && !kinds[kind].noun))
            break;
        return path_check(path, error);
    }
    return error_set(error, MUSTER_EINVAL,
                     "spaces whose names start with $ are for queues and topics, and \"%.*s\" is "
                     "none of those",
                     (int)utf8_valid_prefix(text.data, MIN(text.size, 64)), text.data);
}
