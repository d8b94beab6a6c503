/* Keeps the connection open for as long as any of the job's processes lives. */
#include "client/lockctl/run/fd_store.h"

#include "client/lib/private.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

/* Shell scripts pick the numbers below this for themselves. */
enum { INHERITED_FD_MIN = 10 };

bool fd_store_open(struct fd_store *fd_store) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return false;
    *fd_store = (struct fd_store){.sender = ends[0], .receiver = ends[1]};
    return true;
}

static bool descriptors_send(int sender, const struct lockd *lockd) {
    int fds[PRIVATE_DESCRIPTORS_MAX];
    size_t size = private_descriptors(lockd, fds) * sizeof *fds;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fds)] = {0};
    struct msghdr message = {.msg_control = control, .msg_controllen = CMSG_SPACE(size)};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), fds, size);
    return sendmsg(sender, &message, MSG_NOSIGNAL) == 0;
}

/* The kernel counts the unread descriptors of all of a user's jobs against the sender's limit. */
static bool descriptors_send_past_soft_limit(int sender, const struct lockd *lockd) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) < 0)
        return false;
    bool sent = descriptors_send(sender, lockd);
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 && sent;
}

/* Reading the oldest message with no room for its descriptors closes those. */
static void descriptors_drop(struct fd_store *fd_store) {
    if (fd_store->attached)
        recv(fd_store->receiver, NULL, 0, MSG_DONTWAIT);
    fd_store->attached = false;
}

static bool descriptors_replace(void *context, const struct lockd *lockd) {
    struct fd_store *fd_store = context;
    if (!descriptors_send(fd_store->sender, lockd) &&
        !(errno == ETOOMANYREFS && descriptors_send_past_soft_limit(fd_store->sender, lockd)))
        return false;
    descriptors_drop(fd_store);
    fd_store->attached = true;
    return true;
}

bool fd_store_attach(struct fd_store *fd_store, struct lockd *lockd) {
    fd_store->lockd = lockd;
    private_set_reconnect_hook(lockd, descriptors_replace, fd_store);
    return descriptors_replace(fd_store, lockd);
}

bool fd_store_inherit(const struct fd_store *fd_store) {
    return fcntl(fd_store->receiver, F_DUPFD, INHERITED_FD_MIN) >= 0;
}

void fd_store_detach(struct fd_store *fd_store) {
    if (fd_store->lockd)
        private_set_reconnect_hook(fd_store->lockd, NULL, NULL);
    descriptors_drop(fd_store);
}
