/* A client of the torture run: a process that takes locks of every kind, and writes down what it sees. */
#ifndef LOCKD_TORTURE_CLIENT_H
#define LOCKD_TORTURE_CLIENT_H

#include "tests/torture/world.h"

_Noreturn void client_run(struct world *world, int index, struct dice dice);

#endif
