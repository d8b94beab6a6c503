/* The daemon's side of systemd's protocols. Outside systemd, the notices go nowhere. */
#ifndef LOCKD_DAEMON_SERVICE_H
#define LOCKD_DAEMON_SERVICE_H

struct event_base;
struct service;

/* Raises the soft limit on descriptors to the hard one. */
void service_raise_descriptor_limit(void);

enum { SERVICE_NO_SOCKET = -1, SERVICE_BAD_SOCKET = -2 };
/* The listening socket that systemd passed, non-blocking and close-on-exec; its path is systemd's to
 * remove. Only the first call finds it, so an upgrade must pass it on like any other descriptor.
 * SERVICE_BAD_SOCKET is logged here. */
int service_take_socket(void);

/* Pings systemd's watchdog from the loop, if it asked for that. */
struct service *service_new(struct event_base *base);
/* Takes NULL. */
void service_free(struct service *service);

/* Also ends a reload, whether it succeeded or was refused. */
void service_ready(void);
void service_reloading(void);
void service_stopping(void);
/* The line that `systemctl status` shows. */
void service_status(const char *text);

#endif
