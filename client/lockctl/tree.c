/* Finds and ends this process's descendants, through /proc. */
#include "client/lockctl/tree.h"

#include "client/lockctl/process.h"

#include <dirent.h>
#include <signal.h>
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

static bool set_has(const unsigned char *set, pid_t pid) {
    return set[pid / 8] & 1 << pid % 8;
}

/* Returns the descendants as a set of bits. Sends `signal`, unless that is 0, to each as it is found. */
static const unsigned char *tree_find(int signal) {
    static unsigned char ours[PIDS_MAX / 8];
    memset(ours, 0, sizeof ours);
    DIR *proc = opendir("/proc");
    if (!proc)
        return ours;
    pid_t self = getpid();
    /* /proc lists by pid, so one pass finds all but children whose pid has wrapped around. The passes are
     * counted, or a job that keeps forking could keep this process from its deadline. */
    bool again = true;
    for (int pass = 0; again && pass < PASSES_MAX; pass++, rewinddir(proc)) {
        again = false;
        for (const struct dirent *entry; (entry = readdir(proc));) {
            pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (pid <= 0 || pid >= PIDS_MAX || set_has(ours, pid))
                continue;
            pid_t parent = process_parent(pid);
            if (parent == self || set_has(ours, parent)) {
                ours[pid / 8] |= 1 << pid % 8;
                kill(pid, signal);
                again = true;
            }
        }
    }
    closedir(proc);
    return ours;
}

static void set_signal(const unsigned char *set, int signal, pid_t spared_group) {
    for (pid_t eight = 0; eight < PIDS_MAX; eight += 8)
        for (pid_t pid = eight; set[eight / 8] && pid < eight + 8; pid++)
            if (set_has(set, pid) && (spared_group == TREE_NO_GROUP || getpgid(pid) != spared_group))
                kill(pid, signal);
}

/* Finds them all first, so that what a TERM handler starts in order to tidy up is spared. */
void tree_terminate(pid_t spared_group) {
    const unsigned char *ours = tree_find(0);
    set_signal(ours, SIGTERM, spared_group);
    set_signal(ours, SIGCONT, TREE_NO_GROUP);
}

bool tree_reap(pid_t child, int *status) {
    int ended_status;
    pid_t ended;
    while ((ended = waitpid(-1, &ended_status, WNOHANG)) > 0)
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
        /* Stopped first, they fork no more, and a nested run's lock is not freed while its job still runs. */
        set_signal(tree_find(SIGSTOP), SIGKILL, TREE_NO_GROUP);
        if (sigtimedwait(&death, NULL, &pause) < 0 && pause.tv_nsec < PAUSE_MAX_NS)
            pause.tv_nsec *= 2;
    }
}
