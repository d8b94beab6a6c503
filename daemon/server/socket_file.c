/* The socket's file: claiming its path, and giving it up. */
#include "daemon/server/socket_file.h"

#include "daemon/base/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { PATH_SIZE = sizeof((struct sockaddr_un *)0)->sun_path };

static int socket_new(void) {
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* This and the next two return NULL, or why they failed. */
static const char *stale_remove(const struct sockaddr_un *address) {
    struct stat file;
    if (lstat(address->sun_path, &file) != 0)
        return errno == ENOENT ? NULL : strerror(errno);
    if (!S_ISSOCK(file.st_mode))
        return "a file that is not a socket is in the way";
    int probe = socket_new();
    int outcome =
        probe >= 0 && connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 ? 0 : errno;
    if (probe >= 0)
        close(probe);
    if (outcome == 0 || outcome == EAGAIN) /* a full backlog */
        return "it is in use: another lockd is already running there";
    if (outcome != ECONNREFUSED && outcome != ENOENT)
        return strerror(outcome);
    return unlink(address->sun_path) == 0 || errno == ENOENT ? NULL : strerror(errno);
}

static const char *path_bind(int fd, const struct sockaddr_un *address, const struct conf *conf,
                             uint64_t *inode) {
    const char *path = address->sun_path;
    const char *fault = stale_remove(address);
    if (fault)
        return fault;
    if (bind(fd, (const struct sockaddr *)address, sizeof *address) != 0)
        return strerror(errno);
    /* Nobody can connect before listen(), so the first mode does no harm. The kernel caps the backlog. */
    struct stat file;
    if (lchown(path, (uid_t)-1, conf->socket_gid) != 0)
        fault = "it cannot be given to socket_group; is the daemon's user in that group?";
    else if (chmod(path, conf->socket_mode) != 0 || lstat(path, &file) != 0 || listen(fd, INT_MAX) != 0)
        fault = strerror(errno);
    else
        *inode = file.st_ino;
    if (fault)
        unlink(path);
    return fault;
}

/* Under a lock, since two daemons could otherwise each remove what they took for a stale socket. */
static const char *path_claim(int fd, const struct sockaddr_un *address, const struct conf *conf,
                              uint64_t *inode) {
    char guard_path[PATH_SIZE + sizeof ".lock"];
    snprintf(guard_path, sizeof guard_path, "%s.lock", address->sun_path);
    int guard = open(guard_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (guard < 0)
        return strerror(errno);
    const char *fault = "it is in use: another lockd is starting there";
    struct stat file;
    /* If the file has been unlinked, another daemon had the lock between our open() and flock(). */
    if (flock(guard, LOCK_EX | LOCK_NB) == 0 && fstat(guard, &file) == 0 && file.st_nlink) {
        fault = path_bind(fd, address, conf, inode);
        unlink(guard_path);
    }
    close(guard);
    return fault;
}

int socket_file_listen(const struct conf *conf, uint64_t *inode, char error[CONF_ERROR_SIZE]) {
    const char *path = conf->socket;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *fault = NULL;
    if (!*path || snprintf(address.sun_path, PATH_SIZE, "%s", path) >= PATH_SIZE)
        fault = "a socket's path must be 1 to 107 bytes long";
    /* Open to all: the socket's own mode says who may connect. */
    if (!fault && !folder_make_parents(path, 0755))
        fault = strerror(errno);
    int fd = fault ? -1 : socket_new();
    if (!fault)
        fault = fd < 0 ? strerror(errno) : path_claim(fd, &address, conf, inode);
    if (!fault)
        return fd;
    snprintf(error, CONF_ERROR_SIZE, "cannot listen on %s: %s (--socket chooses another path)", path, fault);
    if (fd >= 0)
        close(fd);
    return -1;
}

void socket_file_remove(const char *path, uint64_t inode) {
    struct stat file;
    if (lstat(path, &file) == 0 && file.st_ino == inode)
        unlink(path);
}
