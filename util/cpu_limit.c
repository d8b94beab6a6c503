/* Whether this process may use only a share of the CPU. */
#include "util/cpu_limit.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

/* With no quota the file has "max" or "-1". A container sees its own group at the top, whatever its path. */
static bool has_quota(const char *root, const char *mount, char *group, const char *name) {
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        char path[2 * PATH_MAX];
        *end = '\0';
        snprintf(path, sizeof path, "%s/sys/fs/cgroup%s%s/%s", root, mount, group, name);
        FILE *file = fopen(path, "re");
        int first = file ? getc(file) : EOF;
        if (file)
            fclose(file);
        if (first >= '0' && first <= '9')
            return true;
    }
    return false;
}

bool cpu_is_limited(const char *root) {
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1)
        return true;
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(line, "re");
    bool limited = !groups;
    /* Each line is ID:CONTROLLERS:PATH, with no controllers for version 2. */
    while (!limited && fgets(line, sizeof line, groups)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (group && !*controllers)
            limited = has_quota(root, "", group, "cpu.max");
        while (group && controllers)
            if (strcmp(strsep(&controllers, ","), "cpu") == 0)
                limited = has_quota(root, "/cpu", group, "cpu.cfs_quota_us");
    }
    if (groups)
        fclose(groups);
    return limited;
}
