/* The daemon's side of systemd's protocols. */
#include "daemon/service.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "proto/terms.h"
#include "proto/text.h"

#include <event2/event.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

enum { STATUS_SIZE = 512, PINGS_PER_TIMEOUT = 4 };

struct service {
    struct event *watchdog;
};

void service_raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

int service_take_socket(void) {
    int count = sd_listen_fds(true);
    if (count == 0)
        return SERVICE_NO_SOCKET;
    if (count == 1 && sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, true, NULL, 0) > 0 &&
        evutil_make_socket_nonblocking(SD_LISTEN_FDS_START) == 0)
        return SD_LISTEN_FDS_START;
    log_line(LOG_ERR, "socket activation must pass one listening Unix socket: give lockd.socket a single "
                      "ListenStream=/PATH, and no Accept=");
    return SERVICE_BAD_SOCKET;
}

static void ping_watchdog(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events, (void)context;
    sd_notify(false, "WATCHDOG=1");
}

struct service *service_new(struct event_base *base) {
    struct service *service = memory_new(sizeof *service);
    uint64_t timeout_us;
    if (sd_watchdog_enabled(false, &timeout_us) > 0) {
        usec period = (usec)(timeout_us / PINGS_PER_TIMEOUT);
        service->watchdog = must(event_new(base, -1, EV_PERSIST, ping_watchdog, NULL));
        event_add(service->watchdog, &(struct timeval){period / SEC, period % SEC});
        /* After an upgrade, part of the time-out is gone already. */
        ping_watchdog(-1, 0, NULL);
    }
    return service;
}

void service_free(struct service *service) {
    if (service && service->watchdog)
        event_free(service->watchdog);
    free(service);
}

void service_ready(void) {
    sd_notify(false, "READY=1");
}

void service_reloading(void) {
    sd_notify(false, "RELOADING=1");
}

void service_stopping(void) {
    sd_notify(false, "STOPPING=1");
}

void service_status(const char *text) {
    char printable[STATUS_SIZE];
    /* A newline would start another assignment. */
    sd_notifyf(false, "STATUS=%s", text_printable(printable, sizeof printable, text));
}
