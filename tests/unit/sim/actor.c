/* A client of a pretend host. */
#include "tests/unit/sim/actor.h"

#include "proto/request.h"

#include <check.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { SESSIONS_MAX = 1024 };
static uint32_t session_count, live_sessions[SESSIONS_MAX];

static void answered(void *conn, const char *tag, const struct answer *answer) {
    (void)tag;
    struct actor *actor = conn;
    if (actor->site->dying)
        return;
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
    if (actor->site->dying)
        return;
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

static enum liveness probe(void *context, uint32_t slot) {
    (void)context;
    return live_sessions[slot % SESSIONS_MAX] == slot ? LIVENESS_ALIVE : LIVENESS_DEAD;
}

const struct core_sink actor_sink = {.answer = answered, .lost = lost, .event = ignore_event, .probe = probe};

void actor_new_session(struct actor *actor, bool shows_life) {
    do
        actor->session = ++session_count;
    while (live_sessions[actor->session % SESSIONS_MAX]);
    live_sessions[actor->session % SESSIONS_MAX] = actor->session;
    actor->shows_life = shows_life;
}

void actor_end_session(struct actor *actor) {
    if (actor->session)
        live_sessions[actor->session % SESSIONS_MAX] = 0;
    actor->session = 0;
}

void actor_connect(struct actor *actor, struct site *site) {
    actor->site = site;
    actor->pending = false;
    actor->client =
        core_connect(site->core, &(struct peer){.pid = 1, .user = "user", .command = "job"}, actor);
    char secret[17];
    snprintf(secret, sizeof secret, "%016x", actor->session);
    if (actor->session &&
        core_start_session(site->core, &actor->client, secret, actor->shows_life ? actor->session : 0,
                           site_now(site)) == SESSION_REFUSED)
        ck_abort_msg("a session is refused");
}

void actor_close(struct actor *actor) {
    world_trace(actor->site, "%p closes", (void *)actor);
    core_disconnect(actor->site->core, actor->client, site_now(actor->site));
}

void actor_send(struct actor *actor, const char *format, ...) {
    static void (*const calls[VERBS])(struct core *, struct client *, const struct lock_args *, usec) = {
        [VERB_LOCK] = core_lock,   [VERB_TRY] = core_lock,      [VERB_UNLOCK] = core_unlock,
        [VERB_CHECK] = core_check, [VERB_EXTEND] = core_extend, [VERB_DOWNGRADE] = core_downgrade,
    };
    char line[sizeof actor->line];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    world_trace(actor->site, "%p > %s", (void *)actor, line);
    if (strcmp(line, "RESUMED") != 0)
        memcpy(actor->line, line, sizeof line);
    struct request_line request;
    struct refusal refusal;
    if (!request_parse(line, strlen(line), &request, &refusal))
        ck_abort_msg("%s", refusal.sentence);
    struct core *core = actor->site->core;
    usec now = site_now(actor->site);
    actor->pending |= request.verb != VERB_RESUMED;
    if (request.verb == VERB_RESUMED)
        core_end_resume(core, actor->client, now);
    else if (request.verb == VERB_HOLD)
        core_confirm(core, actor->client, &request.args, request.token, (uint32_t)request.count, now);
    else
        calls[request.verb](core, actor->client, &request.args, now);
}
