/* Connects and disconnects clients, and lets those with a session come back after a restart. */
#include "daemon/core/client.h"

#include "daemon/core/answer.h"
#include "daemon/core/changes.h"
#include "daemon/core/loss.h"
#include "daemon/core/resume.h"
#include "daemon/core/save.h"

#include <xxhash.h>

enum { CLAIMS_PER_STEP = 1024, PROBES_PER_STEP = 64 };
/* The time between steps of probing: PROBE_GAP if one step cannot cover all the clients that are away. */
#define PROBE_PERIOD (20 * MSEC)
#define PROBE_GAP (2 * MSEC)

struct client *core_connect(struct core *core, const struct peer *peer, void *conn) {
    struct client *client = memory_new(sizeof *client);
    client->conn = conn;
    client->exit = -1;
    client->peer = *peer;
    client->usage = usage_get(core, peer->uid);
    LIST_INSERT_HEAD(&core->clients, client, link);
    journal_client(core, client);
    return client;
}

void core_set_peer(struct core *core, struct client *client, const struct peer *peer) {
    client->peer = *peer;
    journal_client(core, client);
}

static void text_update(char **kept, const char *given) {
    if (!*given)
        return;
    free(*kept);
    *kept = must(strdup(given));
}

void core_set_job(struct core *core, struct client *client, const struct job_args *job) {
    text_update(&client->job, job->id);
    text_update(&client->under, job->under);
    if (job->exit >= 0)
        client->exit = job->exit;
    journal_client(core, client);
}

static uint64_t secret_hash(const struct core *core, uint32_t uid, const char *secret) {
    return XXH3_64bits_withSeed(secret, strlen(secret), core->config.seed ^ uid);
}

struct client *client_find(const struct core *core, uint32_t uid, const char *secret) {
    uint64_t hash = secret_hash(core, uid, secret);
    for (struct table_node *node = table_chain(&core->secrets, hash); node; node = node->next) {
        struct client *client = CONTAINER_OF(node, struct client, node);
        if (node->hash == hash && client->peer.uid == uid && strcmp(client->secret, secret) == 0)
            return client;
    }
    return NULL;
}

void client_set_session(struct core *core, struct client *client, const char *secret, uint32_t slot) {
    client->secret = must(strdup(secret));
    client->slot = slot;
    core->counts.sessions++;
    table_add(&core->secrets, &client->node, secret_hash(core, client->peer.uid, secret));
}

void client_set_away(struct core *core, struct client *client, usec until) {
    if (client->away_until) {
        TAILQ_REMOVE(&core->away, client, away_link);
        core->counts.away--;
    }
    client->away_until = until;
    if (until) {
        TAILQ_INSERT_TAIL(&core->away, client, away_link);
        core->counts.away++;
    }
}

static void requests_end(struct core *core, struct client *client, usec now) {
    while (!LIST_EMPTY(&client->requests))
        request_end(core, LIST_FIRST(&client->requests), NULL, now);
}

void client_discard(struct core *core, struct client *client, usec now) {
    requests_end(core, client, now);
    while (!LIST_EMPTY(&client->claims))
        claim_free(core, LIST_FIRST(&client->claims), now);
}

/* Releases a share of a leaving client's claims, and frees the client with the last. */
static void client_clear(struct core *core, struct client *client, usec now) {
    struct claim *claim = LIST_FIRST(&client->claims);
    for (int step = 0; claim && step < CLAIMS_PER_STEP; step++) {
        struct claim *next = LIST_NEXT(claim, link);
        claim_free(core, claim, now);
        claim = next;
    }
    if (claim)
        return;
    assert(!client->request_count && !client->away_until);
    journal_end(core, client);
    usage_put(client->usage);
    LIST_REMOVE(client, link);
    free(client->job);
    free(client->under);
    free(client);
}

static void client_leave(struct core *core, struct client *client, usec now) {
    client->conn = NULL;
    client_set_away(core, client, 0);
    if (client->secret) {
        table_remove(&core->secrets, &client->node);
        core->counts.sessions--;
    }
    free(client->secret);
    client->secret = NULL;
    requests_end(core, client, now);
    LIST_REMOVE(client, link);
    LIST_INSERT_HEAD(&core->leavers, client, link);
    client_clear(core, client, now);
}

void core_disconnect(struct core *core, struct client *client, usec now) {
    buckets_expire(core, now);
    client_leave(core, client, now);
    core_process_changes(core, now);
}

static bool is_gone(const struct core *core, const struct client *client, usec now) {
    if (LIST_EMPTY(&client->claims))
        return true;
    enum liveness liveness =
        client->slot ? core->sink.probe(core->sink.context, client->slot) : LIVENESS_UNKNOWN;
    return liveness == LIVENESS_DEAD || (liveness == LIVENESS_UNKNOWN && client->away_until <= now);
}

void clients_clean_up(struct core *core, usec now) {
    if (!LIST_EMPTY(&core->leavers))
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that LIST_REMOVE updates the head */
        client_clear(core, LIST_FIRST(&core->leavers), now);
    if (now < core->probe_at)
        return;
    core->probe_at = now + (core->counts.away > PROBES_PER_STEP ? PROBE_GAP : PROBE_PERIOD);
    for (size_t left = MIN(core->counts.away, PROBES_PER_STEP); left; left--) {
        struct client *client = TAILQ_FIRST(&core->away);
        if (is_gone(core, client, now))
            client_leave(core, client, now);
        else
            client_set_away(core, client, client->away_until);
    }
}

usec clients_clean_up_at(const struct core *core) {
    return !LIST_EMPTY(&core->leavers) ? 0 : core->counts.away ? core->probe_at : NEVER;
}

bool core_client_idle(const struct client *client) {
    return LIST_EMPTY(&client->claims) && LIST_EMPTY(&client->requests);
}

enum session_start core_start_session(struct core *core, struct client **client, const char *secret,
                                      uint32_t slot, usec now) {
    struct client *fresh = *client, *earlier = client_find(core, fresh->peer.uid, secret);
    if (fresh->secret || !core_client_idle(fresh) || (earlier && earlier->conn))
        return SESSION_REFUSED;
    if (!earlier) {
        client_set_session(core, fresh, secret, slot);
        journal_client(core, fresh);
        return SESSION_NEW;
    }
    client_set_away(core, earlier, 0);
    earlier->conn = fresh->conn;
    earlier->peer = fresh->peer;
    earlier->slot = slot;
    earlier->resuming = true;
    if (core->counts.away > PROBES_PER_STEP)
        core->probe_at = now + PROBE_PERIOD; /* probing many is slow, and most are about to come back */
    journal_client(core, earlier);
    *client = earlier;
    core_disconnect(core, fresh, now);
    return SESSION_RESUMED;
}

void core_end_resume(struct core *core, struct client *client, usec now) {
    buckets_expire(core, now);
    client->resuming = false;
    for (struct claim *claim = LIST_FIRST(&client->claims), *next; claim; claim = next) {
        next = LIST_NEXT(claim, link);
        if (claim->unconfirmed)
            claim_drop(core, claim, now);
    }
    core_process_changes(core, now);
}
