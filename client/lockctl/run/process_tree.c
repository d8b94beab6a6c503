/* Finds and ends this process's descendants, through /proc. */
#include "client/lockctl/run/process_tree.h"

#include "client/lockctl/run/process.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PIDS_MAX = 1 << 22, PASSES_MAX = 3, PAUSE_MAX_NS = 500 * 1000 * 1000 };

bool process_tree_adopt_orphans(void) {
    char self[16] = "";
    return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && readlink("/proc/self", self, sizeof self - 1) > 0 &&
           strtol(self, NULL, 10) == getpid();
}

static bool pid_set_has(const unsigned char *set, pid_t pid) {
    return set[pid / 8] & 1 << pid % 8;
}

/* Returns the descendants as a set of bits. Sends `signal`, unless that is 0, to each as it is found. */
static const unsigned char *descendants_find(int signal) {
    static unsigned char descendants[PIDS_MAX / 8];
    memset(descendants, 0, sizeof descendants);
    DIR *proc = opendir("/proc");
    if (!proc)
        return descendants;
    pid_t self = getpid();
    /* /proc lists by pid, so one pass finds all but children whose pid has wrapped around. The passes are
     * counted, or a job that keeps forking could keep this process from its deadline. */
    bool again = true;
    for (int pass = 0; again && pass < PASSES_MAX; pass++, rewinddir(proc)) {
        again = false;
        for (const struct dirent *entry; (entry = readdir(proc));) {
            pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (pid <= 0 || pid >= PIDS_MAX || pid_set_has(descendants, pid))
                continue;
            pid_t parent = process_parent(pid);
            if (parent == self || pid_set_has(descendants, parent)) {
                descendants[pid / 8] |= 1 << pid % 8;
                kill(pid, signal);
                again = true;
            }
        }
    }
    closedir(proc);
    return descendants;
}

static void pid_set_signal(const unsigned char *set, int signal, pid_t spared_group) {
    for (pid_t first = 0; first < PIDS_MAX; first += 8)
        for (pid_t pid = first; set[first / 8] && pid < first + 8; pid++)
            if (pid_set_has(set, pid) && (spared_group == NO_PROCESS_GROUP || getpgid(pid) != spared_group))
                kill(pid, signal);
}

/* Finds them all first, so that what a TERM handler starts in order to tidy up is spared. */
void process_tree_terminate(pid_t spared_group) {
    const unsigned char *descendants = descendants_find(0);
    pid_set_signal(descendants, SIGTERM, spared_group);
    pid_set_signal(descendants, SIGCONT, NO_PROCESS_GROUP);
}

bool process_tree_reap(pid_t child, int *status) {
    int ended_status;
    pid_t ended;
    while ((ended = waitpid(-1, &ended_status, WNOHANG)) > 0)
        if (ended == child)
            *status = ended_status;
    return ended == 0;
}

void process_tree_kill(pid_t child, int *status) {
    sigset_t death;
    sigemptyset(&death);
    sigaddset(&death, SIGCHLD);
    struct timespec pause = {.tv_nsec = 1000 * 1000};
    while (process_tree_reap(child, status)) {
        /* Stopped first, they fork no more, and a nested run's lock is not freed while its job still runs. */
        pid_set_signal(descendants_find(SIGSTOP), SIGKILL, NO_PROCESS_GROUP);
        if (sigtimedwait(&death, NULL, &pause) < 0 && pause.tv_nsec < PAUSE_MAX_NS)
            pause.tv_nsec *= 2;
    }
}
