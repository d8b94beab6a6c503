/* `lockctl run`: keeps the connection open for as long as any of the job's processes lives. */
#include "client/lockctl/tether.h"

#include "client/lib/private.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

/* Shell scripts pick the numbers below this for themselves. */
enum { INHERITED_FD_MIN = 10 };

bool tether_open(struct tether *tether) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return false;
    *tether = (struct tether){.sender = ends[0], .receiver = ends[1]};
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
static void descriptors_drop(struct tether *tether) {
    if (tether->attached)
        recv(tether->receiver, NULL, 0, MSG_DONTWAIT);
    tether->attached = false;
}

static bool descriptors_replace(void *context, const struct lockd *lockd) {
    struct tether *tether = context;
    if (!descriptors_send(tether->sender, lockd) &&
        !(errno == ETOOMANYREFS && descriptors_send_past_soft_limit(tether->sender, lockd)))
        return false;
    descriptors_drop(tether);
    tether->attached = true;
    return true;
}

bool tether_attach(struct tether *tether, struct lockd *lockd) {
    tether->lockd = lockd;
    private_set_reconnect_hook(lockd, descriptors_replace, tether);
    return descriptors_replace(tether, lockd);
}

bool tether_inherit(const struct tether *tether) {
    return fcntl(tether->receiver, F_DUPFD, INHERITED_FD_MIN) >= 0;
}

void tether_detach(struct tether *tether) {
    if (tether->lockd)
        private_set_reconnect_hook(tether->lockd, NULL, NULL);
    descriptors_drop(tether);
}
