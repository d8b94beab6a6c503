/* `lockctl run`: keeps the connection open for as long as any of the job's processes lives. */
#include "client/lockctl/tether.h"

#include "client/lib/handle.h"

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

static bool descriptor_send(int sender, int fd) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct msghdr message = {.msg_control = control, .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return sendmsg(sender, &message, MSG_NOSIGNAL) == 0;
}

/* The kernel counts the unread descriptors of all of a user's jobs against the sender's limit. */
static bool descriptor_send_past_soft_limit(int sender, int fd) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) < 0)
        return false;
    bool sent = descriptor_send(sender, fd);
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 && sent;
}

bool tether_attach(struct tether *tether, const struct lockd *lockd) {
    if (!descriptor_send(tether->sender, lockd->socket) &&
        !(errno == ETOOMANYREFS && descriptor_send_past_soft_limit(tether->sender, lockd->socket)))
        return false;
    tether_detach(tether);
    tether->attached = true;
    return true;
}

bool tether_inherit(const struct tether *tether) {
    return fcntl(tether->receiver, F_DUPFD, INHERITED_FD_MIN) >= 0;
}

void tether_detach(struct tether *tether) {
    /* Reading the oldest message with no room for its descriptor closes that. */
    if (tether->attached)
        recv(tether->receiver, NULL, 0, MSG_DONTWAIT);
    tether->attached = false;
}
