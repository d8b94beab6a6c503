/* Saves and loads sessions, leases and the ledger for an upgrade. Each `_fields` call serves both directions.
 * Operations that were under way count as failed. */
#ifndef LOCKD_LEASE_SNAPSHOT_H
#define LOCKD_LEASE_SNAPSHOT_H

#include "daemon/base/tape.h"
#include "daemon/lease/lease.h"
#include "daemon/lease/ledger.h"

void session_fields(struct tape *tape, struct session *session);
void lease_fields(struct tape *tape, struct lease *lease);
void ledger_fields(struct tape *tape, struct ledger *ledger);

/* For leases of storage format 1. The first takes its id, kind, places and TTL from `old`. The second makes a
 * session that has yet to join end no later than this. */
void lease_adopt(struct lease *lease, const struct lease *old);
void session_adopt(struct session *session, usec valid_until);

#endif
