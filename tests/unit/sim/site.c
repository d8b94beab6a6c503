/* A pretend host's clocks, and the starts and ends of its daemon. */
#include "tests/unit/sim/site.h"

#include "daemon/core/lock.h"
#include "tests/unit/sim/actor.h"

#include <check.h>

#define WALL_ORIGIN (INT64_C(1800000000) * SEC)

/* Such small tables are checked whole at every step. */
enum { AUDITED_LOCKS_MAX = 16 };

struct record_list {
    struct record_bytes *records;
    size_t count;
};

struct state_dir {
    struct session_known session;
    char member[MEMBER_LENGTH + 1];
    struct ledger ledger;
    char host_id[HOST_ID_SIZE];
    struct record_list journal;
    size_t certain; /* so many of its records were written before the world last heard from the daemon */
    int64_t last_batch;
    size_t marked_count;
    int64_t marked_batch;
};

static void record_add(void *context, const char *bytes, size_t size) {
    struct record_list *list = context;
    if (!(list->count & (list->count - 1)))
        list->records = must(reallocarray(list->records, 2 * list->count + 1, sizeof *list->records));
    list->records[list->count++] = (struct record_bytes){memory_copy(bytes, size), size};
}

static void records_cut(struct record_list *list, size_t count) {
    while (list->count > count)
        free((void *)list->records[--list->count].bytes);
    if (count)
        return;
    free(list->records);
    list->records = NULL;
}

static void journal_write(void *saved, const char *bytes, size_t size) {
    record_add(&((struct state_dir *)saved)->journal, bytes, size);
}

static void journal_note_batch(void *context, int64_t number) {
    struct state_dir *saved = context;
    saved->last_batch = number;
    saved->certain = saved->journal.count;
}

static void journal_start(struct site *site) {
    struct state_dir *saved = site->state_dir;
    struct recorder recorder = {journal_write, journal_note_batch, saved};
    records_cut(&saved->journal, 0);
    if (!world.setup.journal)
        return;
    memcpy(saved->host_id, site->keys.host_id, sizeof saved->host_id);
    for (struct save_cursor cursor = {0}; !core_save_some(site->core, &cursor, &recorder);)
        ;
    journal_note_batch(saved, core_last_batch(site->core));
    core_set_journal(site->core, &recorder);
}

static void ledger_copy(void *ledger, const struct ledger_record *record) {
    ledger_put(ledger, record);
}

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
    if (world.setup.slow_beats) {
        config.timing.heartbeat = config.timing.idle_heartbeat = config.timing.retry = site->lease / 5;
        config.timing.check_gap = site->lease / 4;
    }
    site->core = core_new(&config, world.setup.sink);
    site->codec = (struct codec){.keys = &site->keys, .core = site->core};
    site->link_free_at = 0;
}

static void core_link(struct site *site) {
    struct state_dir *saved = site->state_dir;
    core_restore_session(site->core, 0, saved->session);
    ledger_each(&saved->ledger, ledger_copy, core_ledger(site->core));
    journal_start(site);
    core_set_link(site->core, 0, (struct link_news){NULL, world.setup.behind_dns}, site_now(site));
    core_set_listening(site->core, true, site_now(site));
}

static void core_stop(struct site *site) {
    struct ledger *saved = &site->state_dir->ledger;
    core_set_journal(site->core, NULL);
    ledger_destroy(saved);
    ledger_init(saved, 0);
    ledger_each(core_ledger(site->core), ledger_copy, saved);
    world_hang_up(site);
    core_free(site->core);
    site->core = NULL;
    codec_destroy(&site->codec);
}

