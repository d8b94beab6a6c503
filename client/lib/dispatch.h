/* Routes each line from the daemon to the call, the hold or the session that it is about. */
#ifndef LOCKD_CLIENT_DISPATCH_H
#define LOCKD_CLIENT_DISPATCH_H

#include "client/lib/state.h"

/* `line` ends in NUL, and is parsed in place. One that is malformed, or that nobody awaits, is ignored. */
void dispatch_line(struct lockd *lockd, char *line, size_t length, usec now);

#endif
