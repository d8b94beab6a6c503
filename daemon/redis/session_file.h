/* Remembers each bucket's session in `state_dir`. So a daemon that restarts together with Redis knows that
 * leases may have been lost, how long they may last, and which tokens have been used. */
#ifndef LOCKD_REDIS_SESSION_FILE_H
#define LOCKD_REDIS_SESSION_FILE_H

#include "daemon/core/batches.h"
#include "daemon/redis/keys.h"

struct conf;

struct session_file {
    char *path;
    struct core *core;
    const struct keys *keys;
    struct session_known saved[BUCKETS_MAX];
    int64_t roster_versions[BUCKETS_MAX];
    usec due_at; /* of the next write, or NEVER */
    usec saved_at;
    bool failing;
};

/* Gives the core what an earlier daemon saved, and the keys its member id. */
void session_file_open(struct session_file *file, const struct conf *conf, struct keys *keys,
                       struct core *core);
/* Writes the file if the core knows something new. Call it before clients hear of what Redis has granted. */
void session_file_update(struct session_file *file, usec now);
/* With `unused`, the next daemon may take an empty Redis for a new one. A failure is logged, and tried again.
 */
void session_file_save(struct session_file *file, bool unused, usec now);
void session_file_close(struct session_file *file);

#endif
