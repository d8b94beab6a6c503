/* Faults of one host: its clients, its daemon, and its links to Redis. */
#include "tests/torture/fault.h"
#include "tests/torture/plan.h"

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

static void freeze_daemon(struct incident *incident) {
    host_signal(host_of(incident), SIGSTOP);
}

static void thaw_daemon(struct incident *incident) {
    host_signal(host_of(incident), SIGCONT);
}

/* It is rightly refused if Redis fails while the new binary is on trial. */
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

const struct fault host_faults[] = {
    {"kill a client", ON_ALL, 0, kill_client, NULL},
    {"freeze a client", ON_ALL, 3 * LEASE / 2, freeze_client, thaw_client},
    {"kill a daemon", ON_ALL, LEASE / 2, kill_daemon, boot_daemon},
    {"stop a daemon", ON_ALL, 0, stop_daemon, boot_daemon},
    {"freeze a daemon", ON_ALL, 2 * LEASE, freeze_daemon, thaw_daemon},
    {"upgrade a daemon", ON_ALL, 0, upgrade_daemon, NULL},
    {"break a lock", ON_ALL, 0, break_lock, NULL},
    {"partition a host", ON_ALL, 2 * LEASE, partition, heal_links},
    {"delay, then partition a host", ON_ALL, 2 * LEASE, fade_out, heal_links},
    {"hold a host's requests", ON_ALL, 2 * LEASE, hold_requests, heal_links},
    {"hold a host's replies", ON_ALL, 2 * LEASE, hold_replies, heal_links},
    {"lose a host's requests", ON_ALL, LEASE / 5, hold_requests, cut_links},
    {"lose a host's replies", ON_ALL, LEASE / 5, hold_replies, cut_links},
    {"forget a host's links", ON_ALL, 0, forget_links, heal_links},
    {"delay all links", ON_ALL, LEASE, delay_links, heal_links},
    {0},
};
