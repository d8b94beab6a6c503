/* The private redis-server of --standalone: a child on a Unix socket that ends when the daemon does. */
#ifndef LOCKD_DAEMON_STANDALONE_H
#define LOCKD_DAEMON_STANDALONE_H

#include <stddef.h>

struct conf;
struct event_base;
struct standalone;

/* Starts the server, waits until it listens, and points `conf->redis` at it. After an upgrade it
 * adopts the running server instead, which it finds through the environment: pass `environ` on.
 * A server that dies is started again. Call it from the main thread, before upstream_new().
 * Returns NULL, with the reason in `error`, if there is no server to be had. */
struct standalone *standalone_start(struct event_base *base, struct conf *conf, char *error,
                                    size_t error_size);
/* lockd 1.0 named its server in LOCKD_STANDALONE, which is now a setting. This copies the value to where
 * standalone_start() looks. */
void standalone_inherit_format_1(void);
/* Ends the server and removes its folder. Takes NULL. Don't call it before an upgrade. */
void standalone_stop(struct standalone *standalone);

#endif
