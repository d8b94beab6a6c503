/* Faults of one host: its clients, its daemon, and its links to Redis. */
#include "tests/torture/fault.h"
#include "tests/torture/plan.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>

static struct host *host_of(const struct incident *incident) {
    return incident->world->hosts[incident->host];
}

/* Mostly one of the first few, which hold their locks long. */
static void pick_client(struct incident *incident) {
    incident->number = incident->host + HOSTS * dice_below(&incident->dice, 4);
}

static void kill_client(struct incident *incident) {
    pick_client(incident);
    world_kill_client(incident->world, incident->number);
    world_start_client(incident->world, incident->number);
}

static void freeze_client(struct incident *incident) {
    pick_client(incident);
    child_signal(incident->world->clients[incident->number], SIGSTOP);
}

static void thaw_client(struct incident *incident) {
    child_signal(incident->world->clients[incident->number], SIGCONT);
}

static void kill_daemon(struct incident *incident) {
    host_signal(host_of(incident), SIGKILL);
}

static void stop_daemon(struct incident *incident) {
    host_stop(host_of(incident));
}

static void boot_daemon(struct incident *incident) {
    host_boot(host_of(incident));
}

static int remove_content(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind;
    return walk->level ? remove(path) : 0;
}

static void boot_without_state(struct host *host) {
    if (nftw(host->state_dir, remove_content, 4, FTW_DEPTH | FTW_PHYS))
        rig_fail("cannot empty %s", host->state_dir);
    host_boot(host);
}

static void boot_new_daemon(struct incident *incident) {
    boot_without_state(host_of(incident));
}

static void kill_all_daemons(struct incident *incident) {
    for (int i = 0; i < HOSTS; i++)
        host_signal(incident->world->hosts[i], SIGKILL);
}

static void boot_all_daemons(struct incident *incident) {
    for (int i = 0; i < HOSTS; i++)
        host_boot(incident->world->hosts[(incident->host + i) % HOSTS]);
}

static void boot_all_new_daemons(struct incident *incident) {
    for (int i = 0; i < HOSTS; i++)
        boot_without_state(incident->world->hosts[(incident->host + i) % HOSTS]);
}

/* It has no clients, but a roll call has to reckon with it. */
static void start_visitor(struct incident *incident) {
    struct world *world = incident->world;
    if (!world->visitor)
        world->visitor = world_prepare_host(world, HOSTS);
    boot_without_state(world->visitor);
}

static void end_visitor(struct incident *incident) {
    if (dice_one_in(&incident->dice, 2))
        host_stop(incident->world->visitor);
    else
        host_signal(incident->world->visitor, SIGKILL);
}

/* The daemon knows that this is no first use, so the command must change nothing. */
static void claim_first_use(struct incident *incident) {
    ctl_run(host_of(incident), "init");
}

static void freeze_daemon(struct incident *incident) {
    host_signal(host_of(incident), SIGSTOP);
}

static void thaw_daemon(struct incident *incident) {
    host_signal(host_of(incident), SIGCONT);
}

/* It is rightly refused if Redis fails during the preflight. */
static void upgrade_daemon(struct incident *incident) {
    struct outcome outcome = ctl_run(host_of(incident), "upgrade");
    if (outcome.status && !strstr(outcome.err, "could not use Redis"))
        rig_fail("lockctl upgrade ended with status %d: %s", outcome.status, outcome.err);
}

/* It may find the lock free, or Redis away. */
static void break_lock(struct incident *incident) {
    ctl_run(host_of(incident), "break", text("n%d", plan_patient_name(&incident->dice)));
}

static void each_relay(const struct incident *incident, void (*action)(struct relay *)) {
    for (int i = 0; i < incident->world->redis->node_count; i++)
        action(incident->world->redis->nodes[i]->relay);
}

/* Sets up every relay. Holds and cuts touch only this host's links, while a delay touches all. */
static void disturb_links(const struct incident *incident, int held, usec delay) {
    for (int i = 0; i < incident->world->redis->node_count; i++) {
        struct relay *relay = incident->world->redis->nodes[i]->relay;
        relay_single_out(relay, world_host_mark(incident->host));
        relay_hold(relay, held);
        relay_delay(relay, delay);
    }
}

static void partition(struct incident *incident) {
    disturb_links(incident, RELAY_BOTH, 0);
}

static void hold_requests(struct incident *incident) {
    disturb_links(incident, RELAY_REQUESTS, 0);
}

static void hold_replies(struct incident *incident) {
    disturb_links(incident, RELAY_REPLIES, 0);
}

static void forget_links(struct incident *incident) {
    disturb_links(incident, 0, 0);
    each_relay(incident, relay_forget_links);
}

static void delay_links(struct incident *incident) {
    disturb_links(incident, 0, dice_below(&incident->dice, 120 * MSEC));
}

/* The host's last news of its leases is old when it arrives, and must last until they run out. */
static void fade_out(struct incident *incident) {
    delay_links(incident);
    rig_sleep(LEASE / 2);
    partition(incident);
    rig_sleep(LEASE);
}

static void heal_links(struct incident *incident) {
    disturb_links(incident, 0, 0);
    each_relay(incident, relay_heal);
}

/* Loses what was held. */
static void cut_links(struct incident *incident) {
    each_relay(incident, relay_cut);
    heal_links(incident);
}

/* It may hold locks by then, though the others have hardly heard of it. */
static void join_and_partition(struct incident *incident) {
    stop_daemon(incident);
    boot_new_daemon(incident);
    rig_sleep(dice_below(&incident->dice, LEASE / 10));
    partition(incident);
}

