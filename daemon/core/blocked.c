/* Lists this host's part of the wait-for graph, in which deadlocks are sought. */
#include "daemon/core/trouble.h"
#include "daemon/core/view.h"

#include <xxhash.h>

struct blocked_visit {
    const struct core *core;
    task_visitor *visit;
    void *context;
    usec now;
};

/* True if it holds what someone waits for. One that has been told to stop will lose its place anyway. */
static bool is_in_the_way(const struct claim *claim) {
    const struct lock *lock = claim->lock;
    return claim->state == CLAIM_HELD && (lock->contention->waiter_count || lock->lease.rival_since != NEVER);
}

/* True if it waits for a holder. While grants are paused, a reader may be waiting for that alone. */
static bool is_blocked(const struct blocked_visit *visit, const struct claim *claim) {
    return claim->state == CLAIM_WAITING && claim->announced && !claim->no_wait &&
           (claim->mode != MODE_SHARED || bucket_can_grant(BUCKET_OF(visit->core, claim->lock), visit->now));
}

/* True if it is the first of a run of waiters that need every place of a semaphore free. Later waiters for a
 * place cannot pass it, so it matters even if its task holds nothing. */
static bool blocks_semaphore_waiters(const struct claim *claim) {
    const struct claim *ahead = TAILQ_PREV(claim, claim_list, queue);
    return claim->mode != MODE_SEMAPHORE && (!ahead || ahead->mode == MODE_SEMAPHORE);
}

static uint64_t job_number(const char *id, size_t size) {
    return XXH3_64bits(id, size);
}

static uint64_t task_number(const struct core *core, const struct claim *claim) {
    const struct client *client = claim->client;
    const char *task = *claim_task(claim) ? claim_task(claim) : claim->owner;
    return client->job ? job_number(client->job, strlen(client->job))
                       : XXH3_64bits_withSeed(task, strlen(task), core->config.seed ^ (uintptr_t)client);
}

static bool client_is_in_the_way(const struct client *client) {
    const struct claim *claim;
    LIST_FOREACH (claim, &client->claims, link)
        if (is_in_the_way(claim))
            return true;
    return false;
}

static void client_visit(const struct blocked_visit *visit, const struct client *client) {
    bool in_the_way = client_is_in_the_way(client);
    const struct claim *claim;
    LIST_FOREACH (claim, &client->claims, link) {
        bool blocked = is_blocked(visit, claim);
        if (!blocked && !is_in_the_way(claim))
            continue;
        struct claim_view view = claim_view(claim, visit->now);
        if (in_the_way || blocks_semaphore_waiters(claim))
            visit->visit(visit->context, task_number(visit->core, claim), &view);
        for (const char *id = client->under; blocked && id && *id; id += strspn(id, ",")) {
            visit->visit(visit->context, job_number(id, strcspn(id, ",")), &view);
            id += strcspn(id, ",");
        }
    }
}

void core_visit_blocked(struct core *core, task_visitor *visit, void *context, usec now) {
    const struct client *client;
    LIST_FOREACH (client, &core->clients, link)
        if (client->conn && (client->request_count || client->job))
            client_visit(&(struct blocked_visit){core, visit, context, now}, client);
}
