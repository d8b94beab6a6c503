/* What `lockctl run` needs of a handle beyond lockd.h. It is neither installed nor exported.
 *
 * These take no mutex, so they are for a program with one thread. */
#ifndef LOCKD_CLIENT_PRIVATE_H
#define LOCKD_CLIENT_PRIVATE_H

#include "client/lib/lockd.h"

enum { PRIVATE_DESCRIPTORS_MAX = 2 };

/* Makes the connection that of this job. Call it before the first lock; `id` must outlive the handle. */
void private_set_job_id(struct lockd *lockd, const char *id);
/* The job's exit status goes to the daemon with the next request. */
void private_set_job_exit(struct lockd *lockd, int code);

/* Stores the descriptors that keep the handle's locks held while any process has them. Returns how many. */
size_t private_descriptors(const struct lockd *lockd, int fds[PRIVATE_DESCRIPTORS_MAX]);

/* Runs for each new connection before anything is sent there; false refuses the connection. Of the library it
 * may call only private_descriptors(). */
typedef bool reconnect_hook(void *context, const struct lockd *lockd);
/* NULL removes it. */
void private_set_reconnect_hook(struct lockd *lockd, reconnect_hook *hook, void *context);

#endif
