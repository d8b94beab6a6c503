/* How the clients of a torture run write down their grants. */
#ifndef LOCKD_TORTURE_RECORD_H
#define LOCKD_TORTURE_RECORD_H

#include "tests/torture/plan.h"

/* What a client has learnt of a grant. */
struct receipt {
    usec asked, granted, deadline;
    int64_t tokens[PLAN_NAMES_MAX];
    bool resumable;
};

/* Gives a record for each of the plan's names. While soaking they last only until the next call. */
void record_grant(struct world *world, int client, const struct plan *plan, const struct receipt *receipt,
                  struct hold *holds[PLAN_NAMES_MAX]);

#endif
