/* A keep: a place that `keep=` holds for a minimum time, even after its holder has left. This host holds it
 * as it would for a client. Redis knows when it ends, in case the host dies. */
#ifndef LOCKD_CORE_KEEP_H
#define LOCKD_CORE_KEEP_H

#include "daemon/core/claim.h"

struct keep {
    struct table_node node; /* by lock and token */
    struct timer ends;
    TAILQ_ENTRY(keep) link;
    struct lock *lock;
    struct usage *usage;
    struct peer peer;
    uint64_t token;
    usec since;
    usec recorded_until; /* what Redis is told; no earlier than `ends` */
    bool attached;       /* its holder is still there */
    bool holder_loaded;  /* only load.c uses it */
    char owner[];        /* followed by the note */
};

static inline const char *keep_note(const struct keep *keep) {
    return keep->owner + strlen(keep->owner) + 1;
}

/* Makes an attached keep for the holder that `view` describes. */
struct keep *keep_new(struct core *core, struct lock *lock, const struct claim_view *view, usec until,
                      usec now);
/* NULL if the holder has none. */
struct keep *keep_of(const struct core *core, const struct claim *claim);
void keep_end_at(struct core *core, struct keep *keep, usec at);
/* Its holder has left, and the keep takes over the place. */
void keep_detach(struct core *core, struct keep *keep, usec now);
/* Takes NULL. */
void keep_free(struct core *core, struct keep *keep, usec now);
/* Frees the lock's keep that has this token, or all its keeps if the token is 0. */
void keeps_free(struct core *core, struct lock *lock, uint64_t token, usec now);

#endif
