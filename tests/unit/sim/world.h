/* Several cores, Redis servers and the network between them, in one process on a pretend clock.
 *
 * `world.now` is true time. Each host has a clock of its own, with another origin and rate, and a wall clock.
 */
#ifndef LOCKD_TESTS_WORLD_H
#define LOCKD_TESTS_WORLD_H

#include "daemon/core/batches.h"
#include "daemon/redis/codec.h"
#include "tests/support/dice.h"

enum { SITES = 4, SERVERS = 4 };

/* A host. */
struct site {
    struct core *core; /* NULL while no daemon runs there */
    struct keys keys;
    struct codec codec;
    double rate;
    usec wall_offset;
    usec lease; /* its setting, from its next start or upgrade on */
    usec frozen_until, cut_until;
    usec deaf_until;   /* its requests arrive, and nothing comes back */
    int server;        /* the one that it uses */
    usec misled_until; /* it goes on using that one, though another has taken over */
    usec link_free_at; /* requests on one connection stay in order */
    bool stopping;
    bool dying; /* it is about to be killed, and what it says no longer reaches its clients */
    uint64_t batches, operations;
    struct state_dir *state_dir;
};

struct weather {
    usec delay, jitter; /* one way */
    unsigned stall_in;  /* one message in this many is held up for as long as a lease; 0 for none */
    unsigned loss_in;   /* one request, reply or hint in this many is lost */
    bool hints_lost;
};

struct setup {
    uint64_t seed;
    usec lease;
    int sites;       /* how many run at first */
    bool drift;      /* the clocks run up to 10% apart */
    bool slow_beats; /* heartbeats are rare, which leaves more to go wrong between them, and runs faster */
    bool behind_dns; /* a replaced server may be taken for the primary for a while */
    bool redisson;   /* the name b is shared with Redisson */
    bool audited;    /* Redis's records are checked after every script, and numbers are as on 32 bits */
    bool unused;     /* nobody says that this is a first use */
    bool journal;    /* daemons keep one */
    const struct core_sink *sink;
    /* Runs when a daemon has stopped, to let its clients know. May be NULL. */
    void (*stopped)(const struct site *site);
};

extern struct world {
    struct setup setup;
    struct dice dice;
    usec now, lease;
    struct weather weather;
    struct site sites[SITES];
    int primary;
    usec trusted_until[SERVERS]; /* NEVER for the primary */
    usec down_until;
    unsigned redis_life, daemons_started;
    bool tracing;
} world;

static inline usec roll(usec below) {
    return dice_below(&world.dice, below);
}

/* With SIM_TRACE set, prints a line about a site. */
void world_trace(const struct site *site, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Returns once the hosts can grant. */
void world_start(struct setup setup);
void world_end(void);
/* Lets time pass, to `until` or to the first thing that happens. */
void world_step(usec until);
void world_run(usec duration);

/* Runs one of the `acts` of redis.lua on the primary. */
int world_act(const char *act);
int world_act_with(const char *act, int64_t argument);
/* The same for an act that also ends every connection, for this long. */
void world_restart_redis(const char *act, usec outage);
/* Another server becomes the primary: a new one with the data last saved, or one that was the primary before.
 * The old primary goes on answering those who are misled. */
void world_promote(void);
void world_return_to(int server);
/* Breaks the lock a, as `lockctl break` does. */
void world_break(void);

/* For site.c. Drops the answers on their way to a daemon that is about to end. Its requests still land. */
void world_hang_up(const struct site *site);

#endif
