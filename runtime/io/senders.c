#include "runtime/io/senders.h"

#include <assert.h>
#include <stdlib.h>

#include "base/equal.h"

static uint64_t hash_of(const struct sender_token *start)
{
    return hash_bytes((struct slice){start->bytes, sizeof start->bytes}, 0);
}

void senders_init(struct senders *senders, int64_t now_ns)
{
    *senders = (struct senders){.complete_since_ns = now_ns};
    list_init(&senders->strangers);
    list_init(&senders->trusted);
}

static void free_sender(void *item, void *arg)
{
    struct sender *sender = item;

    (void)arg;
    cipher_free(sender->cipher);
    buffer_free(&sender->held);
    free(sender);
}

void senders_free(struct senders *senders)
{
    table_clear(&senders->by_start, free_sender, NULL);
}

struct sender *senders_find(const struct senders *senders, const struct sender_token *start,
                            const struct place *place)
{
    struct sender *stranger = NULL;
    struct probe probe;

    for (struct sender *sender = table_first(&senders->by_start, hash_of(start), &probe); sender;
         sender = table_next(&probe)) {
        if (memcmp(&sender->start, start, sizeof *start) != 0)
            continue;
        if (sender->trusted)
            return sender;
        if (place_equal(&sender->place, place))
            stranger = sender;
    }
    return stranger;
}

static void forget_first(struct senders *senders, struct list *list)
{
    struct sender *sender = CONTAINER_OF(list_shift(list), struct sender, link);

    if (sender->trusted) {
        senders->trusted_count--;
        senders->complete_since_ns = MAX(senders->complete_since_ns, sender->heard_ns);
    } else {
        senders->stranger_count--;
    }
    table_remove(&senders->by_start, hash_of(&sender->start), sender);
    free_sender(sender, NULL);
}

struct sender *senders_add(struct senders *senders, const struct sender_token *start,
                           const struct place *place, EVP_CIPHER_CTX *cipher)
{
    struct sender *sender = calloc(1, sizeof *sender);

    if (!sender || !table_add(&senders->by_start, hash_of(start), sender)) {
        free(sender);
        return NULL;
    }
    sender->start = *start;
    sender->place = *place;
    sender->cipher = cipher;
    if (senders->stranger_count == SENDERS_MAX_STRANGERS)
        forget_first(senders, &senders->strangers);
    list_append(&senders->strangers, &sender->link);
    senders->stranger_count++;
    return sender;
}

void senders_note_heard(struct senders *senders, struct sender *sender, int64_t now_ns)
{
    sender->heard_ns = now_ns;
    list_remove(&sender->link);
    list_append(sender->trusted ? &senders->trusted : &senders->strangers, &sender->link);
}

void senders_trust(struct senders *senders, struct sender *sender, uint32_t floor)
{
    assert(!sender->trusted);
    if (senders->trusted_count == SENDERS_MAX_TRUSTED)
        forget_first(senders, &senders->trusted);
    sender->trusted = true;
    sender->floor = sender->highest = floor;
    list_remove(&sender->link);
    list_append(&senders->trusted, &sender->link);
    senders->stranger_count--;
    senders->trusted_count++;
}

/* The window moves a word at a time, and a word is cleared as it comes in at the top. */
bool sender_accept(struct sender *sender, uint32_t count)
{
    const uint32_t words = COUNT_OF(sender->seen), word = count / 64, top = sender->highest / 64;
    const uint64_t bit = UINT64_C(1) << count % 64;

    assert(sender->trusted);
    if (count < sender->floor || word + words <= top)
        return false;
    for (uint32_t next = top + 1; next <= MIN(word, top + words); next++)
        sender->seen[next % words] = 0;
    sender->highest = MAX(sender->highest, count);
    if (sender->seen[word % words] & bit)
        return false;
    sender->seen[word % words] |= bit;
    return true;
}
