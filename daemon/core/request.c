/* A request that may be answered later, and its parts. */
#include "daemon/core/request.h"

#include <xxhash.h>

static uint64_t tag_hash(const struct core *core, const struct client *client, const char *tag) {
    return XXH3_64bits_withSeed(tag, strlen(tag), core->config.seed ^ (uintptr_t)client);
}

static bool can_be_cancelled(const struct request *request) {
    return request->kind == REQUEST_LOCK && *request->tag;
}

struct request *request_find(const struct core *core, const struct client *client, const char *tag) {
    for (struct table_node *node = table_chain(&core->tags, tag_hash(core, client, tag)); node;
         node = node->next) {
        struct request *request = CONTAINER_OF(node, struct request, node);
        if (request->client == client && strcmp(request->tag, tag) == 0)
            return request;
    }
    return NULL;
}

static void tag_add(struct core *core, struct request *request) {
    struct request *first = request_find(core, request->client, request->tag);
    if (!first) {
        table_add(&core->tags, &request->node, tag_hash(core, request->client, request->tag));
        return;
    }
    request->previous_same_tag = first;
    request->next_same_tag = first->next_same_tag;
    first->next_same_tag = request;
    if (request->next_same_tag)
        request->next_same_tag->previous_same_tag = request;
}

static void tag_remove(struct core *core, struct request *request) {
    if (request->next_same_tag)
        request->next_same_tag->previous_same_tag = request->previous_same_tag;
    if (request->previous_same_tag) {
        request->previous_same_tag->next_same_tag = request->next_same_tag;
        return;
    }
    table_remove(&core->tags, &request->node);
    if (request->next_same_tag)
        table_add(&core->tags, &request->next_same_tag->node, request->node.hash);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct part *)a)->lock->name, ((const struct part *)b)->lock->name);
}

struct request *request_new(struct core *core, struct client *client, enum request_kind kind,
                            const struct lock_args *args, usec now) {
    size_t tag_size = strlen(args->tag) + 1, owner_size = strlen(args->owner) + 1;
    size_t size = sizeof(struct request) + args->name_count * sizeof(struct part);
    struct request *request = must(malloc(size + tag_size + owner_size));
    char *text = (char *)request + size;
    *request = (struct request){
        .deadline = timer_unset(TIMER_REQUEST),
        .client = client,
        .kind = kind,
        .arrival = now,
        .lease = args->lease,
        .keep = MAX(args->keep, 0),
        .tag = memcpy(text, args->tag, tag_size),
        .owner = memcpy(text + tag_size, args->owner, owner_size),
        .part_count = args->name_count,
    };
    for (size_t i = 0; i < args->name_count; i++)
        request->parts[i] =
            (struct part){.request = request, .lock = lock_get(core, args->names[i]), .position = (uint8_t)i};
    if (args->name_count > 1)
        qsort(request->parts, args->name_count, sizeof(struct part), by_name);
    if (kind != REQUEST_LOCK)
        for (size_t i = 0; i < args->name_count; i++)
            part_set(core, &request->parts[i], PART_UNSENT);
    if (can_be_cancelled(request))
        tag_add(core, request);
    LIST_INSERT_HEAD(&client->requests, request, link);
    client->request_count++;
    client->usage->requests++;
    core->request_count++;
    request_wake(core, request);
    return request;
}

void request_wake(struct core *core, struct request *request) {
    if (request->is_woken)
        return;
    request->is_woken = true;
    TAILQ_INSERT_TAIL(&core->woken, request, woken_link);
}

void request_fail(struct core *core, struct request *request, enum error_code error, const char *message) {
    if (!request->error) {
        request->error = error;
        request->message = must(strdup(message));
    }
    request_wake(core, request);
}

void request_refuse(struct core *core, struct request *request, enum reason reason, const char *message) {
    if (!request->error)
        request->reason = reason;
    request_fail(core, request, ERROR_UNAVAILABLE, message);
}

void request_free(struct core *core, struct request *request) {
    assert(!request_awaits_redis(request));
    struct client *client = request->client;
    if (request->is_woken)
        TAILQ_REMOVE(&core->woken, request, woken_link);
    if (can_be_cancelled(request))
        tag_remove(core, request);
    timers_set(&core->timers, &request->deadline, NEVER);
    LIST_REMOVE(request, link);
    client->request_count--;
    client->usage->requests--;
    core->request_count--;
    free(request->message);
    free(request);
}

bool request_awaits_redis(const struct request *request) {
    for (size_t i = 0; i < request->part_count; i++)
        if (request->parts[i].state == PART_UNSENT || request->parts[i].state == PART_SENT)
            return true;
    return false;
}

void part_set(struct core *core, struct part *part, enum part_state state) {
    if (part->state == state)
        return;
    lock_touch(core, part->lock);
    if (part->state == PART_IDLE)
        LIST_INSERT_HEAD(&part->lock->contention->parts, part, link);
    else if (state == PART_IDLE)
        LIST_REMOVE(part, link);
    part->state = state;
}

void part_finish(struct core *core, struct part *part, bool lost, const char *failure) {
    struct request *request = part->request;
    /* A LOCK that may wait tries again when Redis is back. */
    if (failure && request->kind == REQUEST_LOCK && !request->no_wait) {
        part->state = PART_UNSENT;
        return;
    }
    part->state = PART_DONE;
    request_wake(core, request);
    if (lost && request->kind == REQUEST_UNLOCK)
        request_fail(core, request, ERROR_LOST, "");
    if (failure && (request->kind == REQUEST_EXTEND || request->kind == REQUEST_LOCK))
        request_refuse(core, request, REASON_REDIS, failure);
}
