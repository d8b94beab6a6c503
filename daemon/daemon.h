/* Joins the core, the server and the store in one event loop. */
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
    struct upgrade *upgrade;

    struct event *signals[DAEMON_SIGNALS];
    struct event *alarm; /* a timerfd, since libevent's timers stand still while the host sleeps */
    usec alarm_at;
    bool stopping;
    usec stop_at;                /* NEVER until it is stopping and waits for no holder */
    size_t most_names;           /* since memory was last returned */
    char reported[TROUBLE_SIZE]; /* the last state that was logged, less its numbers */
};

/* After either of these call daemon_close(), even if it failed, with the reason in `error`. */
/* Makes only the loop, the core and a server with no socket. With a NULL `host_id` it makes one. */
bool daemon_init(struct daemon *daemon, struct conf *conf, const char *host_id, char error[CONF_ERROR_SIZE]);
/* Makes all of it, and takes `upgrade` over. */
bool daemon_open(struct daemon *daemon, struct conf *conf, struct upgrade *upgrade,
                 char error[CONF_ERROR_SIZE]);
/* Serves until it is told to stop. Returns the exit status. */
int daemon_run(struct daemon *daemon);
void daemon_close(struct daemon *daemon);

#endif
