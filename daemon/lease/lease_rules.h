/* What lease_rules.c offers to lease.c alone. */
#ifndef LOCKD_LEASE_LEASE_RULES_H
#define LOCKD_LEASE_LEASE_RULES_H

#include "daemon/lease/lease.h"

/* The TTL that leaves `span` of validity when the answer comes, in whole milliseconds; 0 for none. */
usec lease_ttl_for(const struct lease *lease, const struct session *session, usec span);
bool lease_should_be_strict(const struct lease *lease, const struct lease_context *context);
/* When idle places should be given up; 0 for at once. */
usec lease_release_at(const struct lease *lease, const struct lease_context *context);
/* When Redis should get a new description of the clients, or NEVER. */
usec lease_describe_at(const struct lease *lease, const struct lease_context *context);
/* When holders must be told that the renewals of a Redisson name's lease have failed; else NEVER. */
usec lease_warn_at(const struct lease *lease, const struct session *session);

#endif
