/* Finds and ends this process's descendants, through /proc. */
#include "client/lockctl/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PIDS_MAX = 1 << 22, PASSES_MAX = 3, PAUSE_MAX_NS = 500 * 1000 * 1000 };

bool tree_adopt(void) {
    char self[16] = "";
    return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && readlink("/proc/self", self, sizeof self - 1) > 0 &&
           strtol(self, NULL, 10) == getpid();
}

/* 0 if the process is gone. */
static pid_t process_parent(pid_t pid) {
    char path[32], stat[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    /* "pid (command) S parent ...", where the command may hold anything. */
    const char *command_end = read(fd, stat, sizeof stat - 1) > 0 ? strrchr(stat, ')') : NULL;
    close(fd);
    return command_end ? (pid_t)strtol(command_end + strlen(") S"), NULL, 10) : 0;
}

bool tree_has_ancestor(pid_t ancestor) {
    for (pid_t pid = getppid(); pid > 0; pid = process_parent(pid))
        if (pid == ancestor)
            return true;
    return false;
}

void tree_signal(int signal) {
    static unsigned char ours[PIDS_MAX / 8];
    DIR *proc = opendir("/proc");
    if (!proc)
        return;
    pid_t self = getpid();
    memset(ours, 0, sizeof ours);
    /* /proc lists by pid, so one pass finds all but children whose pid has wrapped around. The passes are
     * counted, or a job that keeps forking could keep this process from its deadline. */
    bool again = true;
    for (int pass = 0; again && pass < PASSES_MAX; pass++, rewinddir(proc)) {
        again = false;
        for (const struct dirent *entry; (entry = readdir(proc));) {
            pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (pid <= 0 || pid >= PIDS_MAX || ours[pid / 8] & 1 << pid % 8)
                continue;
            pid_t parent = process_parent(pid);
            if (parent == self || ours[parent / 8] & 1 << parent % 8) {
                ours[pid / 8] |= 1 << pid % 8;
                kill(pid, signal);
                again = true;
            }
        }
    }
    closedir(proc);
}

bool tree_reap(pid_t child, int *status) {
    int ended_status;
    pid_t ended;
    while ((ended = waitpid(-1, &ended_status, WNOHANG | __WALL)) > 0)
        if (ended == child)
            *status = ended_status;
    return ended == 0;
}

void tree_kill(pid_t child, int *status) {
    sigset_t death;
    sigemptyset(&death);
    sigaddset(&death, SIGCHLD);
    struct timespec pause = {.tv_nsec = 1000 * 1000};
    while (tree_reap(child, status)) {
        tree_signal(SIGKILL);
        if (sigtimedwait(&death, NULL, &pause) < 0 && pause.tv_nsec < PAUSE_MAX_NS)
            pause.tv_nsec *= 2;
    }
}
