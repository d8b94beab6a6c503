/* A chained hash table of entries that the caller owns. */
#include "client/lib/table.h"

#include <stdlib.h>

/* FNV-1a, folded so that its low bits are good too. */
static uint64_t hash_add(uint64_t hash, const char *text) {
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash ^ (hash >> 32);
}

uint64_t entry_hash(const char *first, const char *second) {
    return hash_add(hash_add(UINT64_C(0xcbf29ce484222325), first), second);
}

static struct entry **chain_head(const struct entries *table, uint64_t hash) {
    return &table->chains[hash & (table->size - 1)];
}

static void chain_push(void *table, struct entry *entry) {
    struct entry **head = chain_head(table, entry->hash);
    entry->next = *head;
    *head = entry;
}

static bool entries_resize(struct entries *table, size_t size) {
    struct entries resized = {calloc(size, sizeof(struct entry *)), size, table->count};
    if (!resized.chains)
        return false;
    entries_visit(table, chain_push, &resized);
    free(table->chains);
    *table = resized;
    return true;
}

bool entries_init(struct entries *table) {
    *table = (struct entries){0};
    return entries_resize(table, 16);
}

void entries_add(struct entries *table, struct entry *entry) {
    if (++table->count > table->size)
        entries_resize(table, 2 * table->size);
    chain_push(table, entry);
}

void entries_remove(struct entries *table, struct entry *entry) {
    struct entry **link = chain_head(table, entry->hash);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    table->count--;
}

struct entry *entries_chain(const struct entries *table, uint64_t hash) {
    return *chain_head(table, hash);
}

void entries_visit(struct entries *table, void (*visit)(void *context, struct entry *entry), void *context) {
    for (size_t i = 0; i < table->size; i++)
        for (struct entry *entry = table->chains[i], *next; entry; entry = next) {
            next = entry->next;
            visit(context, entry);
        }
}
