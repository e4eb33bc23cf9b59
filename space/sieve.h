/*
 * An index of templates: given a tuple, it finds the few that might match without looking at the
 * rest. Blocked takers and watchers are found through it.
 */
#ifndef SPACE_SIEVE_H
#define SPACE_SIEVE_H

#include "space/pattern.h"
#include "space/selector.h"

struct sieve;
struct sieve_member;

/* NULL if memory ran out. `seed` keys the hashing. */
struct sieve *sieve_new(struct memory *memory, uint64_t seed);

/* The sieve must be empty, or NULL. */
void sieve_free(struct sieve *sieve);

/* NULL if memory ran out, with nothing changed. The template and selector outlive the member. */
struct sieve_member *sieve_add(struct sieve *sieve, const struct pattern *pattern,
                               const struct selector *selector, void *owner);

void sieve_remove(struct sieve *sieve, struct sieve_member *member);

/*
 * Visits the owner of every member that matches the tuple, once each, and perhaps of some that do
 * not. Allocates nothing. `visit` must not change the sieve.
 */
void sieve_sift(struct sieve *sieve, struct tuple tuple, void (*visit)(void *owner, void *arg),
                void *arg);

/* The fields read and edges tried by all sifting so far: its cost, apart from the visits. */
uint64_t sieve_steps(const struct sieve *sieve);

#endif
