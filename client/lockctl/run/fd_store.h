/* A descriptor for the job to inherit, which keeps the connection open, and so the lock held, if lockctl
 * and the guardian both die.
 *
 * It is a socket in which the handle's descriptors wait unread, as an SCM_RIGHTS message. Unlike a plain
 * copy, that gives the job nothing to write requests to, and the guardian can replace them or take them back
 * while the job runs. lockctl has the store too, which is how it shares the connections that the guardian
 * makes after a restart of the daemon. */
#ifndef LOCKD_RUN_FD_STORE_H
#define LOCKD_RUN_FD_STORE_H

#include "client/lib/lockd.h"

struct fd_store {
    int sender, receiver;
    bool attached; /* a message is waiting in it */
    struct lockd *lockd;
};

/* These three set errno when they fail. */
bool fd_store_open(struct fd_store *fd_store);
/* Holds the handle's present connection open, and each later one in its place. */
bool fd_store_attach(struct fd_store *fd_store, struct lockd *lockd);
/* Leaves a descriptor that outlasts exec. */
bool fd_store_inherit(const struct fd_store *fd_store);

/* From now on the job's copies hold nothing open. */
void fd_store_detach(struct fd_store *fd_store);

#endif
