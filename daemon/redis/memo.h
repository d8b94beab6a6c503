/* Remembers each bucket's marker in `state_dir`, so that a daemon that restarts together with Redis still
 * knows that leases may have been lost. */
#ifndef LOCKD_REDIS_MEMO_H
#define LOCKD_REDIS_MEMO_H

#include "daemon/core/batch.h"

struct conf;

struct memo {
    char *path; /* one file for each Redis and namespace */
    struct marker_memory saved[BUCKETS_MAX];
    usec retry_at; /* 0 unless the last write failed */
};

/* Gives the core what an earlier daemon saved. */
void memo_open(struct memo *memo, const struct conf *conf, struct core *core);
/* Writes the file if the core knows something new. A failure is logged, and tried again later. */
void memo_update(struct memo *memo, struct core *core, usec now);
void memo_forget(struct memo *memo);
void memo_close(struct memo *memo);

#endif
