/* A client of a pretend host. */
#include "tests/unit/sim/actor.h"

#include "proto/request.h"

#include <check.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void answered(void *conn, const char *tag, const struct answer *answer) {
    (void)tag;
    struct actor *actor = conn;
    if (!actor->pending)
        ck_abort_msg("a request was answered twice");
    actor->pending = false;
    actor->answer = *answer;
    world_trace(actor->site, "%p < kind %d error %d valid %lld", conn, answer->kind, answer->error,
                (long long)answer->valid);
    for (size_t i = 0; i < answer->token_count; i++)
        actor->tokens[i] = answer->tokens[i];
    if (actor->on_answer)
        actor->on_answer(actor);
}

static void lost(void *conn, const struct claim_view *claim, enum loss reason, usec valid) {
    struct actor *actor = conn;
    world_trace(actor->site, "%p < LOST %s reason %d valid %lld", conn, claim->name, reason,
                (long long)valid);
    actor->losses++;
    actor->reason = reason;
    actor->loss_valid = valid;
    actor->lost_at = world.now;
    if (actor->on_loss)
        actor->on_loss(actor, claim);
}

static void ignore_event(void *context, const struct lock_event *event) {
    (void)context;
    (void)event;
}

const struct core_sink actor_sink = {.answer = answered, .lost = lost, .event = ignore_event};

void actor_connect(struct actor *actor, struct site *site) {
    actor->site = site;
    actor->pending = false;
    actor->client =
        core_connect(site->core, &(struct peer){.pid = 1, .user = "user", .command = "job"}, actor);
}

void actor_close(struct actor *actor) {
    world_trace(actor->site, "%p closes", (void *)actor);
    core_disconnect(actor->site->core, actor->client, site_now(actor->site));
}

void actor_send(struct actor *actor, const char *format, ...) {
    static void (*const calls[VERBS])(struct core *, struct client *, const struct ask *, usec) = {
        [VERB_LOCK] = core_lock,   [VERB_TRY] = core_lock,      [VERB_UNLOCK] = core_unlock,
        [VERB_CHECK] = core_check, [VERB_EXTEND] = core_extend, [VERB_DOWNGRADE] = core_downgrade,
    };
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    world_trace(actor->site, "%p > %s", (void *)actor, line);
    struct request request;
    struct refusal refusal;
    if (!request_parse(line, strlen(line), &request, &refusal))
        ck_abort_msg("%s", refusal.sentence);
    actor->pending = true;
    calls[request.verb](actor->site->core, actor->client, &request.ask, site_now(actor->site));
}
