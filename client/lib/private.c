/* What `lockctl run` needs of a handle beyond lockd.h. */
#include "client/lib/private.h"

#include "client/lib/session.h"

void private_set_job_id(struct lockd *lockd, const char *id) {
    lockd->job.id = id;
}

void private_set_job_exit(struct lockd *lockd, int code) {
    lockd->job.exit = code;
    session_send_job(lockd);
}

size_t private_descriptors(const struct lockd *lockd, int fds[PRIVATE_DESCRIPTORS_MAX]) {
    size_t count = 0;
    if (lockd->socket >= 0)
        fds[count++] = lockd->socket;
    if (lockd->session.alive_fd >= 0)
        fds[count++] = lockd->session.alive_fd;
    return count;
}

void private_set_reconnect_hook(struct lockd *lockd, reconnect_hook *hook, void *context) {
    lockd->on_reconnect = hook;
    lockd->reconnect_context = context;
}
