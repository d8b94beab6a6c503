/* The doctor's judgement: from facts to findings, each with its remedy. */
#include "daemon/admin/diagnosis.h"

#include "conf/conf.h"
#include "daemon/base/memory.h"

#include <inttypes.h>
#include <sys/param.h>

#define CLOCK_TOLERANCE SEC
/* From the moment that a primary counts as failed until its successor serves. */
#define ELECTION (3 * SEC)

enum { DESCRIPTORS_FEW = 4096, FULL_PERCENT = 90 };

static void __attribute__((format(printf, 5, 6)))
find(const struct facts *facts, const char *check, enum level level, const char *remedy, const char *format,
     ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    facts->report(facts->context, &(struct finding){check, level, text, remedy});
}

static double seconds(usec duration) {
    usec tenths = duration / (SEC / 10);
    return (double)tenths / 10;
}

static bool is_nearly_full(int64_t used, int64_t limit) {
    return limit > 0 && used > 0 && used * 100 / FULL_PERCENT >= limit;
}

static const char *failure_remedy(enum failure_kind failure) {
    switch (failure) {
    case FAILURE_LOGIN:
        return "check the user in the redis setting, and redis_password_file";
    case FAILURE_ACL:
        return "give lockd's user what it lacks, with ACL SETUSER";
    case FAILURE_NO_INFO:
        return "use a server that gives scripts INFO; docs/deployment.md lists some";
    case FAILURE_CERTIFICATE:
        return "check tls_ca_file, and that redis or tls_server_name has the name in Redis's certificate";
    case FAILURE_TLS:
        return "check that the port speaks TLS, and the tls_ settings";
    case FAILURE_FULL:
        return "raise maxmemory, or free some of Redis's memory";
    case FAILURE_REPLICATION:
        return "point the redis setting at the primary, or see why Redis has none or too few replicas";
    case FAILURE_CLUSTER_MINORITY:
        return "check that a majority of the Cluster's nodes run, and that this host can reach them";
    case FAILURE_SCRIPT:
        return "use another Redis or namespace, or upgrade lockd, as the finding says";
    case FAILURE_SENTINEL:
    case FAILURE_NO_QUORUM:
        return "check that a majority of the sentinels run, and the sentinels and sentinel_name settings";
    case FAILURE_NONE:
    case FAILURE_NETWORK:
    case FAILURE_OTHER:
        break;
    }
    return "check that Redis runs, that the redis setting names it, and the network between the two";
}

static const char *grace_remedy(const struct session *session) {
    if (session && session_in_grace(session) && session->status.cause == GRACE_OLD_FORMAT)
        return "run `lockctl upgrade` with this version on the other hosts";
    /* `missing` starts with the number of hosts that have yet to report. */
    if (session && session->missing && strtoul(session->missing, NULL, 10) > 0)
        return "wait, or start lockd on that host: holders keep their locks meanwhile";
    return "wait: holders keep their locks, and grants resume by themselves";
}

static const char *grant_remedy(const struct facts *facts) {
    switch (facts->reason) {
    case REASON_FIRST_USE:
        return "if no lockd has used this Redis and namespace before, run `lockctl init`";
    case REASON_GRACE:
        return grace_remedy(facts->paused);
    case REASON_OTHER: /* the journal was out of date */
        return "wait: grants resume by themselves";
    case REASON_STARTING:
        return "wait a moment";
    case REASON_SHUTDOWN:
        return "start lockd again once it has ended";
    case REASON_FULL:
        return failure_remedy(FAILURE_FULL);
    case REASON_REDIS:
        return failure_remedy(facts->failure);
    default: /* Redis hangs, and the core has yet to notice */
        return failure_remedy(FAILURE_NETWORK);
    }
}

static void check_grants(const struct facts *facts) {
    if (!facts->trouble)
        find(facts, "daemon", LEVEL_OK, "", "lockd %s can grant locks", LOCKD_VERSION);
    else
        find(facts, "daemon", LEVEL_PROBLEM, grant_remedy(facts), "cannot grant locks: %s", facts->trouble);
}

static void check_reach(const struct facts *facts, const struct server_facts *server) {
    const char *address = server->primary.address;
    double ms = (double)server->round_trip / MSEC;
    if (server->round_trip > facts->conf->lease / 6)
        find(facts, "redis", LEVEL_WARNING,
             "look at the network and at Redis's SLOWLOG, or lengthen the lease",
             "%s takes %.1f ms to answer, which leaves heartbeats little room", address, ms);
    else if (is_nearly_full(server->clients, server->max_clients))
        find(facts, "redis", LEVEL_WARNING, "raise Redis's maxclients, or lockd may not get back in",
             "%s has %" PRId64 " of at most %" PRId64 " clients", address, server->clients,
             server->max_clients);
    else
        find(facts, "redis", LEVEL_OK, "", "%s answers in %.1f ms (version %s)", address, ms,
             *server->version ? server->version : "unknown");
}

