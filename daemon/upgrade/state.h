/* The state that an upgrade passes on: a head, the server's connections, and the core's records. */
#ifndef LOCKD_DAEMON_UPGRADE_STATE_H
#define LOCKD_DAEMON_UPGRADE_STATE_H

#include "daemon/base/serializer.h"
#include "daemon/daemon.h"
#include "daemon/journal/settings_digest.h"

/* A later version must go on reading each format that has been released. */
enum { STATE_FORMAT = 2 };

struct state_head {
    unsigned format;
    usec saved_at;
    usec lease;
    size_t locks; /* held */
    char host_id[HOST_ID_SIZE];
    bool redis_usable; /* locks could be granted, or only grace was in the way */
    bool has_leases;   /* if not, there are only connections, and none of them has a lock */
    uint64_t settings[GUARDED_SETTINGS];
    uint64_t alive_files; /* see server_alive_files() */
};

/* Writes an inheritable memfd. Returns it, or -1 with errno. */
int state_save(struct daemon *daemon, bool with_leases, usec now);

bool state_load_head(struct serializer *serializer, struct state_head *head, char error[CONF_ERROR_SIZE]);
/* Loads the rest into a daemon whose server and core are new. Without `adopt` it touches no descriptor. */
bool state_load_body(struct serializer *serializer, const struct state_head *head, struct daemon *daemon,
                     bool adopt, char error[CONF_ERROR_SIZE]);
/* Loads it all into a daemon that it then throws away. Any bytes may be given. */
bool state_preflight(struct serializer *serializer, struct state_head *head, struct conf *conf,
                     char error[CONF_ERROR_SIZE]);

#endif
