/* A helper process that outlives this one just long enough to end its children and remove its folder. */
#include "tests/support/janitor.h"

#include "tests/support/child.h"
#include "tests/support/rig.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PID_LIMIT = 1 << 22 }; /* Linux's ceiling for pid_max */

static char *folder;
static pid_t janitor;
static int orders = -1; /* carries a session's id to adopt it, and the negative to forget it */

/* Returns how many were still alive. */
static int kill_members(const bool *adopted) {
    int found = 0;
    DIR *processes = opendir("/proc");
    if (!processes)
        return 0;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        pid_t session = pid > 0 ? getsid(pid) : -1;
        if (session > 0 && adopted[session] && process_alive(pid))
            found += kill(pid, SIGKILL) == 0;
    }
    closedir(processes);
    return found;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

/* The pipe closes when the owner ends, even by SIGKILL. */
static _Noreturn void serve(int pipe_end, const char *path) {
    static bool adopted[PID_LIMIT + 1];
    setsid();
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    dup2(pipe_end, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (pid_t order; read(STDIN_FILENO, &order, sizeof order) == sizeof order;)
        adopted[abs(order)] = order > 0;
    for (usec deadline = rig_now() + PATIENCE; kill_members(adopted) && rig_now() < deadline;)
        rig_sleep(MSEC);
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    _exit(0);
}

const char *janitor_folder(void) {
    if (folder)
        return folder;
    /* Not TMPDIR, which may be too long for a socket's path. Others may enter, as tests switch users. */
    char *path = text("/tmp/lockd-test.XXXXXX");
    int ends[2];
    if (!mkdtemp(path) || chmod(path, 0711) || pipe2(ends, O_CLOEXEC) || (janitor = fork()) < 0)
        rig_fail("cannot set up a temporary folder: %s", strerror(errno));
    if (janitor == 0)
        serve(ends[0], path);
    /* It must be out of reach of whoever kills our process group or session: check, or our parent's janitor.
     */
    WAIT_UNTIL(getsid(janitor) == janitor);
    close(ends[0]);
    orders = ends[1];
    return folder = path;
}

static void send_order(pid_t order) {
    janitor_folder();
    if (write(orders, &order, sizeof order) != sizeof order)
        rig_fail("the janitor is gone: %s", strerror(errno));
}

void janitor_adopt(pid_t session) {
    send_order(session);
}

void janitor_forget(pid_t session) {
    send_order(-session);
}

void janitor_disown(void) {
    if (orders >= 0)
        close(orders);
    orders = -1;
    folder = NULL;
}

void janitor_finish(void) {
    if (orders < 0)
        return;
    janitor_disown();
    waitpid(janitor, NULL, 0);
}