static void check_acl(const struct facts *facts, const struct server_facts *server) {
    const char *namespace = facts->conf->namespace, *user = facts->conf->redis.user;
    if (!*server->refused && facts->subscribed) {
        find(facts, "acl", LEVEL_OK, "", "%s allows what lockd needs", server->primary.address);
        return;
    }
    char *remedy =
        memory_format("ACL SETUSER %s ~%s:* &%s:* %s%s", user && *user ? user : "default", namespace,
                      namespace, facts->subscribed ? "" : "+subscribe ", server->refused);
    if (*server->refused)
        find(facts, "acl", LEVEL_PROBLEM, remedy,
             "%s refuses lockd these commands, or their keys or channels: %s", server->primary.address,
             server->refused);
    else
        find(facts, "acl", LEVEL_PROBLEM, remedy,
             "lockd is not subscribed to all its channels, so waiters poll (its log says why)");
    free(remedy);
}

/* lockd's hashes have no TTL and are in constant use, so only a random choice evicts them. */
static void check_eviction(const struct facts *facts, const struct server_facts *server) {
    static const char remedy[] = "set maxmemory-policy to noeviction, or give lockd a Redis of its own";
    const char *address = server->primary.address, *policy = server->eviction_policy;
    bool evicts = strcmp(policy, "noeviction") != 0;
    if (!*policy)
        find(facts, "eviction", LEVEL_UNKNOWN, "make sure that maxmemory-policy is not allkeys-random",
             "%s does not show its eviction policy", address);
    else if (evicts && facts->conf->redisson_names.count)
        find(facts, "eviction", server->max_memory ? LEVEL_PROBLEM : LEVEL_WARNING, remedy,
             "%s has maxmemory-policy %s: when full it can evict Redisson's keys, and let its clients in "
             "beside a holder",
             address, policy);
    else if (strcmp(policy, "allkeys-random") == 0)
        find(facts, "eviction", LEVEL_WARNING, remedy,
             "%s has maxmemory-policy %s: when full it can evict lockd's data, and each time grants pause "
             "briefly",
             address, policy);
    else if (!evicts && is_nearly_full(server->used_memory, server->max_memory))
        find(facts, "eviction", LEVEL_WARNING, failure_remedy(FAILURE_FULL),
             "%s uses %" PRId64 "%% of its maxmemory, at which it takes no new locks", address,
             server->used_memory * 100 / server->max_memory);
    else
        find(facts, "eviction", LEVEL_OK, "", "%s has maxmemory-policy %s, which spares lockd's data",
             address, policy);
}

/* Redis's clock ends no lease, so the comparison is mainly a check of this host's. */
static void check_clock(const struct facts *facts, const struct server_facts *server) {
    const char *address = server->primary.address;
    usec difference = llabs(server->clock_ahead);
    if (!server->clock_known)
        find(facts, "clock", LEVEL_OK, "", "%s does not show its clock, which lockd does not need", address);
    else if (difference - server->round_trip / 2 < CLOCK_TOLERANCE)
        find(facts, "clock", LEVEL_OK, "", "%s is within a second of this host's clock", address);
    else
        find(
            facts, "clock", LEVEL_WARNING,
            "run NTP on both: after the whole fleet has been off, keeps and tokens go on from a host's clock",
            "%s is %g s %s this host's clock", address, seconds(difference),
            server->clock_ahead > 0 ? "ahead of" : "behind");
}

static usec outage_ridden_out(const struct facts *facts) {
    return facts->conf->lease * 2 / 3;
}

static void check_failover_time(const struct facts *facts, const char *setting, usec detection) {
    usec outage = detection + ELECTION;
    char remedy[160];
    snprintf(remedy, sizeof remedy, "set lease = %" PRId64 "s or more on every host, or lower %s",
             (outage * 3 / 2 + SEC - 1) / SEC, setting);
    bool fits = outage <= outage_ridden_out(facts);
    find(facts, "failover", fits ? LEVEL_OK : LEVEL_WARNING, fits ? "" : remedy,
         "a failover takes about %g s, %s holders are sure to ride out %g s, two thirds of the lease",
         seconds(outage), fits ? "and" : "but", seconds(outage_ridden_out(facts)));
}

static void check_failover(const struct facts *facts) {
    bool cluster = facts->topology == TOPOLOGY_CLUSTER;
    if (!cluster && facts->topology != TOPOLOGY_SENTINEL) {
        find(facts, "failover", LEVEL_OK, "", "one server: holders are sure to ride out an outage of %g s",
             seconds(outage_ridden_out(facts)));
        return;
    }
    const char *setting = cluster ? "cluster-node-timeout" : "down-after-milliseconds";
    if (facts->voters == 2)
        find(facts, "failover", LEVEL_WARNING, "add a third",
             "there are two %s, so locks stop when either does", cluster ? "nodes" : "sentinels");
    usec detection = cluster ? 0 : facts->down_after;
    for (const struct server_facts *server = facts->servers; server < facts->servers + facts->server_count;
         server++) {
        /* A node pings another when half the time-out has passed, and then waits for the whole of it. */
        detection = MAX(detection, server->node_timeout * 3 / 2);
        if (server->replicas == 0)
            find(facts, "failover", LEVEL_WARNING, "give it a replica", "%s has no replica to take over",
                 server->primary.address);
    }
    if (detection > 0)
        check_failover_time(facts, setting, detection);
    else
        find(facts, "failover", LEVEL_UNKNOWN,
             "make sure that a failover ends within two thirds of the lease", "lockd may not read %s",
             setting);
}

