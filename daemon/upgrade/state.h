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
    size_t locks;
    char host_id[HOST_ID_SIZE];
    bool redis_usable;
    bool has_leases; /* if not, there are only connections, and none of them has a lock */
    uint64_t settings[GUARDED_SETTINGS];
    uint64_t alive_files;
};

/* Writes an inheritable memfd. Returns it, or -1 with errno. */
int state_save(struct daemon *daemon, bool with_leases, usec now);
/* Runs the program with the memfd's number in this environment variable, and passes `tried` on too (see
 * tried.h). Returns only if that fails. */
void state_exec(int fd, const char *variable, int tried, const char *path, char *const argv[]);

/* Maps that memfd for reading, and does away with it and the variable. If it cannot, the serializer is empty.
 */
struct serializer state_map(const char *variable);
void state_unmap(struct serializer *serializer);

bool state_load_head(struct serializer *serializer, struct state_head *head, char error[CONF_ERROR_SIZE]);
/* Loads the rest into a daemon whose server and core are new. Without `adopt` it touches no descriptor. */
bool state_load_body(struct serializer *serializer, const struct state_head *head, struct daemon *daemon,
                     bool adopt, char error[CONF_ERROR_SIZE]);
/* Loads it all into a daemon that it then throws away. Any bytes may be given. */
bool state_rehearse(struct serializer *serializer, struct state_head *head, struct conf *conf,
                    char error[CONF_ERROR_SIZE]);

#endif
