/* A descriptor for the job to inherit, which keeps the connection open, and so the lock held, if lockctl
 * and the guardian both die.
 *
 * It is a socket with the connection's descriptor, and the one that shows the session to be alive, waiting
 * unread in it. Unlike a plain copy, that gives the job nothing to write requests to, and the guardian can
 * replace them or take them back while the job runs. lockctl has the tether too, which is how it shares the
 * connections that the guardian makes after a restart of the daemon. */
#ifndef LOCKD_LOCKCTL_TETHER_H
#define LOCKD_LOCKCTL_TETHER_H

#include "client/lib/lockd.h"

struct tether {
    int sender, receiver;
    bool attached;
    struct lockd *lockd;
};

/* These three set errno when they fail. */
bool tether_open(struct tether *tether);
/* Holds the handle's present connection open, and each later one in its place. */
bool tether_attach(struct tether *tether, struct lockd *lockd);
/* Leaves a descriptor that outlasts exec. */
bool tether_inherit(const struct tether *tether);

/* From now on the job's copies hold nothing open. */
void tether_detach(struct tether *tether);

#endif
