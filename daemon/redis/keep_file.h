/* Keeps the ledger in `state_dir`, so that keeps outlast a restart of the daemon together with Redis. */
#ifndef LOCKD_REDIS_KEEP_FILE_H
#define LOCKD_REDIS_KEEP_FILE_H

#include "daemon/lease/ledger.h"

#include <stdio.h>

struct conf;

struct keep_file {
    char *path;
    struct ledger *ledger;
    FILE *out; /* NULL until the first change, and after a failure */
    size_t lines;
    usec retry_at;
};

/* Fills the ledger, and from then on follows its changes. */
void keep_file_open(struct keep_file *file, const struct conf *conf, struct ledger *ledger);
void keep_file_close(struct keep_file *file);

#endif