void site_start(struct site *site) {
    if (!site->state_dir) {
        site->state_dir = memory_new(sizeof *site->state_dir);
        ledger_init(&site->state_dir->ledger, 0);
    }
    struct state_dir *saved = site->state_dir;
    char id[HOST_ID_SIZE];
    snprintf(id, sizeof id, "%024d%c%011x", 0, 'a' + (int)(site - world.sites), ++world.daemons_started);
    static const char *const names[SITES] = {"site-a", "site-b", "site-c", "site-d"};
    keys_init(&site->keys, "lockd", saved->journal.count ? saved->host_id : id, names[site - world.sites]);
    site->frozen_until = 0;
    site->stopping = site->dying = false;
    core_start(site);
    world_trace(site, "starts");
    struct saved_state state = {saved->journal.records, saved->journal.count, .slots_known = true,
                                .last_batch = MAX(saved->last_batch, 1)};
    if (state.count && !core_load(site->core, &state, site_now(site)))
        ck_abort_msg("seed %llu: a journal is refused", (unsigned long long)world.setup.seed);
    if (strcmp(saved->member, site->keys.member) != 0)
        memcpy(site->keys.predecessor, saved->member, sizeof saved->member);
    core_link(site);
}

void site_save(struct site *site) {
    const struct session *session = core_session(site->core, 0);
    struct state_dir *saved = site->state_dir;
    if (site->stopping || session_must_save(session, &saved->session, core_counts(site->core).names > 0)) {
        saved->session = session->known;
        memcpy(saved->member, site->keys.member, sizeof saved->member);
    }
}

void site_start_dying(struct site *site) {
    world_trace(site, "is dying");
    site->dying = true;
    site->state_dir->certain = site->state_dir->journal.count;
}

void site_kill(struct site *site) {
    world_trace(site, "ends");
    struct state_dir *saved = site->state_dir;
    core_stop(site);
    if (site->dying)
        records_cut(&saved->journal,
                    saved->certain + (size_t)roll((usec)(saved->journal.count - saved->certain) + 1));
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

void site_lose_journal(struct site *site) {
    if (site->state_dir)
        records_cut(&site->state_dir->journal, 0);
}

void site_mark_journal(struct site *site) {
    site->state_dir->marked_count = site->state_dir->journal.count;
    site->state_dir->marked_batch = site->state_dir->last_batch;
}

void site_roll_journal_back(struct site *site) {
    records_cut(&site->state_dir->journal, site->state_dir->marked_count);
    site->state_dir->last_batch = site->state_dir->marked_batch;
}

void site_forget(struct site *site) {
    site_lose_journal(site);
    if (site->state_dir)
        ledger_destroy(&site->state_dir->ledger);
    free(site->state_dir);
    site->state_dir = NULL;
}

void site_upgrade(struct site *site) {
    world_trace(site, "upgrades");
    core_finish_leavers(site->core, site_now(site));
    struct actor *actors[64];
    size_t count = 0;
    struct client *client;
    LIST_FOREACH (client, &site->core->clients, link)
        if (client->conn) {
            actors[count++] = client->conn;
            core_number_client(client, count);
        }
    struct record_list saved = {0};
    core_save_all(site->core, &(struct recorder){record_add, .context = &saved});
    core_stop(site);

    core_start(site);
    for (size_t i = 0; i < count; i++)
        actors[i]->client = core_connect(site->core, &(struct peer){0}, actors[i]);
    struct saved_state state = {saved.records, saved.count, .connected = true, .slots_known = true};
    if (!core_load(site->core, &state, site_now(site)))
        ck_abort_msg("seed %llu: a core's state is refused", (unsigned long long)world.setup.seed);
    records_cut(&saved, 0);
    core_link(site);
}

struct audit {
    const struct session *session;
    size_t write_backs_due;
    const char *fault;
};

static void lock_audit(void *context, struct table_node *node) {
    struct audit *audit = context;
    const struct lock *lock = CONTAINER_OF(node, struct lock, node);
    const struct lease *lease = &lock->lease;
    audit->write_backs_due += lease->needs_write_back;
    if (lease_fault(lease))
        audit->fault = lease_fault(lease);
    else if (lock_used(lock) > lease->places)
        audit->fault = "more places are used than leased";
    else if (lease->places && !audit->session->valid_until)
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
    if (audit.write_backs_due != core->buckets[0].write_backs_due)
        audit.fault = "the leases to write back are miscounted";
    if (audit.fault)
        ck_abort_msg("seed %llu: %s", (unsigned long long)world.setup.seed, audit.fault);
}
