/* The scripts in lua/, each with what it shares with C before it. */
#ifndef LOCKD_REDIS_SCRIPT_H
#define LOCKD_REDIS_SCRIPT_H

enum script { SCRIPT_SYNC, SCRIPT_BREAK, SCRIPT_INSPECT, SCRIPTS };

/* The same pointer each time. */
const char *script_source(enum script script);

#endif
