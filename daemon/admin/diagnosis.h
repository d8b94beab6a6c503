/* The doctor's judgement: from facts to findings, each with its remedy. It does no I/O. */
#ifndef LOCKD_ADMIN_DIAGNOSIS_H
#define LOCKD_ADMIN_DIAGNOSIS_H

#include "daemon/lease/session.h"
#include "daemon/redis/inspect/probe.h"

enum level { LEVEL_OK, LEVEL_UNKNOWN, LEVEL_WARNING, LEVEL_PROBLEM };

struct finding {
    const char *check;
    enum level level;
    const char *text, *remedy; /* the remedy is "" if all is well */
};

/* Another daemon of the fleet. */
struct daemon_facts {
    char host[64], version[32];
    usec lease;
    bool ready, same_redisson;
};

struct facts {
    const struct conf *conf;
    const char *trouble;          /* why locks cannot be granted, or NULL */
    enum reason reason;           /* the same for programs */
    enum failure_kind failure;    /* what is behind REASON_REDIS, if that is known */
    const struct session *paused; /* the session that is behind REASON_GRACE, or NULL */
    enum topology topology;
    usec down_after; /* the sentinels' setting, or 0 */
    size_t voters;   /* sentinels or Cluster nodes */
    bool subscribed, state_saved;
    uint64_t descriptor_limit, connections;
    const struct server_facts *servers;
    size_t server_count;
    const struct daemon_facts *others;
    size_t other_count;
    const char *fleet_trouble; /* why some other daemons may be missing, or "" */

    /* Gets each finding, which lives for the call. */
    void (*report)(void *context, const struct finding *finding);
    void *context;
};

void diagnose(const struct facts *facts);

#endif
