/* Places that stay taken for a minimum time, until Redis has taken them over from this host. */
#include "daemon/core/model.h"

static struct keep *keep_find(const struct lock *lock, const struct claim *claim) {
    struct keep *keep = lock->contest->keeps;
    while (keep && keep->token != claim->token)
        keep = keep->next;
    return keep;
}

void keep_attach(struct lock *lock, const struct claim *claim, usec until) {
    struct keep *keep = keep_find(lock, claim);
    if (!keep) {
        keep = memory_new(sizeof *keep);
        *keep = (struct keep){lock->contest->keeps, claim->token, .mode = claim->mode, .limit = claim->limit};
        lock->contest->keeps = keep;
    }
    keep->until = until;
    keep->attached = true;
}

bool keep_detach(struct lock *lock, const struct claim *claim, usec now) {
    struct keep *keep = keep_find(lock, claim);
    if (!keep || keep->until <= now)
        return false;
    keep->attached = false;
    keep->mode = claim->mode;
    lock->shrunk = true;
    return true;
}

/* Redis drops an attached keep that its host no longer mentions. */
void keep_waive(struct lock *lock, const struct claim *claim) {
    struct keep *keep = keep_find(lock, claim);
    if (keep) {
        keep->until = 0;
        lock->shrunk = true;
    }
}

void keep_prune(struct lock *lock, bool confirmed, usec now) {
    for (struct keep **link = &lock->contest->keeps; *link;) {
        struct keep *keep = *link;
        if (keep->until <= now || (confirmed && keep->reported)) {
            *link = keep->next;
            free(keep);
        } else {
            link = &keep->next;
        }
    }
}
