/* Counts what each uid uses, for the limits on one user. */
#include "daemon/core/usage.h"

#include "daemon/core/state.h"

struct usage *usage_get(struct core *core, uint32_t uid) {
    struct usage *usage = LIST_FIRST(&core->usages);
    while (usage && usage->uid != uid)
        usage = LIST_NEXT(usage, link);
    if (!usage) {
        usage = memory_new(sizeof *usage);
        usage->uid = uid;
        LIST_INSERT_HEAD(&core->usages, usage, link);
    }
    usage->references++;
    return usage;
}

void usage_put(struct usage *usage) {
    assert(usage->references);
    if (--usage->references)
        return;
    LIST_REMOVE(usage, link);
    free(usage);
}
