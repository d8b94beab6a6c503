/* A process that shows which signals were sent to more than lockctl alone.
 *
 * A signal does not say whether it was aimed at one process, a process group or a whole service. The probe
 * has the job's parent, group and cgroup, and leaves all signals pending, so what it has the job got too. */
#ifndef LOCKD_RUN_SIGNAL_PROBE_H
#define LOCKD_RUN_SIGNAL_PROBE_H

#include <stdbool.h>
#include <sys/types.h>

/* All signals must be blocked. The probe dies with its parent, and an ordinary wait() does not see it.
 * Returns -1 on failure, which the other calls take as a probe that gets no signal. */
pid_t signal_probe_start(void);
bool signal_probe_has_pending(pid_t probe, int signal);
/* Has the probe discard that signal. */
void signal_probe_clear(pid_t probe, int signal);
/* Two calls, so that the caller can work while the probe exits. */
void signal_probe_kill(pid_t probe);
void signal_probe_reap(pid_t probe);

/* Drops a blocked signal that is pending for this process. */
void signal_discard(int signal);

#endif