/* If Redis has lost its data meanwhile, nothing within reach knows of the host that is cut off. */
static void replace_others_and_heal(struct incident *incident) {
    for (int i = 1; i < HOSTS; i++)
        host_signal(incident->world->hosts[(incident->host + i) % HOSTS], SIGKILL);
    for (int i = 1; i < HOSTS; i++)
        boot_without_state(incident->world->hosts[(incident->host + i) % HOSTS]);
    rig_sleep(LEASE);
    heal_links(incident);
}

/* Busy clients soon have requests stuck at the point where `stall` stops them. */
static void kill_after(struct incident *incident, void (*stall)(struct incident *)) {
    stall(incident);
    rig_sleep(dice_below(&incident->dice, 30 * MSEC));
    kill_daemon(incident);
}

static void kill_before_reading(struct incident *incident) {
    kill_after(incident, freeze_daemon);
}

static void kill_before_redis_hears(struct incident *incident) {
    kill_after(incident, hold_requests);
}

static void kill_before_hearing_redis(struct incident *incident) {
    kill_after(incident, hold_replies);
}

/* What the dead daemon had sent is lost, or else reaches Redis late. */
static void heal_and_boot(struct incident *incident) {
    if (dice_one_in(&incident->dice, 2))
        cut_links(incident);
    else
        heal_links(incident);
    boot_daemon(incident);
}

static void boot_daemon_twice(struct incident *incident) {
    boot_daemon(incident);
    rig_sleep(dice_below(&incident->dice, dice_one_in(&incident->dice, 2) ? 10 * MSEC : 100 * MSEC));
    kill_daemon(incident);
    boot_daemon(incident);
}

#define COSTLESS .costless = true
#define RESTARTS .absence = ABSENCE_RESTART
#define SILENCES .absence = ABSENCE_SILENCE
#define FORGETS .absence = ABSENCE_AMNESIA
#define ALL .all_absent = true

const struct fault host_faults[] = {
    {FAULT("kill a client", ON_ALL, 0, kill_client, NULL)},
    {FAULT("freeze a client", ON_ALL, 3 * LEASE / 2, freeze_client, thaw_client)},
    {FAULT("kill a daemon", ON_ALL, LEASE / 2, kill_daemon, boot_daemon), RESTARTS, COSTLESS},
    {FAULT("kill a daemon before it reads", ON_ALL, LEASE / 4, kill_before_reading, boot_daemon), RESTARTS,
     COSTLESS},
    {FAULT("kill a daemon before Redis hears it", ON_ALL, LEASE / 4, kill_before_redis_hears, heal_and_boot),
     RESTARTS, COSTLESS},
    {FAULT("kill a daemon before it hears Redis", ON_ALL, LEASE / 4, kill_before_hearing_redis,
           heal_and_boot),
     RESTARTS, COSTLESS},
    {FAULT("kill a daemon again as it resumes", ON_ALL, LEASE / 10, kill_daemon, boot_daemon_twice), RESTARTS,
     COSTLESS},
    {FAULT("kill a daemon for long", ON_ALL, 3 * LEASE, kill_daemon, boot_daemon), RESTARTS},
    {FAULT("kill all daemons", ON_ALL, LEASE / 2, kill_all_daemons, boot_all_daemons), RESTARTS, ALL,
     COSTLESS},
    {FAULT("stop a daemon", ON_ALL, 0, stop_daemon, boot_daemon), SILENCES, COSTLESS},
    {FAULT("freeze a daemon", ON_ALL, 2 * LEASE, freeze_daemon, thaw_daemon), SILENCES},
    {FAULT("upgrade a daemon", ON_ALL, 0, upgrade_daemon, NULL)},
    {FAULT("lose a daemon's state_dir", ON_ALL, LEASE / 2, kill_daemon, boot_new_daemon), FORGETS},
    {FAULT("lose every state_dir", ON_ALL, LEASE / 2, kill_all_daemons, boot_all_new_daemons), FORGETS, ALL},
    {FAULT("a daemon leaves, another joins", ON_ALL, 2 * LEASE, stop_daemon, boot_new_daemon), FORGETS},
    {FAULT("a daemon joins, then leaves", ON_ALL, LEASE, start_visitor, end_visitor)},
    {FAULT("a daemon joins, then is cut off", ON_ALL, 2 * LEASE, join_and_partition, heal_links), FORGETS},
    {FAULT("run init out of turn", ON_ALL, 0, NULL, claim_first_use)},
    {FAULT("break a lock", ON_ALL, 0, break_lock, NULL)},
    {FAULT("partition a host", ON_ALL, 2 * LEASE, partition, heal_links), SILENCES},
    {FAULT("partition a host, replace the rest", ON_ALL, 0, partition, replace_others_and_heal), FORGETS,
     ALL},
    {FAULT("delay, then partition a host", ON_ALL, 2 * LEASE, fade_out, heal_links), SILENCES, ALL},
    {FAULT("hold a host's requests", ON_ALL, 2 * LEASE, hold_requests, heal_links), SILENCES},
    {FAULT("hold a host's replies", ON_ALL, 2 * LEASE, hold_replies, heal_links), SILENCES},
    {FAULT("lose a host's requests", ON_ALL, LEASE / 5, hold_requests, cut_links), SILENCES},
    {FAULT("lose a host's replies", ON_ALL, LEASE / 5, hold_replies, cut_links), SILENCES},
    {FAULT("forget a host's links", ON_ALL, 0, forget_links, heal_links), SILENCES},
    {FAULT("delay all links", ON_ALL, LEASE, delay_links, heal_links), SILENCES, ALL},
    {0},
};
