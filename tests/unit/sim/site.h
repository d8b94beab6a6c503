/* A pretend host's clocks, and the starts and ends of its daemon. */
#ifndef LOCKD_TESTS_SITE_H
#define LOCKD_TESTS_SITE_H

#include "tests/unit/sim/world.h"

usec site_clock(const struct site *site, usec at);
usec site_now(const struct site *site);
int64_t site_wall(const struct site *site);
/* The true time at which `span` will have passed by the site's clock. */
usec site_after(const struct site *site, usec span);

/* Starts a daemon, with what the last one left in `state_dir`. */
void site_start(struct site *site);
/* The daemon ends without a word. If it was dying, that happens at any point since its last batch. */
void site_kill(struct site *site);
/* Both of those. */
void site_crash(struct site *site);
void site_start_dying(struct site *site);
/* It gets SIGTERM, and ends when it is ready to. */
void site_shut_down(struct site *site);
/* Empties the `state_dir` of a host whose daemon is not running. */
void site_forget(struct site *site);
/* The same for the journal alone. */
void site_lose_journal(struct site *site);
/* The second puts the journal back as it was at the first, as a restored backup would. */
void site_mark_journal(struct site *site);
void site_roll_journal_back(struct site *site);
/* The core is saved, freed, and loaded into a new one. Requests on their way still land, in any order. */
void site_upgrade(struct site *site);

/* Writes `state_dir` when the daemon would. */
void site_save(struct site *site);
/* Fails the test if the core breaks one of its invariants. */
void site_audit(const struct site *site);

#endif
