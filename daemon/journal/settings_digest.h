/* Which settings saved state depends on, as digests that can be saved with it. */
#ifndef LOCKD_JOURNAL_SETTINGS_DIGEST_H
#define LOCKD_JOURNAL_SETTINGS_DIGEST_H

#include "conf/conf.h"

enum { GUARDED_SETTINGS = 8 };

/* How new settings differ from those of a state, the least grave first. */
enum change {
    CHANGE_NONE,
    CHANGE_METRICS, /* another address to listen on */
    CHANGE_IF_IDLE, /* leases would not carry over */
    CHANGE_RESTART,
};

void settings_digest(const struct conf *conf, uint64_t digests[GUARDED_SETTINGS]);
/* One digest of those that say where the leases are. */
uint64_t settings_digest_of_data(const struct conf *conf);
/* The key of a setting that differs in this way, or NULL. */
const char *settings_changed(const uint64_t saved[GUARDED_SETTINGS], const struct conf *conf,
                             enum change change);

#endif
