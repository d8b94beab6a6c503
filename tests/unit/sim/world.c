/* Several cores, Redis servers and the network between them, on a pretend clock. */
#include "tests/unit/sim/world.h"

#include "daemon/base/memory.h"
#include "daemon/redis/redisson.h"
#include "tests/unit/sim/pretend_redis.h"
#include "tests/unit/sim/site.h"

#include <check.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

enum { SPIN_MAX = 10000 };

struct world world;

/* A batch with Redisson's names makes a second round trip, as LEG_REDISSON. */
enum leg { LEG_REQUEST, LEG_REDISSON, LEG_REPLY, LEG_HINT };

struct message {
    TAILQ_ENTRY(message) link;
    enum leg leg;
    usec at;
    struct site *site;
    int server;
    unsigned redis_life;
    struct batch *batch; /* NULL in a request that its sender has given up on */
    bool answered;       /* the batch has its answer */
    struct command request;
    int key_count;
    char *text;
};

static TAILQ_HEAD(, message) messages = TAILQ_HEAD_INITIALIZER(messages);

void world_trace(const struct site *site, const char *format, ...) {
    if (!world.tracing)
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%9lld %s ", (long long)world.now, site ? site->keys.host_name : "redis");
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

static bool one_in(unsigned odds) {
    return odds && roll(odds) == 0;
}

static usec travel(void) {
    const struct weather *weather = &world.weather;
    usec most = one_in(weather->stall_in) ? world.lease : weather->jitter;
    return weather->delay + roll(most + 1);
}

static struct message *post(enum leg leg, struct site *site, int server, usec at) {
    struct message *message = memory_new(sizeof *message);
    *message = (struct message){
        .leg = leg, .at = at, .site = site, .server = server, .redis_life = world.redis_life};
    TAILQ_INSERT_TAIL(&messages, message, link);
    return message;
}

static void discard(struct message *message) {
    TAILQ_REMOVE(&messages, message, link);
    free((void *)message->request.words);
    free((void *)message->request.sizes);
    free(message->text);
    free(message);
}

void world_hang_up(const struct site *site) {
    for (struct message *message = TAILQ_FIRST(&messages), *next; message; message = next) {
        next = TAILQ_NEXT(message, link);
        if (message->site != site)
            continue;
        if (message->batch)
            batch_free(message->batch);
        message->batch = NULL;
        if (message->leg != LEG_REQUEST)
            discard(message);
    }
}

static bool reaches(const struct site *site) {
    return site->cut_until <= world.now && world.down_until <= world.now && !one_in(world.weather.loss_in);
}

static bool hears(const struct site *site) {
    return site->deaf_until <= world.now && reaches(site);
}

static void post_hints(int server) {
    for (char *text; (text = pretend_next_message()); free(text)) {
        char *payload = strchr(text, ' ');
        *payload++ = '\0';
        for (struct site *site = world.sites; site < world.sites + SITES; site++)
            if (site->core && site->server == server && !world.weather.hints_lost &&
                (strcmp(text, site->keys.channel) == 0 || !strstr(text, ":host:")) && hears(site))
                post(LEG_HINT, site, server, world.now + travel())->text =
                    must(strdup(strncmp(text, "redisson", 8) == 0 ? text : payload));
    }
}

int world_act_with(const char *act, int64_t argument) {
    world_trace(NULL, "%s", act);
    pretend_act("select", world.primary, world.now);
    return pretend_act(act, argument, world.now);
}

int world_act(const char *act) {
    return world_act_with(act, 0);
}

void world_restart_redis(const char *act, usec outage) {
    world_act(act);
    world.redis_life++;
    world.down_until = MAX(world.down_until, world.now + outage);
}

void world_return_to(int server) {
    world_trace(NULL, "server %d is the primary", server);
    usec stale = world.setup.behind_dns ? roll(timing_for(world.lease).stale_dns * 9 / 10) : 0;
    world.trusted_until[world.primary] = world.now + stale;
    world.trusted_until[world.primary = server] = NEVER;
}

void world_promote(void) {
    int server = 0;
    while (server < SERVERS && world.trusted_until[server])
        server++;
    if (server == SERVERS)
        return;
    world_act_with("promote", server);
    world_return_to(server);
}

static redisReply *script_run(int server, const char *script, const struct command *command, int key_count) {
    pretend_act("select", server, world.now);
    redisReply *reply = pretend_run(script, command, key_count, world.now);
    if (world.setup.audited)
        pretend_act("audit", 0, world.now);
    post_hints(server);
    return reply;
}

void world_break(void) {
    world_trace(NULL, "break");
    const char *words[] = {"lockd:{0}:state", "0", "lockd:", "a", "0", "0"};
    pretend_reply_free(
        script_run(world.primary, "order", &(struct command){COUNT_OF(words), words, NULL}, 1));
}

static void send_batch(struct site *site, struct batch *batch) {
    if (world.now >= site->misled_until)
        site->server = world.primary;
    struct message *message =
        post(LEG_REQUEST, site, site->server, MAX(world.now + travel(), site->link_free_at));
    struct command command = codec_write(&site->codec, batch, &message->key_count);
    site->batches++;
    site->operations += batch->count;
    message->text = memory_copy(site->codec.text.block, site->codec.text.length);
    const char **words = memory_new((size_t)command.count * sizeof *words);
    for (int i = 0; i < command.count; i++)
        words[i] = message->text + (command.words[i] - site->codec.text.block);
    message->request = (struct command){command.count, words,
                                        memory_copy(command.sizes, (size_t)command.count * sizeof(size_t))};

    /* The daemon gives up on a slow request and goes on over a new connection, but the request still lands.
     */
    usec patience = world.lease / 4;
    if (message->at - world.now > patience) {
        post(LEG_REPLY, site, site->server, world.now + patience)->batch = batch;
    } else {
        message->batch = batch;
        site->link_free_at = message->at;
    }
}

static void pass_on(const struct message *from, enum leg leg, bool answered, usec delay) {
    struct message *message = post(leg, from->site, from->server, world.now + delay);
    message->batch = from->batch;
    message->answered = answered;
}

static void run_request(const struct message *request) {
    struct site *site = request->site;
    struct batch *batch = request->batch;
    redisReply *reply = NULL;
    if (request->redis_life == world.redis_life && reaches(site)) {
        for (int i = request->key_count; world.tracing && i < request->request.count; i++)
            if (i < request->key_count + 2 || i > request->key_count + 5)
                world_trace(site, "    server %d gets %.*s", request->server,
                            (int)MIN(request->request.sizes[i], 160), request->request.words[i]);
        reply = script_run(request->server, "sync", &request->request, request->key_count);
    }
    bool answered = batch && reply && hears(site), has_redisson = false;
    if (answered && !codec_read(batch, reply))
        ck_abort_msg("the script's reply cannot be read");
    pretend_reply_free(reply);
    for (size_t i = 0; answered && i < batch->count; i++)
        has_redisson |= batch->ops[i].redisson;
    if (batch)
        pass_on(request, has_redisson ? LEG_REDISSON : LEG_REPLY, answered,
                travel() + (has_redisson ? travel() : 0));
}

static void run_redisson_scripts(const struct message *message) {
    struct batch *batch = message->batch;
    struct redisson_call call;
    for (struct op *op = batch->ops; op < batch->ops + batch->count; op++) {
        if (!redisson_prepare(&call, &message->site->keys, batch, op))
            continue;
        struct command command = {COUNT_OF(call.words), call.words, NULL};
        redisReply *reply =
            reaches(message->site) ? script_run(message->server, "redisson", &command, 1) : NULL;
        if (reply && hears(message->site))
            redisson_apply(op, reply->integer, false);
        else
            op->result.verdict = VERDICT_FAILED;
        pretend_reply_free(reply);
    }
    pass_on(message, LEG_REPLY, true, travel());
}

static void take_answer(struct site *site, struct batch *batch, int server) {
    world_trace(site, "    batch %lld: standing %d epoch %lld", (long long)batch->header.number,
                (int)batch->status.standing, (long long)batch->status.epoch);
    for (const struct op *op = batch->ops; op < batch->ops + batch->count; op++)
        world_trace(site, "    %s: verdict %d taken %d granted %d queued %d rival %lld recheck %lld",
                    op->name, (int)op->result.verdict, (int)op->result.taken, (int)op->result.granted,
                    (int)op->result.queued, (long long)op->result.rival, (long long)op->result.recheck);
    batch->trusted_at = site_clock(site, MIN(world.trusted_until[server], world.now));
    core_batch_answered(site->core, batch, site_now(site));
}

static void deliver(const struct message *message) {
    struct site *site = message->site;
    if (message->leg == LEG_REQUEST) {
        run_request(message);
    } else if (message->leg == LEG_REDISSON) {
        run_redisson_scripts(message);
    } else if (message->leg == LEG_HINT) {
        world_trace(site, "    hint %s", message->text);
        if (!redisson_hint(site->core, message->text, site_now(site)) &&
            !core_take_message(site->core, message->text, site_now(site)))
            ck_abort_msg("not a hint: %s", message->text);
        site_save(site);
    } else if (message->answered) {
        take_answer(site, message->batch, message->server);
        site_save(site);
    } else {
        core_batch_failed(site->core, message->batch, "the link failed", site_now(site));
    }
}

static usec due_at(const struct message *message) {
    return message->leg == LEG_REQUEST ? message->at : MAX(message->at, message->site->frozen_until);
}

/* Does what the daemon's loop does, and returns when it would wake. */
static usec site_turn(struct site *site) {
    if (!site->core || site->frozen_until > world.now)
        return site->core ? site->frozen_until : NEVER;
    usec now = site_now(site);
    for (int spin = 0; spin < SPIN_MAX; spin++) {
        usec at = MIN(core_next_expiry(site->core), core_next_batch_at(site->core));
        if (site->stopping && core_drained(site->core)) {
            site_kill(site);
            return NEVER;
        }
        if (at > now) {
            site_audit(site);
            return at == NEVER ? NEVER : site_after(site, at - now) + 1;
        }
        core_expire(site->core, now);
        for (struct batch *batch; (batch = core_next_batch(site->core, now, site_wall(site)));)
            send_batch(site, batch);
    }
    ck_abort_msg("a core never comes to rest");
    return NEVER;
}

void world_step(usec until) {
    for (struct site *site = world.sites; site < world.sites + SITES; site++) {
        usec at = site_turn(site);
        until = MIN(until, at);
    }
    struct message *message, *first = NULL;
    TAILQ_FOREACH (message, &messages, link)
        if (due_at(message) <= until && (!first || due_at(message) < due_at(first)))
            first = message;
    world.now = MAX(world.now, first ? due_at(first) : until);
    if (first) {
        deliver(first);
        discard(first);
    }
    for (struct site *site = world.sites; site < world.sites + SITES; site++)
        site_turn(site);
}

void world_run(usec duration) {
    for (usec until = world.now + duration; world.now < until;)
        world_step(until);
}

static bool all_can_grant(void) {
    for (int i = 0; i < world.setup.sites; i++)
        if (core_trouble(world.sites[i].core, site_now(&world.sites[i])))
            return false;
    return true;
}

void world_start(struct setup setup) {
    world = (struct world){.setup = setup,
                           .dice = dice_new(setup.seed, 0),
                           .lease = setup.lease,
                           .weather = {.delay = 250},
                           .trusted_until = {NEVER},
                           .tracing = getenv("SIM_TRACE")};
    pretend_act("reset", (int64_t)setup.seed, 0);
    pretend_act("narrow", setup.audited, 0);
    for (int i = 0; i < SITES; i++) {
        struct site *site = &world.sites[i];
        site->lease = setup.lease;
        site->rate = setup.drift ? 0.9535 + 0.0475 * (double)roll(3) : 1;
        if (i < setup.sites)
            site_start(site);
    }
    world_run(2 * MSEC);
    if (!setup.unused)
        core_declare_first_use(world.sites[0].core, site_now(&world.sites[0]));
    while (!setup.unused && !all_can_grant())
        world_step(NEVER);
    world_act("save");
}

void world_end(void) {
    world.setup.stopped = NULL;
    for (struct site *site = world.sites; site < world.sites + SITES; site++) {
        if (site->core)
            site_kill(site);
        site_forget(site);
    }
    for (struct message *message = TAILQ_FIRST(&messages), *next; message; message = next) {
        next = TAILQ_NEXT(message, link);
        discard(message);
    }
}
