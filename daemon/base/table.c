/* An intrusive hash table that resizes a few slots at a time. */
#include "daemon/base/table.h"

#include "daemon/base/memory.h"

#include <assert.h>

enum { BITS_MIN = 6, MOVES_PER_CALL = 16 };

static struct table_slots slots_new(unsigned bits) {
    return (struct table_slots){must(calloc((size_t)1 << bits, sizeof(struct table_node *))), bits};
}

static const struct table_slots *slots_for(const struct table *table, uint64_t hash) {
    return hash < table->moved ? &table->next : &table->slots;
}

static struct table_node **head_in(const struct table_slots *slots, uint64_t hash) {
    return &slots->heads[hash >> (64 - slots->bits)];
}

static void push(struct table_node **head, struct table_node *node) {
    node->next = *head;
    *head = node;
}

/* Moves an even number of slots, so that `moved` falls on a slot's edge in both sizes. */
static void resize_step(struct table *table) {
    size_t size = (size_t)1 << table->slots.bits;
    if (!table->next.heads) {
        if (table->count > size)
            table->next = slots_new(table->slots.bits + 1);
        else if (table->count < size / 8 && table->slots.bits > BITS_MIN)
            table->next = slots_new(table->slots.bits - 1);
        else
            return;
    }
    for (int i = 0; i < MOVES_PER_CALL; i++) {
        struct table_node **head = head_in(&table->slots, table->moved);
        while (*head) {
            struct table_node *node = *head;
            *head = node->next;
            push(head_in(&table->next, node->hash), node);
        }
        table->moved += UINT64_C(1) << (64 - table->slots.bits);
    }
    if (table->moved == 0) {
        free(table->slots.heads);
        table->slots = table->next;
        table->next.heads = NULL;
    }
}

void table_init(struct table *table) {
    *table = (struct table){.slots = slots_new(BITS_MIN)};
}

void table_destroy(struct table *table) {
    free(table->slots.heads);
    free(table->next.heads);
}

void table_add(struct table *table, struct table_node *node, uint64_t hash) {
    node->hash = hash;
    push(head_in(slots_for(table, hash), hash), node);
    table->count++;
    resize_step(table);
}

void table_remove(struct table *table, struct table_node *node) {
    struct table_node **link = head_in(slots_for(table, node->hash), node->hash);
    for (; *link != node; link = &(*link)->next)
        assert(*link);
    *link = node->next;
    table->count--;
    resize_step(table);
}

struct table_node *table_chain(const struct table *table, uint64_t hash) {
    return *head_in(slots_for(table, hash), hash);
}

uint64_t table_scan(const struct table *table, uint64_t cursor, void (*visit)(void *, struct table_node *),
                    void *context) {
    for (struct table_node *node = table_chain(table, cursor); node; node = node->next)
        if (node->hash >= cursor)
            visit(context, node);
    return (cursor | UINT64_MAX >> slots_for(table, cursor)->bits) + 1;
}

void table_each(const struct table *table, void (*visit)(void *, struct table_node *), void *context) {
    uint64_t cursor = 0;
    do
        cursor = table_scan(table, cursor, visit, context);
    while (cursor);
}
