/* The files in which clients show that they are alive. */
#include "daemon/server/alive.h"

#include "daemon/base/folder.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Clients can only read it, so they can take only read locks, which never block each other. */
static int file_open(const char *folder, int index, struct stat *status) {
    char *path = memory_format("%s/%d", folder, index);
    int fd = folder_make_parents(path, 0755)
                 ? open(path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0444)
                 : -1;
    free(path);
    if (fd >= 0 && (fchmod(fd, 0444) != 0 || fstat(fd, status) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

void alive_open(struct alive *alive, const char *socket_path) {
    *alive = (struct alive){.folder = memory_format("%s" ALIVE_SUFFIX, socket_path)};
    uint64_t identity = 0;
    for (int i = 0; i < ALIVE_FILES; i++) {
        struct stat status;
        if ((alive->fds[i] = file_open(alive->folder, i, &status)) < 0) {
            log_line(LOG_WARNING,
                     "cannot make %s: %s; after a restart, dead clients' locks will be freed late",
                     alive->folder, strerror(errno));
            while (i--)
                close(alive->fds[i]);
            return;
        }
        identity = XXH64(&status.st_ino, sizeof status.st_ino, identity);
    }
    alive->identity = identity | 1;
}

/* The kernel keeps a file's locks in a list, so they are spread over several. */
enum liveness alive_probe(const struct alive *alive, uint32_t slot) {
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
    if (!alive->identity || fcntl(alive->fds[slot % ALIVE_FILES], F_OFD_GETLK, &lock) != 0)
        return LIVENESS_UNKNOWN;
    return lock.l_type == F_UNLCK ? LIVENESS_DEAD : LIVENESS_ALIVE;
}

void alive_close(struct alive *alive, bool remove) {
    for (int i = 0; alive->identity && i < ALIVE_FILES; i++) {
        char *path = memory_format("%s/%d", alive->folder, i);
        if (remove)
            unlink(path);
        free(path);
        close(alive->fds[i]);
    }
    if (alive->identity && remove)
        rmdir(alive->folder);
    free(alive->folder);
    *alive = (struct alive){0};
}
