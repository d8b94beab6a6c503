/* Keeps the loop awake for a moment while work comes thick and fast. Waking an idle core can take several
 * times as long as serving a request, above all in a virtual machine. */
#ifndef LOCKD_DAEMON_VIGIL_H
#define LOCKD_DAEMON_VIGIL_H

#include "proto/terms.h"

#include <stdbool.h>

/* Starts zeroed. */
struct vigil {
    uint64_t work;
    usec worked_at, until, barred_until;
};

/* Call it when the loop would sleep. `work` is any number that changes with each request or answer.
 * True if the loop should look for events once more instead. */
bool vigil_keep(struct vigil *vigil, uint64_t work, usec now);

#endif
