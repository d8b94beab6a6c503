/* All that one torture run consists of: Redis behind relays, daemons, clients and their history. */
#ifndef LOCKD_TORTURE_WORLD_H
#define LOCKD_TORTURE_WORLD_H

#include "tests/support/dice.h"
#include "tests/support/history.h"
#include "tests/support/support.h"

#include <stdatomic.h>

enum shape { SHAPE_SINGLE, SHAPE_SENTINEL, SHAPE_CLUSTER, SHAPES };
extern const char *const shape_names[SHAPES];

enum { HOSTS = 3, CLIENTS = 8 * HOSTS, HOLDS_MAX = 1 << 25 };
#define LEASE SEC

/* Memory that the clients share with the run, and that outlives a killed one. */
struct ledger {
    atomic_size_t hold_count;
    _Atomic usec served[HOSTS]; /* when the request behind the host's latest grant was sent */
    struct hold holds[HOLDS_MAX];
};

struct world {
    enum shape shape;
    uint64_t seed;
    bool soaking; /* holds are counted, but not recorded */
    struct topology *redis;
    struct redis *endpoint; /* of a single server: which of the two nodes their one relay leads to */
    struct bus *bus;        /* of a Cluster, unless soaking */
    struct host *hosts[HOSTS];
    struct host *visitor; /* one more, which runs only during a fault */
    struct child *clients[CLIENTS];
    uint64_t clients_started;
    struct ledger *ledger;
};

struct world *world_start(enum shape shape, uint64_t seed, bool soaking);
struct host *world_prepare_host(const struct world *world, int host);
/* The password by which the relays know this host's links. */
const char *world_host_mark(int host);
/* Waits, up to PATIENCE, until each host has granted a request made from now on. */
bool world_await_grants(struct world *world);
/* Fails if a client or a daemon has ended. */
void world_expect_alive(struct world *world);
void world_start_client(struct world *world, int client);
/* Notes its holds as released. */
void world_kill_client(struct world *world, int client);

#endif
