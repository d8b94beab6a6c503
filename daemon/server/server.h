/* The clients' side of the daemon: the socket, its connections and their commands.
 *
 *     server = server_new(base, conf);
 *     core = core_new(&config, server_sink(server));
 *     server_attach(server, core);
 *     server_listen(server, -1, error);
 *     for (bool busy = false; running; busy = server_turn(server))
 *         event_base_loop(base, busy ? EVLOOP_ONCE | EVLOOP_NONBLOCK : EVLOOP_ONCE);
 */
#ifndef LOCKD_SERVER_SERVER_H
#define LOCKD_SERVER_SERVER_H

#include "conf/conf.h"
#include "daemon/core/core.h"

struct event_base;
struct server;

/* `conf` must outlive the server. NULL, with errno set, if descriptors have run out. */
struct server *server_new(struct event_base *base, const struct conf *conf);
/* Lives as long as the server. */
const struct core_sink *server_sink(struct server *server);
void server_attach(struct server *server, struct core *core);

/* Opens the files in which clients show that they are alive; see alive.h. */
void server_watch_clients(struct server *server);
/* Identifies those files: it changes if they are made anew, and is 0 without them. */
uint64_t server_alive_files(const struct server *server);

/* Takes over the listening socket `fd`, or with -1 binds conf's socket. */
bool server_listen(struct server *server, int fd, char error[CONF_ERROR_SIZE]);

/* Serves the connections that can go on, and writes the replies gathered since the last call. Call it
 * after each pass of the event loop and after whatever else makes the core answer. It calls the core, so
 * Redis operations and deadlines may follow from it. True if work is left: the loop must not sleep. */
bool server_turn(struct server *server);

/* Closes every connection without telling the core, so that no lock is freed under its holder. Running
 * queries have `gone` called. The core must not be called afterwards, except to free it. Takes NULL. */
void server_free(struct server *server);

#endif
