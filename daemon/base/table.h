/* An intrusive hash table that resizes a few slots at a time, so that no call stalls the loop. */
#ifndef LOCKD_BASE_TABLE_H
#define LOCKD_BASE_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct table_node {
    struct table_node *next;
    uint64_t hash;
};

/* Slots are indexed by a hash's top bits. During a resize, hashes below `moved` are in `next`. */
struct table {
    struct table_slots {
        struct table_node **heads;
        unsigned bits;
    } slots, next;
    uint64_t moved;
    size_t count;
};

void table_init(struct table *table);
/* Frees the slots, not the nodes. */
void table_destroy(struct table *table);
void table_add(struct table *table, struct table_node *node, uint64_t hash);
void table_remove(struct table *table, struct table_node *node);
/* The chain that holds every node with this hash, among others. */
struct table_node *table_chain(const struct table *table, uint64_t hash);
/* Visits one slot's nodes from hash `cursor` up, and returns the next cursor, or 0 after the last slot.
 * The table may change between calls, but not during one. */
uint64_t table_scan(const struct table *table, uint64_t cursor, void (*visit)(void *, struct table_node *),
                    void *context);
void table_each(const struct table *table, void (*visit)(void *, struct table_node *), void *context);

#endif
