/* A chained hash table of entries that the caller owns. */
#ifndef LOCKD_CLIENT_TABLE_H
#define LOCKD_CLIENT_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first member of what it stands for. */
struct entry {
    struct entry *next;
    uint64_t hash;
};

struct entries {
    struct entry **chains;
    size_t size, count;
};

/* Not seeded: for the program's own strings. */
uint64_t entry_hash(const char *first, const char *second);

bool entries_init(struct entries *table);
/* Cannot fail: without memory to grow, the chains get longer. */
void entries_add(struct entries *table, struct entry *entry);
void entries_remove(struct entries *table, struct entry *entry);
/* The chain on which entries with this hash are, among others. */
struct entry *entries_chain(const struct entries *table, uint64_t hash);
/* `visit` may remove the entry that it is given, but must add none. */
void entries_visit(struct entries *table, void (*visit)(void *context, struct entry *entry), void *context);

#endif
