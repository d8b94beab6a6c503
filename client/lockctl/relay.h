/* Passes lockctl's signals on to the job, unless their sender reached the job too. */
#ifndef LOCKD_LOCKCTL_RELAY_H
#define LOCKD_LOCKCTL_RELAY_H

#include "client/lockctl/origin.h"
#include "proto/terms.h"

#include <stdbool.h>

/* The time allowed to a sender that goes from one process to the next, as systemd does. */
#define RELAY_DELAY (100 * MSEC)

struct relay {
    const struct origin *origin;
    pid_t probe;
    usec due[NSIG]; /* for each signal, or 0 */
    sigset_t heard; /* all that lockctl has had */
    /* Whom an earlier TERM reached without the guardian's help. */
    enum reach { REACH_LOCKCTL, REACH_GROUP, REACH_ALL } term_reach;
};

/* lockctl has had this signal. */
void relay_add(struct relay *relay, int signal, usec now);
/* Acts on the signals that are due, and returns when the next is, or NEVER. `job` is 0 once it has ended. */
usec relay_deliver(struct relay *relay, pid_t job, usec now);
/* Whether lockctl has been sent HUP, INT, QUIT or TERM. */
bool relay_end_requested(const struct relay *relay);
/* Sends TERM to the processes of the tree that have not had one from lockctl's sender. */
void relay_terminate_rest(const struct relay *relay);

#endif
