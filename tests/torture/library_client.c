/* A client of the torture run that uses liblockd, and so has a session. It fails on any result that the
 * library's contract does not allow. */
#include "client/lib/lockd.h"
#include "tests/torture/client.h"
#include "tests/torture/record.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ALLOW(status) (1U << LOCKD_##status)

struct client {
    struct world *world;
    int index;
    struct lockd *lockd;
    char names[PLAN_NAMES_MAX][16];
    struct hold *holds[PLAN_NAMES_MAX];
    int hold_count;
    usec awake; /* when it last looked for events */
};

static void open_anew(struct client *client) {
    lockd_close(client->lockd);
    while (lockd_open(client->world->hosts[client->index % HOSTS]->socket, &client->lockd) != LOCKD_OK)
        rig_sleep(10 * MSEC);
}

static bool succeeds(const struct client *client, const char *call, enum lockd_status status,
                     unsigned allowed) {
    if (status != LOCKD_OK && !(allowed & 1U << status))
        rig_fail("client %d got %s from %s: %s", client->index, lockd_status_name(status), call,
                 lockd_error());
    return status == LOCKD_OK;
}

static void note_told(struct hold *hold) {
    hold->told = MIN(hold->told, rig_now());
}

/* The library never leaves a client waiting, so its silences are the times when it did not run. */
static void note_awake(struct client *client) {
    usec now = rig_now();
    for (int i = 0; i < client->hold_count; i++)
        client->holds[i]->silence = MAX(client->holds[i]->silence, now - client->awake);
    client->awake = now;
}

/* Takes in losses until an answer comes. False once the moment has passed. */
static bool listen_until(struct client *client, usec moment, struct lockd_event *event) {
    do {
        enum lockd_status status =
            lockd_next(client->lockd, MAX(0, MIN(CHECK_EVERY, moment - rig_now() + MSEC - 1)) / MSEC, event);
        note_awake(client);
        if (!succeeds(client, "lockd_next", status, ALLOW(TIMEOUT)))
            continue;
        if (event->id)
            return true;
        for (int i = 0; i < client->hold_count; i++)
            if (!strcmp(event->name, client->names[i]))
                note_told(client->holds[i]);
    } while (rig_now() < moment);
    return false;
}

/* Makes a call that is answered as a grant, and takes its promise. */
static void confirm(struct client *client, int i, enum lockd_verb verb, int64_t lease_ms) {
    struct hold *hold = client->holds[i];
    struct lockd_event event = {0};
    usec sent = rig_now();
    enum lockd_status status = lockd_submit(client->lockd, verb, client->names[i], 0,
                                            &(struct lockd_options){.lease_ms = lease_ms}, NULL);
    if (status == LOCKD_OK && listen_until(client, sent + PATIENCE, &event))
        status = event.status;
    if (status == LOCKD_LOST)
        note_told(hold);
    if (!succeeds(client, "a check, extension or downgrade", status,
                  ALLOW(LOST) | ALLOW(UNAVAILABLE) | ALLOW(TIMEOUT)))
        return;
    if ((int64_t)event.grant.token != hold->token || event.grant.count != 1)
        rig_fail("client %d held token %lld once, but now has %llu %u times", client->index,
                 (long long)hold->token, (unsigned long long)event.grant.token, event.grant.count);
    hold->deadline = MAX(hold->deadline, sent + (event.grant.waited_ms + event.grant.valid_ms) * MSEC);
}

static void work(struct client *client, const struct plan *plan) {
    struct hold *first = client->holds[0];
    usec end = rig_now() + plan->hold;
    if (plan->lease && plan->hold > plan->lease && plan->stubborn)
        confirm(client, 0, LOCKD_EXTEND, 1000);
    if (plan->downgrades) {
        first->downgraded = rig_now();
        confirm(client, 0, LOCKD_DOWNGRADE, 0);
    }
    for (usec now; (now = rig_now()) < end;) {
        struct lockd_event event;
        if (first->told != NEVER && (!plan->stubborn || now > first->deadline))
            break;
        if (listen_until(client, MIN(now + CHECK_EVERY, end), &event))
            rig_fail("client %d got an answer to no request", client->index);
        for (int i = 0; i < client->hold_count && plan->hold > CHECK_EVERY; i++)
            confirm(client, i, LOCKD_CHECK, 0);
    }
}

static void release(struct client *client, const struct plan *plan) {
    note_awake(client);
    for (int i = 0; i < client->hold_count; i++)
        client->holds[i]->released = rig_now();
    for (int i = 0; i < client->hold_count && !plan->closes; i++) {
        enum lockd_status status = lockd_unlock(client->lockd, client->names[i], NULL);
        if (!succeeds(client, "lockd_unlock", status, ALLOW(LOST)))
            note_told(client->holds[i]);
    }
    client->hold_count = 0;
}

static void follow_plan(struct client *client, const struct plan *plan) {
    const char *also[PLAN_NAMES_MAX] = {0};
    for (int i = 0; i < plan->name_count; i++) {
        snprintf(client->names[i], sizeof client->names[i], "n%d", plan->names[i]);
        if (i)
            also[i - 1] = client->names[i];
    }
    struct lockd_options options = {.lease_ms = plan->lease / MSEC,
                                    .keep_ms = plan->keep / MSEC,
                                    .shared = plan->mode == MODE_SHARED,
                                    .limit = (uint32_t)plan->limit,
                                    .also = also};
    struct lockd_grant grant;
    usec asked = rig_now();
    if (plan->abandons_wait) {
        lockd_submit(client->lockd, LOCKD_LOCK, client->names[0], plan->wait / MSEC, &options, NULL);
        rig_sleep(plan->wait / 100);
    } else if (succeeds(client, "lockd_lock",
                        lockd_lock(client->lockd, client->names[0], plan->wait / MSEC, &options, &grant),
                        ALLOW(BUSY) | ALLOW(UNAVAILABLE) | ALLOW(TIMEOUT))) {
        struct receipt receipt = {.asked = asked,
                                  .granted = client->awake = rig_now(),
                                  .deadline = asked + (grant.waited_ms + grant.valid_ms) * MSEC,
                                  .resumable = true};
        for (int i = 0; i < plan->name_count; i++)
            receipt.tokens[i] = (int64_t)grant.tokens[i];
        record_grant(client->world, client->index, plan, &receipt, client->holds);
        client->hold_count = plan->name_count;
        work(client, plan);
        release(client, plan);
    }
    if (plan->abandons_wait || plan->closes)
        open_anew(client);
}

void library_client_run(struct world *world, int index, struct dice dice) {
    struct client client = {.world = world, .index = index};
    closefrom(STDERR_FILENO + 1);
    open_anew(&client);
    for (;;) {
        struct plan plan = plan_draw(&dice, index < PATIENT_CLIENTS);
        for (int i = 0; i <= plan.repeats; i++)
            follow_plan(&client, &plan);
        rig_sleep(dice_below(&dice, THINK_MAX));
    }
}
