/* Sets up a torture run, and starts and ends its clients. */
#include "tests/torture/world.h"

#include "tests/support/shared_memory.h"
#include "tests/torture/bus.h"
#include "tests/torture/client.h"

const char *const shape_names[SHAPES] = {"single", "sentinel", "cluster"};

const char *world_host_mark(int host) {
    return text("password-of-host%d", host + 1);
}

static struct topology *start_redis(enum shape shape) {
    if (shape == SHAPE_SENTINEL)
        return sentinel_start(.relayed = true, .clocked = true);
    if (shape == SHAPE_CLUSTER)
        return cluster_start(.relayed = true, .clocked = true, .replicas = 1);
    struct topology *single = rig_alloc(sizeof *single);
    for (; single->node_count < 2; single->node_count++)
        single->nodes[single->node_count] = redis_boot(redis_with_clock(redis_prepare(NULL)));
    single->nodes[0]->relay = single->nodes[1]->relay = relay_start(single->nodes[0]->port);
    return single;
}

struct host *world_prepare_host(const struct world *world, int host) {
    /* The default user has no password, and so accepts any. */
    const char *url =
        text("redis://default:%s@127.0.0.1:%d", world_host_mark(host), world->redis->nodes[0]->relay->port);
    return host_prepare(words_join(WORDS("--redis", url, "--lease", text("%dms", (int)(LEASE / MSEC))),
                                   world->shape == SHAPE_SENTINEL ? world->redis->flags : NULL));
}

struct world *world_start(enum shape shape, uint64_t seed, bool soaking) {
    struct world *world = rig_alloc(sizeof *world);
    *world = (struct world){.shape = shape, .seed = seed, .soaking = soaking, .redis = start_redis(shape)};
    world->endpoint = world->redis->nodes[0];
    if (shape == SHAPE_CLUSTER && !soaking)
        world->bus = bus_start(world->redis);
    world->ledger = shared_memory(sizeof *world->ledger);
    for (int i = 0; i < HOSTS; i++)
        world->hosts[i] = host_boot(world_prepare_host(world, i));
    for (int i = 0; i < HOSTS; i++)
        host_await_ready(world->hosts[i]);
    for (int i = 0; i < CLIENTS; i++)
        world_start_client(world, i);
    return world;
}

bool world_await_grants(struct world *world) {
    usec began = rig_now();
    for (int host = 0; host < HOSTS; host++)
        for (; world->ledger->served[host] <= began; rig_sleep(5 * MSEC))
            if (rig_now() > began + PATIENCE)
                return false;
    return true;
}

void world_expect_alive(struct world *world) {
    for (int i = 0; i < HOSTS; i++)
        if (!child_running(world->hosts[i]->child))
            rig_fail("%s has ended by itself", world->hosts[i]->name);
    for (int i = 0; i < CLIENTS; i++)
        if (!child_running(world->clients[i]))
            rig_fail("client %d has failed", i);
}

void world_start_client(struct world *world, int client) {
    struct dice dice = dice_new(world->seed, SHAPES + world->clients_started++ * SHAPES + world->shape);
    world->clients[client] = child_fork();
    if (!world->clients[client])
        client_run(world, client, dice);
}

void world_kill_client(struct world *world, int client) {
    usec killed = rig_now();
    child_discard(world->clients[client]);
    struct ledger *ledger = world->ledger;
    /* A client's open holds are its latest, and all come from one request. */
    usec asked = 0;
    for (size_t i = world->soaking ? 0 : ledger->hold_count; i-- > 0;) {
        struct hold *hold = &ledger->holds[i];
        if (hold->client != client || !hold->granted)
            continue;
        if (hold->asked < asked)
            break;
        asked = hold->asked;
        if (hold->released == NEVER && hold->told == NEVER && hold->deadline < killed)
            hold->silence = NEVER; /* it was frozen, and had no chance to note that */
        if (hold->released > killed)
            hold->released = killed;
    }
}
