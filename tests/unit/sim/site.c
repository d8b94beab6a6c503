/* A pretend host's clocks, and the starts and ends of its daemon. */
#include "tests/unit/sim/site.h"

#include "daemon/core/lock.h"
#include "daemon/core/snapshot.h"
#include "daemon/lease/snapshot.h"
#include "tests/unit/sim/actor.h"

#include <check.h>

#define WALL_ORIGIN (INT64_C(1800000000) * SEC)

/* Such small tables are checked whole at every step. */
enum { AUDITED_LOCKS_MAX = 16 };

struct state_dir {
    struct session_memory session;
    char member[MEMBER_LENGTH + 1];
    struct tape ledger;
};

usec site_clock(const struct site *site, usec at) {
    return (site - world.sites + 1) * 1000 * SEC + (usec)((double)at * site->rate);
}

usec site_now(const struct site *site) {
    return site_clock(site, world.now);
}

int64_t site_wall(const struct site *site) {
    return WALL_ORIGIN + world.now + site->wall_offset;
}

usec site_after(const struct site *site, usec span) {
    return world.now + (usec)((double)span / site->rate);
}

static void core_start(struct site *site) {
    static char redisson_name[] = "b", *const redisson_names[] = {redisson_name, NULL};
    struct core_config config = {
        .timing = timing_for(site->lease),
        .member = site->keys.member,
        .limits = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX},
        .redisson_names = world.setup.redisson ? redisson_names : NULL,
        .key_prefix = site->keys.prefix,
        .seed = (uint64_t)roll(INT32_MAX),
    };
    if (world.setup.slow_beats)
        config.timing.heartbeat = config.timing.retry = site->lease / 5;
    site->core = core_new(&config, world.setup.sink);
    site->codec = (struct codec){.keys = &site->keys, .core = site->core};
    site->link_free_at = 0;
}

static void core_link(struct site *site) {
    core_set_link(site->core, 0, (struct link_news){NULL, world.setup.behind_dns}, site_now(site));
    core_set_listening(site->core, true, site_now(site));
}

static void core_stop(struct site *site) {
    world_hang_up(site);
    core_free(site->core);
    site->core = NULL;
    codec_destroy(&site->codec);
}

void site_start(struct site *site) {
    char id[HOST_ID_SIZE];
    snprintf(id, sizeof id, "%024d%c%011x", 0, 'a' + (int)(site - world.sites), ++world.daemons_started);
    static const char *const names[SITES] = {"site-a", "site-b", "site-c", "site-d"};
    keys_init(&site->keys, "lockd", id, names[site - world.sites]);
    site->frozen_until = 0;
    site->stopping = false;
    core_start(site);
    world_trace(site, "starts");
    const struct state_dir *saved = site->state_dir;
    if (saved) {
        memcpy(site->keys.predecessor, saved->member, sizeof saved->member);
        core_recall_session(site->core, 0, saved->session);
    }
    if (saved && saved->ledger.written)
        ledger_fields(&(struct tape){.source = saved->ledger.written, .size = saved->ledger.position},
                      core_ledger(site->core));
    core_link(site);
}

void site_save(struct site *site) {
    const struct session *session = core_session(site->core, 0);
    if (!site->state_dir)
        site->state_dir = memory_new(sizeof *site->state_dir);
    struct state_dir *saved = site->state_dir;
    if (site->stopping || session_must_save(session, &saved->session, core_counts(site->core).names > 0)) {
        saved->session = session->known;
        memcpy(saved->member, site->keys.member, sizeof saved->member);
    }
}

void site_kill(struct site *site) {
    world_trace(site, "ends");
    if (site->state_dir) {
        free(site->state_dir->ledger.written);
        site->state_dir->ledger = (struct tape){0};
        ledger_fields(&site->state_dir->ledger, core_ledger(site->core));
    }
    core_stop(site);
    keys_destroy(&site->keys);
    if (world.setup.stopped)
        world.setup.stopped(site);
}

void site_crash(struct site *site) {
    site_kill(site);
    site_start(site);
}

void site_shut_down(struct site *site) {
    world_trace(site, "shuts down");
    site->stopping = true;
    core_shutdown(site->core, site_now(site));
}

void site_forget(struct site *site) {
    if (site->state_dir)
        free(site->state_dir->ledger.written);
    free(site->state_dir);
    site->state_dir = NULL;
}

void site_upgrade(struct site *site) {
    world_trace(site, "upgrades");
    struct tape saved = {0};
    core_tidy(site->core, site_now(site));
    core_save(site->core, &saved, site_now(site));

    struct actor *actors[64];
    size_t count = 0;
    struct client *client;
    LIST_FOREACH (client, &site->core->clients, link)
        actors[count++] = client->conn;
    core_stop(site);
    core_start(site);
    while (count--)
        actors[count]->client = core_connect(site->core, &(struct peer){0}, actors[count]);

    struct tape tape = {.source = saved.written, .size = saved.position};
    core_load(site->core, &tape, CORE_FORMAT, site_now(site));
    if (saved.failed || tape.failed || tape.position != tape.size)
        ck_abort_msg("a core's state is refused near byte %zu", tape.position);
    core_link(site);
    free(saved.written);
}

struct audit {
    const struct session *session;
    size_t unrecorded;
    const char *fault;
};

static void lock_audit(void *context, struct table_node *node) {
    struct audit *audit = context;
    const struct lock *lock = CONTAINER_OF(node, struct lock, node);
    const struct lease *lease = &lock->lease;
    audit->unrecorded += lease->unrecorded;
    if (lease_fault(lease))
        audit->fault = lease_fault(lease);
    else if (lock_used(lock) > lease->places)
        audit->fault = "more places are used than leased";
    else if (lease->places && !audit->session->valid_until && audit->session->state != SESSION_LEFT)
        audit->fault = "a lease has outlived its session";
    else if (lease->sync == SYNC_STALE && lock->urgency == URGENCY_NONE && !lease->backing_off)
        audit->fault = "a lease that Redis has wrong is not queued";
    else if (lock->touched)
        audit->fault = "a lock was left unsettled";
}

void site_audit(const struct site *site) {
    const struct core *core = site->core;
    if (core->locks.count > AUDITED_LOCKS_MAX)
        return;
    struct audit audit = {.session = &core->buckets[0].session};
    if (core->locks.count)
        table_each(&core->locks, lock_audit, &audit);
    if (audit.unrecorded != core->buckets[0].unrecorded)
        audit.fault = "the leases to write back are miscounted";
    if (audit.fault)
        ck_abort_msg("seed %llu: %s", (unsigned long long)world.setup.seed, audit.fault);
}
