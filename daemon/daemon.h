/* The parts of a daemon. startup.h makes them all, and loop.h runs them. */
#ifndef LOCKD_DAEMON_DAEMON_H
#define LOCKD_DAEMON_DAEMON_H

#include "daemon/journal/journal.h"
#include "daemon/redis/store.h"
#include "daemon/server/server.h"

enum { DAEMON_SIGNALS = 2 };

struct daemon {
    struct conf *conf;
    struct event_base *base;
    struct keys keys;
    struct core *core;
    struct server *server;
    struct store *store;
    struct journal *journal;
    struct admin *admin;
    struct standalone *standalone;
    struct service *service;
    struct upgrade *upgrade; /* main() owns it */

    struct event *signals[DAEMON_SIGNALS];
    struct event *alarm; /* a timerfd, since libevent's timers stand still while the host sleeps */
    usec alarm_at;
    bool stopping;
    usec stop_at;                /* NEVER until it is stopping and waits for no holder */
    size_t most_names;           /* since memory was last returned */
    char reported[TROUBLE_SIZE]; /* the last trouble that was reported, without its digits */
    bool reported_ready;         /* no trouble has been reported since "ready" was */
};

/* Makes only the event base, the core and a server with no socket. With a NULL `host_id` it makes one up.
 * Call daemon_close() afterwards, even if it has failed with the reason in `error`. */
bool daemon_init(struct daemon *daemon, struct conf *conf, const char *host_id, char error[CONF_ERROR_SIZE]);
/* Makes an empty core for the host in `keys`, and attaches the server to it. */
bool daemon_make_core(struct daemon *daemon, char error[CONF_ERROR_SIZE]);
/* Frees whichever parts it has, except `upgrade`. */
void daemon_close(struct daemon *daemon);

#endif
