/* A client of the torture run that has no session. It fails on any reply that the protocol does not allow. */
#include "tests/torture/client.h"

#include "tests/torture/record.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { REQUEST_SIZE = 256 };

struct client {
    struct world *world;
    int index;
    struct talk talk;
    struct hold *holds[PLAN_NAMES_MAX];
    int hold_count;
    usec heard;
};

static void connect_anew(struct client *client) {
    talk_close(&client->talk);
    const char *path = client->world->hosts[client->index % HOSTS]->socket;
    while ((client->talk.fd = unix_connect(path)) < 0)
        rig_sleep(10 * MSEC);
    client->talk.start = client->talk.end = 0;
    client->talk.ended = false;
}

/* Notes the time of a notice about this name, or about all if it is negative. */
static void note_told(struct client *client, long name) {
    for (int i = 0; i < client->hold_count; i++)
        if ((name < 0 || client->holds[i]->name == name) && client->holds[i]->told == NEVER)
            client->holds[i]->told = client->heard;
}

/* Takes in notices until a reply comes. NULL once the moment has passed or the daemon is gone. */
static const char *listen_until(struct client *client, usec moment) {
    for (;;) {
        const char *line = talk_read(&client->talk, moment == NEVER ? NEVER : moment - rig_now());
        if (!line && !client->talk.ended)
            return NULL;
        usec now = rig_now();
        for (int i = 0; i < client->hold_count; i++)
            if (now - client->heard > client->holds[i]->silence)
                client->holds[i]->silence = now - client->heard;
        client->heard = now;
        if (!line)
            note_told(client, -1);
        if (!line || line[0] != '*')
            return line;
        if (!strncmp(line, "* LOST n", 8))
            note_told(client, strtol(line + 8, NULL, 10));
    }
}

/* A failure shows as the end of the connection, at the next read. */
static void say(struct client *client, const char *request) {
    send(client->talk.fd, request, strlen(request), MSG_NOSIGNAL);
}

/* Returns the reply if it is OK. `refusals` are the patterns of the other replies that may come. */
static const char *ask(struct client *client, const char *request, const char *const *refusals) {
    say(client, request);
    const char *reply = listen_until(client, NEVER);
    if (!reply || !strncmp(reply, "OK", 2))
        return reply;
    for (; *refusals; refusals++)
        if (line_matches(reply, *refusals))
            return NULL;
    rig_fail("client %d got \"%s\" for %s", client->index, reply, request);
}

static void write_lock_request(char request[REQUEST_SIZE], const struct plan *plan) {
    char *end = request + sprintf(request, "LOCK n%d wait=%dms", plan->names[0], (int)(plan->wait / MSEC));
    for (int i = 1; i < plan->name_count; i++)
        end += sprintf(end, " and=n%d", plan->names[i]);
    if (plan->mode == MODE_SHARED)
        end = stpcpy(end, " mode=shared");
    if (plan->limit)
        end += sprintf(end, " limit=%d", plan->limit);
    if (plan->lease)
        end += sprintf(end, " lease=%dms", (int)(plan->lease / MSEC));
    if (plan->keep)
        end += sprintf(end, " keep=%dms", (int)(plan->keep / MSEC));
    stpcpy(end, "\n");
}

static usec safe_deadline(const char *reply, usec sent) {
    return sent + (line_integer(reply, "waited_ms") + line_integer(reply, "valid_ms")) * MSEC;
}

static void take_grant(struct client *client, const struct plan *plan, const char *reply, usec asked) {
    struct receipt receipt = {
        .asked = asked, .granted = client->heard, .deadline = safe_deadline(reply, asked)};
    char *tokens = strstr(reply, "token=") + strlen("token");
    for (int i = 0; i < plan->name_count; i++)
        receipt.tokens[i] = strtoll(tokens + 1, &tokens, 10);
    record_grant(client->world, client->index, plan, &receipt, client->holds);
    client->hold_count = plan->name_count;
}

/* Sends a request that is answered as a grant, and takes its promise. */
static void confirm(struct client *client, struct hold *hold, const char *verb, const char *options) {
    char request[REQUEST_SIZE];
    snprintf(request, sizeof request, "%s n%d%s\n", verb, hold->name, options);
    usec sent = rig_now();
    const char *reply = ask(client, request, WORDS("ERR lost", "ERR unavailable"));
    if (!reply)
        return;
    if (line_integer(reply, "token") != hold->token)
        rig_fail("client %d held token %lld, but got \"%s\" for %s", client->index, (long long)hold->token,
                 reply, request);
    if (safe_deadline(reply, sent) > hold->deadline)
        hold->deadline = safe_deadline(reply, sent);
}

static void work(struct client *client, const struct plan *plan) {
    struct hold *first = client->holds[0];
    usec end = rig_now() + plan->hold;
    if (plan->lease && plan->hold > plan->lease && plan->stubborn)
        confirm(client, first, "EXTEND", " lease=1s");
    if (plan->downgrades) {
        first->downgraded = rig_now();
        confirm(client, first, "DOWNGRADE", "");
    }
    for (usec now; (now = rig_now()) < end && !client->talk.ended;) {
        if (first->told != NEVER && (!plan->stubborn || now > first->deadline))
            break;
        if (listen_until(client, now + CHECK_EVERY < end ? now + CHECK_EVERY : end))
            rig_fail("client %d got a reply to no request", client->index);
        for (int i = 0; i < client->hold_count && plan->hold > CHECK_EVERY; i++)
            confirm(client, client->holds[i], "CHECK", "");
        /* A missed renewal is the time to stay and see how the hold ends. */
        if (plan->stubborn && !plan->lease && first->deadline < now + LEASE * 6 / 10 && end < first->deadline)
            end = first->deadline + 2 * CHECK_EVERY;
    }
}

/* With its daemon gone a client cannot release, so its holds count up to their deadlines. */
static void release(struct client *client, const struct plan *plan) {
    for (int i = 0; i < client->hold_count && !client->talk.ended; i++) {
        struct hold *hold = client->holds[i];
        hold->released = rig_now();
        if (hold->released - client->heard > hold->silence)
            hold->silence = hold->released - client->heard;
        char request[REQUEST_SIZE];
        snprintf(request, sizeof request, "UNLOCK n%d\n", hold->name);
        if (!plan->closes)
            ask(client, request, WORDS("ERR lost"));
    }
    client->hold_count = 0;
}

static void follow_plan(struct client *client, const struct plan *plan) {
    char request[REQUEST_SIZE];
    write_lock_request(request, plan);
    if (plan->abandons_wait) {
        say(client, request);
        rig_sleep(plan->wait / 100);
    } else {
        usec asked = rig_now();
        const char *reply = ask(client, request, WORDS("BUSY", "ERR unavailable"));
        if (reply) {
            take_grant(client, plan, reply, asked);
            work(client, plan);
            release(client, plan);
        }
    }
    if (plan->abandons_wait || plan->closes || client->talk.ended)
        connect_anew(client);
}

void client_run(struct world *world, int index, struct dice dice) {
    static struct client client = {.talk.fd = -1};
    client.world = world;
    client.index = index;
    closefrom(STDERR_FILENO + 1);
    connect_anew(&client);
    for (;;) {
        struct plan plan = plan_draw(&dice, index < PATIENT_CLIENTS);
        for (int i = 0; i <= plan.repeats; i++)
            follow_plan(&client, &plan);
        rig_sleep(dice_below(&dice, THINK_MAX));
    }
}
