/* Gathers what the doctor wants to know of each Redis primary. It needs no CONFIG, but tries it. */
#ifndef LOCKD_INSPECT_PROBE_H
#define LOCKD_INSPECT_PROBE_H

#include "daemon/redis/inspect/inspect.h"

struct event_base;
struct probe;

/* A number is -1, and a text "", if Redis would not tell. */
struct server_facts {
    struct primary primary;
    char trouble[TROUBLE_SIZE]; /* if set, the rest is unknown */
    enum failure_kind failure;  /* its kind; FAILURE_NONE while lockd is still connecting */
    bool foreign_format;        /* the namespace has data that this lockd cannot use */
    char refused[128];          /* as ACL rules: "+scan +publish" */
    char version[32], eviction_policy[32];
    usec round_trip;
    bool clock_known;
    usec clock_ahead; /* of this host's wall clock, give or take half the round trip */
    usec node_timeout;
    int64_t max_memory, used_memory, evicted_keys, replicas, clients, max_clients;
};

/* Runs once, from the event loop, within two seconds. It may free the probe, and with that the facts. */
typedef void probe_handler(void *context, const struct server_facts *servers, size_t count);

/* With `old_format`, it also tries the commands that the move from storage format 1 needs. */
struct probe *probe_start(struct event_base *base, struct store *store, bool old_format,
                          probe_handler *handler, void *context);
/* At any time. The handler does not run afterwards. */
void probe_free(struct probe *probe);

#endif
