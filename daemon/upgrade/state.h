/* The state that an upgrade passes on: its format, and which settings must stay the same for it. */
#ifndef LOCKD_DAEMON_UPGRADE_STATE_H
#define LOCKD_DAEMON_UPGRADE_STATE_H

#include "daemon/base/tape.h"
#include "daemon/core/snapshot.h"
#include "daemon/daemon.h"

/* A later version must go on reading each format that has been released. */
enum { STATE_FORMAT = CORE_FORMAT, STATE_SETTINGS = 8 };

struct state_head {
    unsigned format;
    usec saved_at;
    usec lease;
    size_t locks;
    char host_id[HOST_ID_SIZE];
    bool redis_usable;
    bool has_leases;                   /* if not, there are only connections, and none of them has a lock */
    uint64_t settings[STATE_SETTINGS]; /* digests */
};

/* How new settings differ from those of a state, the least grave first. */
enum change {
    CHANGE_NONE,
    CHANGE_METRICS, /* another address to listen on */
    CHANGE_IF_IDLE, /* leases would not carry over */
    CHANGE_RESTART,
};

/* Writes an inheritable memfd, and names it in this environment variable. Returns it, or -1 with errno. */
int state_save(struct daemon *daemon, bool with_leases, usec now, const char *variable);

/* Maps that memfd for reading, and does away with it and the variable. If it cannot, the tape is empty. */
struct tape state_map(const char *variable);
void state_unmap(struct tape *tape);

bool state_load_head(struct tape *tape, struct state_head *head, char error[CONF_ERROR_SIZE]);
/* Loads the rest into a daemon whose server and core are new. Without `adopt` it touches no descriptor. */
bool state_load_body(struct tape *tape, const struct state_head *head, struct daemon *daemon, bool adopt,
                     char error[CONF_ERROR_SIZE]);
/* Loads it all into a daemon that it then throws away. Any bytes may be given. */
bool state_rehearse(struct tape *tape, struct state_head *head, struct conf *conf,
                    char error[CONF_ERROR_SIZE]);

/* The key of a setting that differs in this way, or NULL. */
const char *state_changed_setting(const struct state_head *head, const struct conf *conf, enum change change);

#endif
