/* Whether this process may use only a share of the CPU. */
#ifndef LOCKD_UTIL_CPU_LIMIT_H
#define LOCKD_UTIL_CPU_LIMIT_H

#include <stdbool.h>

/* True if it has one core, or its cgroup or one above that has a quota, as from systemd's CPUQuota= or a
 * container's limit. `root` comes before /proc and /sys: "", but for tests. */
bool cpu_is_limited(const char *root);

#endif
