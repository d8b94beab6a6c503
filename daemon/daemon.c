/* Makes the parts that every daemon has, and frees all parts. */
#include "daemon/daemon.h"

#include "daemon/admin/admin.h"
#include "daemon/service.h"
#include "daemon/standalone.h"

#include <errno.h>
#include <event2/event.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static bool fail(char *error, const char *what) {
    snprintf(error, CONF_ERROR_SIZE, "cannot %s: %s", what, strerror(errno));
    return false;
}

bool daemon_make_core(struct daemon *daemon, char error[CONF_ERROR_SIZE]) {
    const struct conf *conf = daemon->conf;
    struct core_config config = {
        .timing = timing_for(conf->lease),
        .member = daemon->keys.member,
        .first_use = conf->standalone,
        .limits = {conf->max_locks, conf->max_user_locks, conf->max_waiters, conf->max_user_waiters},
        .redisson_names = conf->redisson_names.items,
        .key_prefix = daemon->keys.prefix,
    };
    if (getrandom(&config.seed, sizeof config.seed, 0) < 0)
        return fail(error, "get random bytes");
    daemon->core = core_new(&config, server_sink(daemon->server));
    server_attach(daemon->server, daemon->core);
    return true;
}

bool daemon_init(struct daemon *daemon, struct conf *conf, const char *host_id, char error[CONF_ERROR_SIZE]) {
    *daemon = (struct daemon){.conf = conf, .alarm_at = NEVER, .stop_at = NEVER};
    keys_init(&daemon->keys, conf->namespace, host_id, conf->host_name);
    daemon->base = event_base_new();
    if (!daemon->base)
        return fail(error, "start the event loop");
    daemon->server = server_new(daemon->base, conf);
    return daemon->server ? daemon_make_core(daemon, error) : fail(error, "start the server");
}

void daemon_close(struct daemon *daemon) {
    journal_close(daemon->journal);
    store_free(daemon->store);
    server_free(daemon->server);
    admin_free(daemon->admin);
    core_free(daemon->core);
    standalone_stop(daemon->standalone);
    service_free(daemon->service);
    for (size_t i = 0; i < DAEMON_SIGNALS; i++)
        if (daemon->signals[i])
            event_free(daemon->signals[i]);
    if (daemon->alarm) {
        int alarm = event_get_fd(daemon->alarm);
        event_free(daemon->alarm);
        close(alarm);
    }
    if (daemon->base)
        event_base_free(daemon->base);
    keys_destroy(&daemon->keys);
}
