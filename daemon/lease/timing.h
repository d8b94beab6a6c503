/* The times that leases and sessions depend on. Their relations are asserted here and in timing.c. */
#ifndef LOCKD_LEASE_TIMING_H
#define LOCKD_LEASE_TIMING_H

#include "proto/terms.h"

/* Two hosts' clocks may differ in rate by this much. */
#define DRIFT_PERCENT 10
/* The parts of a lease for which a heartbeat is good, and for which a session is silent before it is dead. */
#define VALID_PERMILLE 875
#define DEAD_PERMILLE 965
#define LEASE_MIN SEC

/* How long an idle lease is held on to. */
#define LINGER (30 * MSEC)
/* Background work waits for the next tick, so that it shares a batch. */
#define TICK (10 * MSEC)
/* How old Redis's last answer may be for a grant that does not ask it. */
#define ANSWER_AGE_MAX (100 * MSEC)
/* A hold this old makes its lease strict. */
#define STRICT_AFTER (100 * MSEC)
/* Redis's description of a name's clients follows a change within this time. */
#define DESCRIBE_AFTER (100 * MSEC)
/* How long a host serves its own waiters ahead of older ones elsewhere. */
#define LOCAL_FIRST (4 * MSEC)
/* A TRY waits twice this long for the answer to a recall, so that one stall of Redis cannot use it all. */
#define RECALL_TIMEOUT (250 * MSEC)
/* A host this far from Redis cannot answer a recall in time, so its leases are strict. */
#define FAR_ROUND_TRIP (50 * MSEC)
/* A TTL outlasts its holders by this much, so that a holder who follows at once needs no round trip. */
#define TTL_SLACK (100 * MSEC)
/* How far a token may be ahead of the bucket's clock. */
#define TOKEN_LEAD (20 * MSEC)
/* How often Redis is asked while hints cannot arrive, or after a failure. */
#define POLL (100 * MSEC)

_Static_assert(VALID_PERMILLE *(100 + DRIFT_PERCENT) <= DEAD_PERMILLE * 100,
               "the slowest holder stops before the fastest observer takes its host for dead");
_Static_assert(DEAD_PERMILLE < 1000, "a dead host's locks are free within a lease");
_Static_assert((DEAD_PERMILLE - VALID_PERMILLE) * LEASE_MIN / 1000 > TOKEN_LEAD,
               "the clock passes a dead host's tokens before its locks are free");
_Static_assert(LINGER + TICK + 2 * FAR_ROUND_TRIP < RECALL_TIMEOUT,
               "an idle lease goes before a TRY gives up on it");
_Static_assert(LOCAL_FIRST < LINGER && LINGER + TICK < STRICT_AFTER,
               "only a lease that is in use turns strict");

/* The times that follow from the `lease` setting. */
struct timing {
    usec lease;
    usec heartbeat;
    usec
        idle_heartbeat; /* the slowest that keeps the promises; for a Cluster's buckets that are not in use */
    usec validity;      /* of a session, from the sending of a batch */
    usec trusted_validity; /* the same, from when the server was last known to be the primary */
    usec notice;           /* holders are told this long before their session ends */
    usec stale_dns;        /* how long a name may still lead to a server that has been replaced */
    usec check_gap;        /* between checks of the server, this long could hide a failover and back */
    usec congested;        /* a round trip this long means that Redis has too much to do */
    usec retry;            /* the pause after a failure */
};

struct timing timing_for(usec lease);

/* What Redis's own clock may gain on a TTL. It matters for Redisson's keys. */
static inline usec ttl_margin(usec ttl) {
    return ttl / 100 + 5 * MSEC;
}

#endif
