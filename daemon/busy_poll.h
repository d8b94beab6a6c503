/* Keeps the loop awake for a moment while work comes thick and fast. Waking an idle core can take several
 * times as long as serving a request, above all in a virtual machine. */
#ifndef LOCKD_DAEMON_BUSY_POLL_H
#define LOCKD_DAEMON_BUSY_POLL_H

#include "proto/terms.h"

#include <stdbool.h>

/* Starts zeroed. */
struct busy_poll {
    uint64_t work;
    usec worked_at, until, barred_until;
};

/* Call it when the loop would sleep. `work` is any number that changes with each request or answer.
 * True if the loop should look for events once more instead. */
bool busy_poll_continue(struct busy_poll *busy_poll, uint64_t work, usec now);

#endif
