/* The core's callbacks: they turn its answers, losses and events into lines, and count them. */
#ifndef LOCKD_SERVER_SINK_H
#define LOCKD_SERVER_SINK_H

#include "daemon/server/state.h"

struct core_sink sink_for(struct server *server);

#endif
