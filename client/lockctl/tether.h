/* A descriptor for the job to inherit, which keeps the connection open, and so the lock held, if lockctl
 * and the guardian both die.
 *
 * It is a socket with the connection's descriptor waiting unread in it. Unlike a plain copy, that gives the
 * job nothing to write requests to, and the guardian can replace it or take it back while the job runs. */
#ifndef LOCKD_LOCKCTL_TETHER_H
#define LOCKD_LOCKCTL_TETHER_H

#include "client/lib/lockd.h"

struct tether {
    int sender, receiver;
    bool attached;
};

/* These three set errno when they fail. */
bool tether_open(struct tether *tether);
/* Holds the handle's present connection open, in place of any earlier one. */
bool tether_attach(struct tether *tether, const struct lockd *lockd);
/* Leaves a descriptor that outlasts exec. */
bool tether_inherit(const struct tether *tether);

/* From now on the job's copies hold nothing open. */
void tether_detach(struct tether *tether);

#endif
