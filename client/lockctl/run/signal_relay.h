/* Passes lockctl's signals on to the job, unless their sender reached the job too. */
#ifndef LOCKD_RUN_SIGNAL_RELAY_H
#define LOCKD_RUN_SIGNAL_RELAY_H

#include "client/lockctl/run/startup.h"
#include "proto/terms.h"

#include <stdbool.h>

/* The time allowed to a sender that goes from one process to the next, as systemd does. */
#define RELAY_DELAY (100 * MSEC)

struct signal_relay {
    const struct startup *startup;
    pid_t probe;
    usec due[NSIG];    /* when to pass each signal on, or 0 */
    sigset_t received; /* all that lockctl has reported */
    /* Whom an earlier TERM reached without the guardian's help. */
    enum reach { REACH_LOCKCTL, REACH_GROUP, REACH_ALL } term_reach;
};

/* Schedules a signal that lockctl has received. */
void signal_relay_add(struct signal_relay *relay, int signal, usec now);
/* Acts on the signals that are due, and returns when the next is, or NEVER. `job` is 0 once it has ended. */
usec signal_relay_deliver(struct signal_relay *relay, pid_t job, usec now);
/* Whether lockctl has been sent HUP, INT, QUIT or TERM. */
bool signal_relay_end_requested(const struct signal_relay *relay);
/* Sends TERM to the processes of the tree that have not had one from lockctl's sender. */
void signal_relay_terminate_rest(const struct signal_relay *relay);

#endif