static void check_descriptors(const struct facts *facts) {
    uint64_t limit = facts->descriptor_limit;
    static const char remedy[] = "raise LimitNOFILE= in lockd.service, or `ulimit -Hn`, and restart lockd";
    if (is_nearly_full((int64_t)facts->connections, facts->conf->max_connections))
        find(facts, "descriptors", LEVEL_WARNING, "raise max_connections, or find the client that leaks them",
             "%" PRIu64 " of at most %" PRIu32 " connections are open", facts->connections,
             facts->conf->max_connections);
    else if (limit < MIN(facts->conf->max_connections, DESCRIPTORS_FEW) || facts->connections > limit / 4 * 3)
        find(facts, "descriptors", LEVEL_WARNING, remedy,
             "the limit is only %" PRIu64 ", and each client needs one (%" PRIu64 " now)", limit,
             facts->connections);
    else
        find(facts, "descriptors", LEVEL_OK, "", "the limit is %" PRIu64 ", and clients use %" PRIu64, limit,
             facts->connections);
}

static void check_state(const struct facts *facts) {
    const char *folder = facts->conf->state_dir;
    if (facts->state_saved)
        find(facts, "state_dir", LEVEL_OK, "", "no write to %s has failed", folder);
    else
        find(facts, "state_dir", LEVEL_PROBLEM, "make it writable for lockd's user, or make room there",
             "cannot write to %s, so a restart of lockd would end its locks, and could forget keeps", folder);
}

/* Names the first daemon with each fault, and counts the rest. */
struct tally {
    const struct daemon_facts *first;
    size_t count;
};

static void tally_if(struct tally *tally, bool condition, const struct daemon_facts *other) {
    if (condition && !tally->count++)
        tally->first = other;
}

static void check_fleet(const struct facts *facts) {
    struct tally redisson = {0}, lease = {0}, version = {0}, unready = {0};
    for (size_t i = 0; i < facts->other_count; i++) {
        const struct daemon_facts *other = &facts->others[i];
        tally_if(&redisson, !other->same_redisson, other);
        tally_if(&lease, other->lease != facts->conf->lease, other);
        tally_if(&version, strcmp(other->version, LOCKD_VERSION) != 0, other);
        tally_if(&unready, !other->ready && !facts->trouble, other);
    }
    if (redisson.first)
        find(facts, "fleet", LEVEL_PROBLEM, "use the same redisson_names on every host",
             "redisson_names differs on %s (%zu in all), so Redisson's clients may not be kept out",
             redisson.first->host, redisson.count);
    if (lease.first)
        find(facts, "fleet", LEVEL_WARNING, "use the same lease on every host: grace lasts for the longest",
             "the lease is %g s on %s (%zu in all differ)", seconds(lease.first->lease), lease.first->host,
             lease.count);
    if (version.first)
        find(facts, "fleet", LEVEL_WARNING, "install one version on every host, and run `lockctl upgrade`",
             "%s runs lockd %s (%zu in all differ)", version.first->host, version.first->version,
             version.count);
    if (unready.first)
        find(facts, "fleet", LEVEL_WARNING, "run `lockctl doctor` there",
             "%s cannot grant locks (%zu in all)", unready.first->host, unready.count);
    if (*facts->fleet_trouble)
        find(facts, "fleet", LEVEL_UNKNOWN, "", "other daemons may be missing: %s", facts->fleet_trouble);
    else if (!redisson.count && !lease.count && !version.count && !unready.count)
        find(facts, "fleet", LEVEL_OK, "", "other daemons: %zu, and none is set up differently",
             facts->other_count);
}

void diagnose(const struct facts *facts) {
    static void (*const server_checks[])(const struct facts *, const struct server_facts *) = {
        check_reach, check_acl, check_eviction, check_clock};
    size_t examined = 0;
    check_grants(facts);
    for (const struct server_facts *server = facts->servers; server < facts->servers + facts->server_count;
         server++) {
        if (*server->trouble) {
            if (!facts->trouble || strcmp(facts->trouble, server->trouble) != 0)
                find(facts, "redis", LEVEL_PROBLEM, failure_remedy(server->failure), "%s", server->trouble);
            find(facts, "redis", LEVEL_UNKNOWN, "",
                 "could not check the ACL, eviction policy and clock of %s",
                 *server->primary.address ? server->primary.address : "Redis");
            continue;
        }
        examined++;
        for (size_t i = 0; i < COUNT_OF(server_checks); i++)
            server_checks[i](facts, server);
    }
    if (examined)
        check_failover(facts);
    check_descriptors(facts);
    check_state(facts);
    check_fleet(facts);
}
