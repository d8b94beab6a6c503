/* A client of the torture run: a process that takes locks of every kind, and writes down what it sees. */
#ifndef LOCKD_TORTURE_CLIENT_H
#define LOCKD_TORTURE_CLIENT_H

#include "tests/torture/world.h"

enum { PATIENT_CLIENTS = 3 * HOSTS };
#define CHECK_EVERY (20 * MSEC)
#define THINK_MAX (20 * MSEC)

/* The first speaks the bare protocol, and the second uses liblockd. */
_Noreturn void client_run(struct world *world, int index, struct dice dice);
_Noreturn void library_client_run(struct world *world, int index, struct dice dice);

#endif
