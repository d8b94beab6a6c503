/* Several cores, one Redis and the network between them, in one process on a pretend clock.
 *
 * `world.now` is true time. Each host has a clock of its own, with another origin and rate. */
#ifndef LOCKD_TESTS_WORLD_H
#define LOCKD_TESTS_WORLD_H

#include "daemon/redis/codec.h"
#include "tests/support/dice.h"

enum { SITES = 3 };

/* A host. */
struct site {
    struct core *core;
    struct keys keys;
    struct codec codec;
    double rate;
    usec lease; /* its setting, from its next start or upgrade on */
    usec frozen_until, cut_until;
    usec misled_until; /* it goes on using a deposed primary */
    usec link_free_at; /* requests on one connection stay in order */
    unsigned life;     /* counts crashes */
    uint64_t batches, operations;
};

struct weather {
    usec delay, jitter; /* one way */
    unsigned stall_in;  /* one message in this many is held up for as long as a lease; 0 for none */
    unsigned loss_in;   /* one request, reply or hint in this many is lost */
    bool hints_lost;
};

extern struct world {
    struct dice dice;
    usec now, lease;
    struct weather weather;
    struct site sites[SITES];
    struct core_sink sink;
    usec redis_offset; /* of Redis's wall clock */
    usec down_until;
    usec deposed_at; /* 0 until then; from then on Redis is known to have sentinels */
    unsigned redis_life;
    bool tracing;
} world;

static inline usec roll(usec below) {
    return dice_below(&world.dice, below);
}

/* With SIM_TRACE set, prints a line about a site. */
void world_trace(const struct site *site, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* With `drift`, the clocks run up to 1% apart. Returns once the first use of Redis is over. */
void world_start(uint64_t seed, usec lease, bool drift, const struct core_sink *sink);
void world_end(void);
/* Lets time pass, to `until` or to the first thing that happens. */
void world_step(usec until);
void world_run(usec duration);

usec site_now(const struct site *site);
/* The true time at which `span` will have passed by the site's clock. */
usec site_after(const struct site *site, usec span);
/* The daemon dies without a word, and another starts with its `state_dir`. */
void site_crash(struct site *site);
/* Gives it an empty core under the same id. Requests on their way still land, in any order. */
void site_replace_core(struct site *site);
/* The same, but the old core's state and actors carry over. */
void site_upgrade(struct site *site);

/* Runs one of the `acts` of redis.lua. */
int world_act(const char *act);
/* The same for an act that also ends every connection, for this long. */
void world_restart_redis(const char *act, usec outage);
/* The sentinels promote a replica that has the data last saved. The old primary goes on answering. */
void world_depose(void);

#endif
