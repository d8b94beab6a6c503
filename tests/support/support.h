/* Everything that an end-to-end test needs, in one include.
 *
 *     struct redis *redis = redis_start();
 *     struct host *a = host_start(redis->url, "--lease", "1s"), *b = host_start(redis->url);
 *     struct talk *first = talk_open(a->socket), *second = talk_open(b->socket);
 *     talk_ask(first, "LOCK x", "OK count=1");
 *     talk_ask(second, "TRY x", "BUSY");
 *
 * Nothing needs freeing or stopping: all ends with the process, however that ends. */
#ifndef LOCKD_TESTS_SUPPORT_H
#define LOCKD_TESTS_SUPPORT_H

#include "tests/support/child.h"
#include "tests/support/host.h"
#include "tests/support/port.h"
#include "tests/support/redis.h"
#include "tests/support/redis_clock.h"
#include "tests/support/relay.h"
#include "tests/support/rig.h"
#include "tests/support/talk.h"
#include "tests/support/topology.h"

#endif
