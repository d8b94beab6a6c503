/* The private redis-server of --standalone. */
#include "daemon/standalone.h"

#include "conf/conf.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <glob.h>
#include <hiredis/hiredis.h>
#include <libgen.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* "PID:FOLDER", by which the daemon finds its server again after an exec. */
#define ADOPTION_VARIABLE "LOCKD_PRIVATE_REDIS"
#define FORMAT_1_ADOPTION_VARIABLE "LOCKD_STANDALONE"
#define FOLDER_STEM "/lockd-redis-"
#define FOLDER_PATTERN FOLDER_STEM "XXXXXX"
#define SOCKET_NAME "/redis.sock"
#define START_TIMEOUT (20 * SEC)

enum { EXIT_NOT_FOUND = 127 };

struct standalone {
    pid_t pid; /* -1 while there is no child to wait for */
    char *folder, *socket;
    struct event *check_timer;
};

static _Noreturn void exec_server(const struct standalone *standalone, pid_t daemon) {
    /* getppid() catches a daemon that died before the prctl(). */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != daemon)
        _exit(EXIT_FAILURE);
    /* Ctrl-C must not reach it: a daemon that is stopping still needs Redis. */
    setsid();
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    static const char *const programs[] = {"redis-server", "valkey-server"};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        execlp(programs[i], programs[i], "--port", "0", "--unixsocket", standalone->socket,
               "--unixsocketperm", "600", "--dir", standalone->folder, "--save", "", "--appendonly", "no",
               (char *)NULL);
    _exit(EXIT_NOT_FOUND);
}

static void spawn(struct standalone *standalone) {
    pid_t daemon = getpid();
    standalone->pid = fork();
    if (standalone->pid == 0)
        exec_server(standalone, daemon);
    char *value = memory_format("%d:%s", standalone->pid, standalone->folder);
    setenv(ADOPTION_VARIABLE, value, true);
    free(value);
}

/* Reaps a server that has ended. */
static bool is_running(struct standalone *standalone, int *status) {
    if (standalone->pid > 0 && waitpid(standalone->pid, status, WNOHANG) == 0)
        return true;
    standalone->pid = -1;
    return false;
}

static void restart_if_ended(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    struct standalone *standalone = context;
    if (is_running(standalone, NULL))
        return;
    log_line(LOG_WARNING, "the private redis-server has ended; starting it again");
    spawn(standalone);
}

static bool is_listening(const struct standalone *standalone) {
    redisContext *probe = must(redisConnectUnix(standalone->socket));
    bool listening = !probe->err;
    redisFree(probe);
    return listening;
}

/* Returns NULL, or why it never listened. */
static const char *await_server(struct standalone *standalone) {
    for (usec deadline = clock_now() + START_TIMEOUT; !is_listening(standalone); usleep(2 * MSEC)) {
        int status = 0;
        if (!is_running(standalone, &status))
            return WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_FOUND
                       ? "redis-server is not on PATH (on Debian and Ubuntu: apt install redis-server)"
                       : "redis-server ended as it started";
        if (clock_now() > deadline)
            return "redis-server did not start listening";
    }
    return NULL;
}

void standalone_inherit_format_1(void) {
    const char *value = getenv(FORMAT_1_ADOPTION_VARIABLE);
    if (value)
        setenv(ADOPTION_VARIABLE, value, true);
}

/* The variable counts only if it names a child of this very process; anyone else has merely inherited it. */
static bool adopt(struct standalone *standalone) {
    const char *value = getenv(ADOPTION_VARIABLE);
    if (!value)
        return false;
    char *folder;
    pid_t pid = (pid_t)strtol(value, &folder, 10);
    siginfo_t unused;
    if (pid <= 0 || *folder != ':' || waitid(P_PID, (id_t)pid, &unused, WEXITED | WNOHANG | WNOWAIT) != 0)
        return false;
    standalone->pid = pid;
    standalone->folder = must(strdup(folder + 1));
    return true;
}

static const char *temporary_folder(void) {
    const char *parent = getenv("TMPDIR");
    size_t room = sizeof((struct sockaddr_un){0}.sun_path) - sizeof(FOLDER_PATTERN SOCKET_NAME);
    return parent && *parent == '/' && strlen(parent) <= room ? parent : "/tmp";
}

/* Returns a descriptor that holds the folder's flock, or -1 if it is another user's or another daemon's. */
static int folder_lock(const char *folder) {
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    struct stat file;
    if (fd < 0 || (fstat(fd, &file) == 0 && file.st_uid == geteuid() && flock(fd, LOCK_EX | LOCK_NB) == 0))
        return fd;
    close(fd);
    return -1;
}

/* Removes what killed daemons have left. A folder gets its socket only once it is locked. */
static void remove_stale_folders(void) {
    char *pattern = memory_format("%s" FOLDER_STEM "??????" SOCKET_NAME, temporary_folder());
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *folder = dirname(found.gl_pathv[i]);
        int fd = folder_lock(folder);
        if (fd < 0)
            continue;
        unlinkat(fd, "." SOCKET_NAME, 0);
        rmdir(folder);
        close(fd);
    }
    globfree(&found);
    free(pattern);
}

struct standalone *standalone_start(struct event_base *base, struct conf *conf, char *error,
                                    size_t error_size) {
    struct standalone *standalone = memory_new(sizeof *standalone);
    bool adopted = adopt(standalone);
    if (!adopted) {
        remove_stale_folders();
        standalone->folder = memory_format("%s" FOLDER_PATTERN, temporary_folder());
        if (!mkdtemp(standalone->folder)) {
            snprintf(error, error_size, "cannot run standalone: cannot make %s: %s", standalone->folder,
                     strerror(errno));
            free(standalone->folder);
            free(standalone);
            return NULL;
        }
        /* Never closed: the lock lasts as long as this process, through an exec too. */
        folder_lock(standalone->folder);
    }
    standalone->socket = memory_format("%s" SOCKET_NAME, standalone->folder);
    standalone->check_timer = must(event_new(base, -1, EV_PERSIST, restart_if_ended, standalone));
    event_add(standalone->check_timer, &(struct timeval){.tv_usec = 500 * MSEC});
    if (!adopted) {
        spawn(standalone);
        const char *problem = await_server(standalone);
        if (problem) {
            snprintf(error, error_size, "cannot run standalone: %s", problem);
            standalone_stop(standalone);
            return NULL;
        }
    }
    conf_use_redis_socket(conf, standalone->socket);
    return standalone;
}

void standalone_stop(struct standalone *standalone) {
    if (!standalone)
        return;
    /* It has nothing to save. */
    if (is_running(standalone, NULL)) {
        kill(standalone->pid, SIGKILL);
        waitpid(standalone->pid, NULL, 0);
    }
    unsetenv(ADOPTION_VARIABLE);
    unlink(standalone->socket);
    rmdir(standalone->folder);
    event_free(standalone->check_timer);
    free(standalone->socket);
    free(standalone->folder);
    free(standalone);
}
