/* Which settings saved state depends on, as digests that can be saved with it. */
#ifndef LOCKD_JOURNAL_SETTINGS_DIGEST_H
#define LOCKD_JOURNAL_SETTINGS_DIGEST_H

#include "conf/conf.h"

/* Those that format 1 lacks come last, and have the digest 0 at the value that lockd 1.0 always used. */
enum { GUARDED_SETTINGS = 9, FORMAT_1_GUARDED_SETTINGS = 8 };

/* What a change of a setting means for an upgrade. */
enum setting_change {
    CHANGE_METRICS, /* the new address must be free */
    CHANGE_IF_IDLE, /* leases would not carry over, so there must be none */
    CHANGE_RESTART, /* it is refused */
};

void settings_digest(const struct conf *conf, uint64_t digests[GUARDED_SETTINGS]);
/* One digest of those that say where the leases are. */
uint64_t settings_digest_of_data(const struct conf *conf);
/* The name of a setting of this kind that differs from `saved`, or NULL. */
const char *settings_changed(const uint64_t saved[GUARDED_SETTINGS], const struct conf *conf,
                             enum setting_change change);

#endif
