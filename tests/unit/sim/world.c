/* Several cores, one Redis and the network between them, on a pretend clock. */
#include "tests/unit/sim/world.h"

#include "daemon/base/memory.h"
#include "tests/unit/sim/pretend_redis.h"

#include <check.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#define REDIS_EPOCH (INT64_C(1800000000) * SEC)

enum { SPIN_MAX = 10000 };

struct world world;

enum leg { LEG_REQUEST, LEG_REPLY, LEG_HINT };

struct message {
    TAILQ_ENTRY(message) link;
    enum leg leg;
    usec at;
    struct site *site;
    unsigned life, redis_life;
    bool misled;         /* a call to the deposed primary */
    struct batch *batch; /* NULL in a request that its sender has given up on */
    redisReply *reply;   /* NULL if the call failed */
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
    fprintf(stderr, "%9lld %s ", (long long)world.now, site ? site->keys.host_id : "redis");
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

static usec site_clock(const struct site *site, usec at) {
    return (site - world.sites + 1) * 1000 * SEC + (usec)((double)at * site->rate);
}

usec site_now(const struct site *site) {
    return site_clock(site, world.now);
}

usec site_after(const struct site *site, usec span) {
    return world.now + (usec)((double)span / site->rate);
}

static uint64_t redis_clock(void) {
    return (uint64_t)(REDIS_EPOCH + world.now + world.redis_offset);
}

static void post_hints(void);

int world_act(const char *act) {
    world_trace(NULL, "%s", act);
    int result = pretend_act(act, redis_clock());
    post_hints();
    return result;
}

void world_depose(void) {
    world_act("depose");
    world.deposed_at = world.now;
    struct message *message;
    TAILQ_FOREACH (message, &messages, link)
        message->misled = true;
}

static usec trusted_at(const struct message *reply) {
    if (!world.deposed_at)
        return NEVER;
    return site_clock(reply->site, reply->misled ? world.deposed_at : world.now);
}

void world_restart_redis(const char *act, usec outage) {
    world_act(act);
    world.redis_life++;
    world.down_until = MAX(world.down_until, world.now + outage);
}

static bool one_in(unsigned odds) {
    return odds && roll(odds) == 0;
}

static usec travel(void) {
    const struct weather *weather = &world.weather;
    usec most = one_in(weather->stall_in) ? world.lease : weather->jitter;
    return weather->delay + roll(most + 1);
}

static struct message *post(enum leg leg, struct site *site, usec at) {
    struct message *message = memory_new(sizeof *message);
    *message = (struct message){
        .leg = leg, .at = at, .site = site, .life = site->life, .redis_life = world.redis_life};
    TAILQ_INSERT_TAIL(&messages, message, link);
    return message;
}

static void discard(struct message *message) {
    TAILQ_REMOVE(&messages, message, link);
    pretend_reply_free(message->reply);
    free((void *)message->request.words);
    free((void *)message->request.sizes);
    free(message->text);
    free(message);
}

static void *copy(const void *from, size_t size) {
    return memcpy(must(malloc(size)), from, size);
}

static void send_batch(struct site *site, struct batch *batch) {
    struct command command = codec_write(&site->codec, batch);
    site->batches++;
    site->operations += batch->count;
    struct message *message = post(LEG_REQUEST, site, MAX(world.now + travel(), site->link_free_at));
    message->misled = world.now < site->misled_until;
    message->key_count = (int)batch->count + 1;
    message->text = copy(site->codec.text, site->codec.length);
    const char **words = memory_new((size_t)command.count * sizeof *words);
    for (int i = 0; i < command.count; i++)
        words[i] = message->text + (command.words[i] - site->codec.text);
    message->request =
        (struct command){command.count, words, copy(command.sizes, (size_t)command.count * sizeof(size_t))};

    /* The daemon gives up on a slow request and goes on over a new connection, but the request still lands.
     */
    usec patience = world.lease / 4;
    if (message->at - world.now > patience) {
        post(LEG_REPLY, site, world.now + patience)->batch = batch;
    } else {
        message->batch = batch;
        site->link_free_at = message->at;
    }
}

static bool reaches(const struct site *site) {
    return site->cut_until <= world.now && world.down_until <= world.now && !one_in(world.weather.loss_in);
}

static void post_hints(void) {
    for (char *text; (text = pretend_next_message()); free(text))
        for (struct site *site = world.sites; site < world.sites + SITES; site++) {
            size_t size = strlen(site->keys.channel);
            if (strncmp(text, site->keys.channel, size) == 0 && text[size] == ' ' &&
                !world.weather.hints_lost && reaches(site))
                post(LEG_HINT, site, world.now + travel())->text = must(strdup(text + size + 1));
        }
}

static void run_request(const struct message *request) {
    struct site *site = request->site;
    redisReply *reply = NULL;
    if (request->redis_life == world.redis_life && reaches(site)) {
        for (int i = 1; i < request->request.count; i++)
            world_trace(site, "    Redis gets %.*s", (int)MIN(request->request.sizes[i], 90),
                        request->request.words[i]);
        if (request->misled)
            world_act("swap");
        reply = pretend_sync(&request->request, request->key_count, redis_clock());
        if (request->misled)
            world_act("swap");
        post_hints();
    }
    if (request->batch && reply && reaches(site)) {
        struct message *answer = post(LEG_REPLY, site, world.now + travel());
        answer->batch = request->batch;
        answer->reply = reply;
        answer->misled = request->misled;
        return;
    }
    pretend_reply_free(reply);
    if (request->batch)
        post(LEG_REPLY, site, world.now + travel())->batch = request->batch;
}

static void deliver(const struct message *message) {
    struct site *site = message->site;
    enum publishing publishing;
    if (message->leg == LEG_REQUEST) {
        run_request(message);
    } else if (message->leg == LEG_HINT) {
        world_trace(site, "    hint %s", message->text);
        if (message->life == site->life && !codec_hint(site->core, message->text, site_now(site)))
            ck_abort_msg("not a hint: %s", message->text);
    } else if (!message->reply) {
        core_batch_failed(site->core, message->batch, "the link failed", site_now(site));
    } else {
        if (!codec_read(message->batch, message->reply, &publishing))
            ck_abort_msg("the script's reply cannot be read");
        for (const struct op *op = message->batch->ops; op < message->batch->ops + message->batch->count;
             op++)
            world_trace(site, "    %s: verdict %d fate %d granted %u queued %d rival %lld", op->name,
                        op->result.verdict, op->result.fate, op->result.granted, op->result.queued,
                        (long long)op->result.rival_age);
        message->batch->result.trusted_at = trusted_at(message);
        core_batch_answered(site->core, message->batch, site_now(site));
    }
}

static usec due_at(const struct message *message) {
    return message->leg == LEG_REQUEST ? message->at : MAX(message->at, message->site->frozen_until);
}

/* Does what the daemon's loop does, and returns when it would wake. */
static usec site_turn(struct site *site) {
    if (site->frozen_until > world.now)
        return site->frozen_until;
    usec now = site_now(site);
    for (int spin = 0; spin < SPIN_MAX; spin++) {
        core_expire(site->core, now);
        for (struct batch *batch; (batch = core_next_batch(site->core, now));)
            send_batch(site, batch);
        usec at = MIN(core_next_expiry(site->core), core_next_batch_at(site->core));
        if (at > now)
            return at == NEVER ? NEVER : site_after(site, at - now) + 1;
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

static void site_start(struct site *site) {
    char id[HOST_ID_SIZE];
    snprintf(id, sizeof id, "site%d.%u", (int)(site - world.sites), site->life);
    keys_init(&site->keys, "lockd", id, "host");
    struct core_config config = {
        .lease = site->lease,
        .limits = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX},
        .seed = (uint64_t)roll(INT32_MAX),
    };
    site->core = core_new(&config, &world.sink);
    site->codec = (struct codec){
        .keys = &site->keys, .core = site->core, .lease = site->lease, .first_wait = 10 * MSEC};
    core_set_link(site->core, 0, NULL, site_now(site));
    core_set_listening(site->core, true, site_now(site));
}

static void site_stop(struct site *site) {
    for (struct message *message = TAILQ_FIRST(&messages), *next; message; message = next) {
        next = TAILQ_NEXT(message, link);
        if (message->site != site || !message->batch)
            continue;
        free(message->batch);
        message->batch = NULL;
        if (message->leg == LEG_REPLY)
            discard(message);
    }
    core_free(site->core);
    codec_destroy(&site->codec);
    keys_destroy(&site->keys);
}

void site_replace_core(struct site *site) {
    site_stop(site);
    site->link_free_at = 0;
    site_start(site);
}

void site_crash(struct site *site) {
    struct marker_memory remembered = *core_marker(site->core, 0);
    remembered.mark = 0;
    site_stop(site);
    site->life++;
    site->frozen_until = 0;
    site_start(site);
    *core_marker(site->core, 0) = remembered;
}

void world_start(uint64_t seed, usec lease, bool drift, const struct core_sink *sink) {
    world = (struct world){.dice = dice_new(seed, 0),
                           .lease = lease,
                           .sink = *sink,
                           .weather = {.delay = 250},
                           .tracing = getenv("SIM_TRACE")};
    world_act("reset");
    for (struct site *site = world.sites; site < world.sites + SITES; site++) {
        site->lease = lease;
        site->rate = drift ? 0.9905 + 0.0095 * (double)roll(3) : 1;
        site_start(site);
    }
    world_run(20 * MSEC);
    world_act("save");
}

void world_end(void) {
    for (struct site *site = world.sites; site < world.sites + SITES; site++)
        site_stop(site);
    for (struct message *message = TAILQ_FIRST(&messages), *next; message; message = next) {
        next = TAILQ_NEXT(message, link);
        discard(message);
    }
}
