/* Sees to it that the job gets each signal once. Runs in the guardian. */
#include "client/lockctl/run/signal_relay.h"

#include "client/lib/clock.h"
#include "client/lockctl/run/process_tree.h"
#include "client/lockctl/run/signal_probe.h"

#include <unistd.h>

/* The guardian is outside the job's group, so a signal that it has too went to every process. */
static enum reach signal_reach(const struct signal_relay *relay, int signal) {
    sigset_t own;
    if (!signal_probe_has_pending(relay->probe, signal))
        return REACH_LOCKCTL;
    return sigpending(&own) == 0 && sigismember(&own, signal) ? REACH_ALL : REACH_GROUP;
}

void signal_relay_add(struct signal_relay *relay, int signal, usec now) {
    if (sigismember(&relay->startup->relayed, signal) != 1 || relay->due[signal])
        return;
    relay->due[signal] = now + RELAY_DELAY;
    sigaddset(&relay->received, signal);
}

static void signal_deliver(struct signal_relay *relay, pid_t job, int signal) {
    enum reach reach = signal_reach(relay, signal);
    relay->due[signal] = 0;
    signal_discard(signal);
    if (reach != REACH_LOCKCTL)
        signal_probe_clear(relay->probe, signal);
    if (signal == SIGTERM && reach > relay->term_reach)
        relay->term_reach = reach;
    if (job && (reach == REACH_LOCKCTL || (reach == REACH_GROUP && getpgid(job) != relay->startup->group)))
        kill(job, signal);
}

usec signal_relay_deliver(struct signal_relay *relay, pid_t job, usec now) {
    usec next = NEVER;
    for (int signal = 1; signal < NSIG; signal++) {
        if (relay->due[signal] > now)
            next = usec_min(next, relay->due[signal]);
        else if (relay->due[signal])
            signal_deliver(relay, job, signal);
    }
    return next;
}

bool signal_relay_end_requested(const struct signal_relay *relay) {
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    /* A job can act on a signal to its group before lockctl reports it, so the probe counts too. */
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (sigismember(&relay->received, endings[i]) || (sigismember(&relay->startup->relayed, endings[i]) &&
                                                          signal_probe_has_pending(relay->probe, endings[i])))
            return true;
    return false;
}

void signal_relay_terminate_rest(const struct signal_relay *relay) {
    enum reach reach = signal_reach(relay, SIGTERM);
    if (reach < relay->term_reach)
        reach = relay->term_reach;
    if (reach != REACH_ALL)
        process_tree_terminate(reach == REACH_GROUP ? relay->startup->group : NO_PROCESS_GROUP);
}
