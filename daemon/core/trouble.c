/* Whether locks can be granted, and the sentence that says why not. */
#include "daemon/core/trouble.h"

/* A live host vouches for a newcomer within a heartbeat, so a TRY waits for that. */
#define VOUCH_TIMEOUT (1200 * MSEC)

static const char *const grace_causes[GRACE_CAUSE_COUNT] = {
    [GRACE_EMPTIED] = "Redis has lost its data",
    [GRACE_NEW_SERVER] = "Redis has restarted, failed over or moved a slot",
    [GRACE_ROLLED_BACK] = "Redis has gone back to older data",
    [GRACE_OLD_FORMAT] = "the fleet is moving from lockd 1.0; upgrade every host",
};

bool bucket_can_grant(const struct bucket *bucket, usec now) {
    return !*bucket->failure && session_can_grant(&bucket->session, now);
}

/* Redis sends "COUNT NAME...", with the first few names. */
static void missing_write(const struct session *session, char *text, size_t size) {
    char *names = NULL;
    unsigned long count = session->missing ? strtoul(session->missing, &names, 10) : 0;
    if (count > 3)
        snprintf(text, size, "; waiting for%.150s and %lu more", names, count - 3);
    else if (count)
        snprintf(text, size, "; waiting for%.170s", names);
    else
        snprintf(text, size, "; no host was in touch lately enough to say who may hold a lock");
}

static const char *pause_trouble(struct core *core, const struct session *session, usec now) {
    usec tenths = (session_pause_left(session, now) + SEC / 10 - 1) / (SEC / 10);
    char *text = core->trouble;
    size_t size = sizeof core->trouble;
    size_t used = (size_t)snprintf(
        text, size, "grants are paused for up to %d.%d s of grace: ", (int)(tenths / 10), (int)(tenths % 10));
    if (session_in_first_use(session)) {
        snprintf(
            text + used, size - used,
            "Redis shows no trace of lockd, so it is new or has lost its data. If this is the first use, "
            "run `lockctl init` to end the wait");
        return text;
    }
    used += (size_t)snprintf(text + used, size - used, "%s",
                             session_in_grace(session) ? grace_causes[session->status.cause]
                                                       : "no other daemon has noted this one yet");
    if (session->status.cause != GRACE_OLD_FORMAT || (session->missing && *session->missing))
        missing_write(session, text + used, size - used);
    return text;
}

enum reason bucket_reason(const struct bucket *bucket, usec now) {
    const struct session *session = &bucket->session;
    if (now < session->silent_until)
        return REASON_OTHER;
    if (*bucket->failure)
        return REASON_REDIS;
    if (session->status.full)
        return REASON_FULL;
    if (session_in_first_use(session))
        return bucket->first_use ? REASON_NONE : REASON_FIRST_USE;
    bool newcomer = session->state == SESSION_UNVOUCHED && now - session->since < VOUCH_TIMEOUT;
    return session_pause_left(session, now) && !newcomer ? REASON_GRACE : REASON_NONE;
}

const char *bucket_trouble(struct core *core, const struct bucket *bucket, enum reason reason, usec now) {
    switch (reason) {
    case REASON_SHUTDOWN:
        return SHUTDOWN_MESSAGE;
    case REASON_REDIS:
        return *bucket->failure ? bucket->failure : "Redis has stopped answering";
    case REASON_FULL:
        return "Redis is out of memory (maxmemory), so it takes no new locks";
    case REASON_OTHER:
        return "the journal was out of date, so grants wait a lease for the holders that it lacks";
    case REASON_STARTING:
        return bucket->connected ? "starting: joining the fleet" : "starting: connecting to Redis";
    default:
        return pause_trouble(core, &bucket->session, now);
    }
}

/* `*worst` becomes the bucket that the reason is about. */
static enum reason worst_reason(const struct core *core, const struct bucket **worst, usec now) {
    enum reason transient = REASON_NONE;
    *worst = core->buckets;
    if (core->stopping)
        return REASON_SHUTDOWN;
    for (const struct bucket *bucket = core->buckets; bucket < core->buckets + core->bucket_count; bucket++) {
        if (bucket_can_grant(bucket, now))
            continue;
        enum reason reason = bucket_reason(bucket, now);
        *worst = bucket;
        if (reason || bucket->session.state == SESSION_ADMITTED)
            return reason ? reason : REASON_REDIS;
        transient = REASON_STARTING;
    }
    return transient;
}

enum reason core_reason(const struct core *core, usec now) {
    const struct bucket *bucket;
    return worst_reason(core, &bucket, now);
}

const char *core_trouble(struct core *core, usec now) {
    const struct bucket *bucket;
    enum reason reason = worst_reason(core, &bucket, now);
    return reason ? bucket_trouble(core, bucket, reason, now) : NULL;
}

usec core_grace_left(const struct core *core, usec now) {
    usec left = 0;
    for (const struct bucket *bucket = core->buckets; bucket < core->buckets + core->bucket_count; bucket++)
        if (bucket->session.state != SESSION_UNVOUCHED || now - bucket->session.since >= VOUCH_TIMEOUT)
            left = MAX(left, session_pause_left(&bucket->session, now));
    return left;
}

bool core_has_joined(const struct core *core) {
    for (unsigned i = 0; i < core->bucket_count; i++)
        if (core->buckets[i].session.state == SESSION_JOINING)
            return false;
    return true;
}

bool core_in_first_use(const struct core *core) {
    for (unsigned i = 0; i < core->bucket_count; i++)
        if (session_in_first_use(&core->buckets[i].session))
            return true;
    return false;
}
