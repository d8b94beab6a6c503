/* `lockctl run`: sees to it that the job gets each signal once. Runs in the guardian. */
#include "client/lockctl/relay.h"

#include "client/lib/clock.h"
#include "client/lockctl/probe.h"
#include "client/lockctl/tree.h"

#include <unistd.h>

/* The guardian is outside the job's group, so a signal that it has too went to every process. */
static enum reach signal_reach(const struct relay *relay, int signal) {
    sigset_t own;
    if (!probe_has(relay->probe, signal))
        return REACH_LOCKCTL;
    return sigpending(&own) == 0 && sigismember(&own, signal) ? REACH_ALL : REACH_GROUP;
}

void relay_add(struct relay *relay, int signal, usec now) {
    if (sigismember(&relay->origin->relayed, signal) != 1 || relay->due[signal])
        return;
    relay->due[signal] = now + RELAY_DELAY;
    sigaddset(&relay->heard, signal);
}

static void signal_deliver(struct relay *relay, pid_t job, int signal) {
    enum reach reach = signal_reach(relay, signal);
    relay->due[signal] = 0;
    signal_discard(signal);
    if (reach != REACH_LOCKCTL)
        probe_clear(relay->probe, signal);
    if (signal == SIGTERM && reach > relay->term_reach)
        relay->term_reach = reach;
    if (job && (reach == REACH_LOCKCTL || (reach == REACH_GROUP && getpgid(job) != relay->origin->group)))
        kill(job, signal);
}

usec relay_deliver(struct relay *relay, pid_t job, usec now) {
    usec next = NEVER;
    for (int signal = 1; signal < NSIG; signal++) {
        if (relay->due[signal] > now)
            next = usec_min(next, relay->due[signal]);
        else if (relay->due[signal])
            signal_deliver(relay, job, signal);
    }
    return next;
}

bool relay_end_requested(const struct relay *relay) {
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    /* A job can act on a signal to its group before lockctl reports it, so the probe counts too. */
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++)
        if (sigismember(&relay->heard, endings[i]) ||
            (sigismember(&relay->origin->relayed, endings[i]) && probe_has(relay->probe, endings[i])))
            return true;
    return false;
}

void relay_terminate_rest(const struct relay *relay) {
    enum reach reach = signal_reach(relay, SIGTERM);
    if (reach < relay->term_reach)
        reach = relay->term_reach;
    if (reach != REACH_ALL)
        tree_terminate(reach == REACH_GROUP ? relay->origin->group : TREE_NO_GROUP);
}
