/* The keeps that Redis has confirmed to this host. */
#include "daemon/lease/ledger.h"

#include "daemon/base/memory.h"

#include <assert.h>
#include <xxhash.h>

struct ledger_entry {
    struct table_node node;
    TAILQ_ENTRY(ledger_entry) link;
    bool restoring;
    struct ledger_record record;
    char session[SESSION_LENGTH + 1];
    char name[];
};

#define ENTRY_OF(pointer) CONTAINER_OF(pointer, struct ledger_entry, node)

void ledger_init(struct ledger *ledger, uint64_t seed) {
    *ledger = (struct ledger){.seed = seed};
    table_init(&ledger->entries);
    for (size_t i = 0; i < BUCKETS_MAX; i++)
        TAILQ_INIT(&ledger->unrestored[i]);
}

static void gather(void *list, struct table_node *node) {
    TAILQ_INSERT_TAIL((struct ledger_queue *)list, ENTRY_OF(node), link);
}

void ledger_destroy(struct ledger *ledger) {
    struct ledger_queue all = TAILQ_HEAD_INITIALIZER(all);
    table_each(&ledger->entries, gather, &all);
    for (struct ledger_entry *entry = TAILQ_FIRST(&all), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        free(entry);
    }
    table_destroy(&ledger->entries);
}

static struct ledger_entry *find(const struct ledger *ledger, const struct ledger_record *key,
                                 uint64_t hash) {
    for (struct table_node *node = table_chain(&ledger->entries, hash); node; node = node->next)
        if (node->hash == hash && strcmp(ENTRY_OF(node)->name, key->name) == 0 &&
            strcmp(ENTRY_OF(node)->session, key->session) == 0)
            return ENTRY_OF(node);
    return NULL;
}

static void announce(const struct ledger *ledger, const struct ledger_record *record) {
    if (ledger->changed)
        ledger->changed(ledger->context, record);
}

void ledger_put(struct ledger *ledger, const struct ledger_record *record) {
    size_t size = strlen(record->name) + 1;
    uint64_t hash = XXH3_64bits_withSeed(record->name, size, ledger->seed);
    struct ledger_entry *entry = find(ledger, record, hash);
    if (!entry && !record->keeps.count)
        return;
    if (!entry) {
        entry = memory_new(sizeof *entry + size);
        memcpy(entry->name, record->name, size);
        snprintf(entry->session, sizeof entry->session, "%s", record->session);
        table_add(&ledger->entries, &entry->node, hash);
    }
    entry->record = *record;
    entry->record.name = entry->name;
    entry->record.session = entry->session;
    bool ended = !record->keeps.count && !entry->restoring;
    if (ended)
        table_remove(&ledger->entries, &entry->node);
    announce(ledger, &entry->record);
    if (ended)
        free(entry);
}

void ledger_note(struct ledger *ledger, const struct batch *batch, const struct op *op) {
    bool kept = op->keeps && !op->result.taken;
    if (!kept && !ledger->entries.count)
        return;
    struct ledger_record record = {
        .session = batch->session,
        .name = op->name,
        .epoch = batch->status.epoch,
        .token = (uint64_t)op->hold.lease_id,
        .mode = (enum mode)op->hold.mode,
        .limit = (uint32_t)op->hold.limit,
    };
    if (kept)
        record.keeps = *op->keeps;
    ledger_put(ledger, &record);
}

struct ledger_visit {
    ledger_visitor *visit;
    void *context;
};

static void visit_entry(void *context, struct table_node *node) {
    const struct ledger_visit *ledger_visit = context;
    ledger_visit->visit(ledger_visit->context, &ENTRY_OF(node)->record);
}

void ledger_each(const struct ledger *ledger, ledger_visitor *visit, void *context) {
    table_each(&ledger->entries, visit_entry, &(struct ledger_visit){visit, context});
}

struct review {
    struct ledger *ledger;
    const struct ledger_scope *scope;
    struct ledger_queue ended;
};

static void review_entry(void *context, struct table_node *node) {
    struct review *review = context;
    const struct ledger_scope *scope = review->scope;
    struct ledger_entry *entry = ENTRY_OF(node);
    if (entry->restoring || strcmp(entry->session, scope->session) == 0 ||
        bucket_of_name(entry->name, scope->bucket_count) != scope->bucket)
        return;
    keep_ends_prune(&entry->record.keeps, scope->now);
    if (!entry->record.keeps.count) {
        TAILQ_INSERT_TAIL(&review->ended, entry, link);
    } else if (entry->record.epoch != scope->epoch) {
        entry->restoring = true;
        review->ledger->restoring[scope->bucket]++;
        TAILQ_INSERT_TAIL(&review->ledger->unrestored[scope->bucket], entry, link);
    }
}

void ledger_review(struct ledger *ledger, const struct ledger_scope *scope) {
    struct review review = {ledger, scope, TAILQ_HEAD_INITIALIZER(review.ended)};
    table_each(&ledger->entries, review_entry, &review);
    for (struct ledger_entry *entry = TAILQ_FIRST(&review.ended), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        table_remove(&ledger->entries, &entry->node);
        free(entry);
    }
}

bool ledger_next_op(struct ledger *ledger, unsigned bucket, struct op *op) {
    struct ledger_entry *entry = TAILQ_FIRST(&ledger->unrestored[bucket]);
    if (!entry)
        return false;
    TAILQ_REMOVE(&ledger->unrestored[bucket], entry, link);
    const struct ledger_record *record = &entry->record;
    *op = (struct op){
        .subject = entry,
        .name = entry->name,
        .name_size = strlen(entry->name),
        .kind = OP_RESTORE,
        .hold = {{.lease_id = (int64_t)record->token, .mode = record->mode, .limit = record->limit}},
        .keeps = memory_copy(&record->keeps, sizeof record->keeps),
        .session = entry->session,
    };
    return true;
}

void ledger_op_ended(struct ledger *ledger, unsigned bucket, const struct op *op, int64_t epoch) {
    struct ledger_entry *entry = op->subject;
    assert(entry->restoring);
    if (!epoch) {
        TAILQ_INSERT_TAIL(&ledger->unrestored[bucket], entry, link);
        return;
    }
    entry->restoring = false;
    ledger->restoring[bucket]--;
    entry->record.epoch = epoch;
    announce(ledger, &entry->record);
}
