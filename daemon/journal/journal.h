/* Keeps the core's records in `state_dir`, so that the next daemon can go on where this one ended.
 *
 * Of two files, one is complete. When it has grown to several times the state's size, the state is written to
 * the other a little at a time, while changes go to both. A journal that is in any doubt is not used: the
 * daemon then starts as a new host, and the old one's locks stay taken until its session is dead. */
#ifndef LOCKD_JOURNAL_JOURNAL_H
#define LOCKD_JOURNAL_JOURNAL_H

#include "daemon/core/saved.h"

struct conf;
struct journal;

/* An upgrade brings its own records, and so clears `read_records`. It never fails: without a usable folder
 * the daemon runs with no journal, and says so. `conf` must outlive it. */
struct journal *journal_open(const struct conf *conf, bool read_records);
/* Takes NULL. The files stay as they are. */
void journal_close(struct journal *journal);

/* The id of the host whose state it has, or NULL. */
const char *journal_host_id(const struct journal *journal);
/* Loads that state into a new core with that id. `alive_files` is from server_alive_files(). */
bool journal_load(struct journal *journal, struct core *core, uint64_t alive_files);

/* Writes the core's state, and from then on its changes. */
void journal_start(struct journal *journal, struct core *core, const char *host_id, uint64_t alive_files);
/* Call it in each turn of the loop. Returns when it next has work. */
usec journal_turn(struct journal *journal, usec now);
/* Leaves the next daemon no journal. */
void journal_discard(struct journal *journal);
/* False while it cannot be written. */
bool journal_is_kept(const struct journal *journal);

#endif
