/* Counts what each uid uses, for the limits on one user. */
#ifndef LOCKD_CORE_USAGE_H
#define LOCKD_CORE_USAGE_H

#include "daemon/core/core.h"

#include <sys/queue.h>

struct usage {
    LIST_ENTRY(usage) link;
    uint32_t uid;
    uint32_t references; /* from clients and keeps */
    uint32_t claims;     /* with the keeps whose holders have left */
    uint32_t requests;
};

/* Finds or makes it. Each usage_get() needs a usage_put(). */
struct usage *usage_get(struct core *core, uint32_t uid);
void usage_put(struct usage *usage);

#endif
