/* The lock on a byte of SOCKET.alive/N, from which a restarted daemon sees that this client lives. */
#include "client/lib/alive.h"

#include "client/lib/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static bool byte_lock(int fd, uint32_t slot, short type) {
    struct flock byte = {.l_type = type, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
    return fd >= 0 && fcntl(fd, F_OFD_SETLK, &byte) == 0;
}

static int alive_open(const char *socket_path, uint32_t slot) {
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s" ALIVE_SUFFIX "/%u", socket_path, slot % ALIVE_FILES);
    return descriptor_raise(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

/* The file is opened afresh for each daemon, which may have had to make it again. */
void alive_lock(struct lockd *lockd) {
    struct session *session = &lockd->session;
    char target[PATH_MAX];
    int fd = alive_open(lockd->address.sun_path, session->slot);
    if (fd < 0 && errno == ENOENT && realpath(lockd->address.sun_path, target))
        fd = alive_open(target, session->slot);
    if (byte_lock(fd, session->slot, F_RDLCK)) {
        descriptor_close(&session->alive_fd);
        session->alive_fd = fd;
    } else {
        descriptor_close(&fd);
        if (!byte_lock(session->alive_fd, session->slot, F_RDLCK))
            descriptor_close(&session->alive_fd);
    }
    session->alive_unlocked = false;
}

/* The program may never call the library again, and its last UNLOCK would then never be sent. */
void alive_unlock_if_idle(struct lockd *lockd) {
    if (lockd->socket >= 0 || lockd->holds.count || lockd->session.alive_unlocked || lockd->broken)
        return;
    const struct call *call;
    TAILQ_FOREACH (call, &lockd->calls_by_age, by_age)
        if (call->verb == VERB_LOCK && !call->done)
            return;
    lockd->session.alive_unlocked = byte_lock(lockd->session.alive_fd, lockd->session.slot, F_UNLCK);
}
