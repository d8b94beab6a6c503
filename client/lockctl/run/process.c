/* Reads a process's entry in /proc. */
#include "client/lockctl/run/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct proc_stat {
    char name[16], state;
    pid_t parent;
};

/* All zero if the process is gone. */
static struct proc_stat proc_stat_read(pid_t pid) {
    struct proc_stat proc_stat = {0};
    char path[32], stat[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return proc_stat;
    /* "pid (name) S parent ...", where the name may hold anything. */
    const char *name_end = read(fd, stat, sizeof stat - 1) > 0 ? strrchr(stat, ')') : NULL;
    close(fd);
    if (name_end) {
        const char *name = stat + strcspn(stat, "(") + 1;
        snprintf(proc_stat.name, sizeof proc_stat.name, "%.*s", (int)(name_end - name), name);
        proc_stat.state = name_end[strlen(") ")];
        proc_stat.parent = (pid_t)strtol(name_end + strlen(") S"), NULL, 10);
    }
    return proc_stat;
}

pid_t process_parent(pid_t pid) {
    return proc_stat_read(pid).parent;
}

bool process_is_ancestor(pid_t pid) {
    for (pid_t ancestor = getppid(); ancestor > 0; ancestor = process_parent(ancestor))
        if (ancestor == pid)
            return true;
    return false;
}

bool process_is_running(pid_t pid) {
    char state = proc_stat_read(pid).state;
    return state && state != 'Z' && state != 'X';
}

bool process_is_named(pid_t pid, const char *name) {
    return strcmp(proc_stat_read(pid).name, name) == 0;
}

bool process_has_pending(pid_t pid, int signal) {
    static const char key[] = "ShdPnd:";
    char path[32], line[256];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    FILE *status = fopen(path, "re");
    if (!status)
        return false;
    unsigned long long pending = 0;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, key, strlen(key)) == 0)
            pending = strtoull(line + strlen(key), NULL, 16);
    fclose(status);
    return signal <= 64 && pending >> (signal - 1) & 1;
}
