/* Starts a daemon: afresh, from the journal, or from the state that an upgrade has passed on. */
#include "daemon/startup.h"

#include "daemon/admin/admin.h"
#include "daemon/base/log.h"
#include "daemon/loop.h"
#include "daemon/service.h"
#include "daemon/standalone.h"
#include "daemon/upgrade/upgrade.h"

#include <malloc.h>

static bool open_socket(struct daemon *daemon, char *error) {
    int socket = service_take_socket();
    if (socket == SERVICE_BAD_SOCKET) {
        snprintf(error, CONF_ERROR_SIZE, "cannot use the socket that systemd passed");
        return false;
    }
    return server_listen(daemon->server, socket, error);
}

/* Goes on as the host whose state the journal has, or else as a new one. */
static bool load_journal(struct daemon *daemon, char *error) {
    const struct conf *conf = daemon->conf;
    if (!journal_host_id(daemon->journal) ||
        journal_load(daemon->journal, daemon->core, server_alive_files(daemon->server))) {
        daemon->keys.bucket_count = core_bucket_count(daemon->core);
        return true;
    }
    core_free(daemon->core);
    daemon->core = NULL;
    keys_destroy(&daemon->keys);
    keys_init(&daemon->keys, conf->namespace, NULL, conf->host_name);
    return daemon_make_core(daemon, error);
}

bool daemon_open(struct daemon *daemon, struct conf *conf, struct upgrade *upgrade,
                 char error[CONF_ERROR_SIZE]) {
    bool upgraded = upgrade_has_state(upgrade);
    struct journal *journal = journal_open(conf, !upgraded);
    bool made =
        daemon_init(daemon, conf, upgraded ? upgrade_host_id(upgrade) : journal_host_id(journal), error);
    daemon->upgrade = upgrade;
    daemon->journal = journal;
    if (!made || !loop_add_events(daemon, error) || (!upgraded && !open_socket(daemon, error)))
        return false;
    server_watch_clients(daemon->server);
    if (!upgraded && !load_journal(daemon, error))
        return false;
    if (conf->standalone &&
        !(daemon->standalone = standalone_start(daemon->base, conf, error, CONF_ERROR_SIZE)))
        return false;
    daemon->store = store_new(daemon->base, conf, &daemon->keys, daemon->core, error, CONF_ERROR_SIZE);
    if (!daemon->store)
        return false;
    daemon->admin = admin_new(daemon->base, conf, daemon->server, daemon->store, journal);
    if (!admin_listen(daemon->admin, error)) {
        if (!upgraded)
            return false;
        log_line(LOG_ERR, "%s", error); /* exiting would cost the locks that were passed on */
    }
    daemon->service = service_new(daemon->base);
    if (!upgrade_attach(upgrade, daemon, error))
        return false;
    journal_start(journal, daemon->core, daemon->keys.host_id, server_alive_files(daemon->server));
    malloc_trim(0); /* returns the memory that loading has used */
    return true;
}
