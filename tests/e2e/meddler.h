/* A process between one client and its daemon, which delays the replies or adds to them. */
#ifndef LOCKD_TESTS_MEDDLER_H
#define LOCKD_TESTS_MEDDLER_H

#include "tests/support/support.h"

struct meddler {
    const char *socket; /* for the client */
    _Atomic bool *holding;
};

/* A noisy one adds notices, fields and tags that no client knows, and cuts each line in two. */
struct meddler meddler_start(const struct host *host, bool noisy);
/* While it holds, replies wait. They are dropped if the daemon closes. */
void meddler_hold(const struct meddler *meddler, bool holding);

#endif
