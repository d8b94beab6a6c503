/* The rules that both the steps of a lease and the questions about it use. Private to this folder. */
#ifndef LOCKD_LEASE_LEASE_RULES_H
#define LOCKD_LEASE_LEASE_RULES_H

#include "daemon/lease/lease.h"

/* The TTL that leaves `span` of validity when the answer comes, in whole milliseconds; 0 for none. */
usec lease_ttl_for(const struct lease *lease, const struct session *session, usec span);
bool lease_should_be_strict(const struct lease *lease, const struct lease_context *context);
/* When idle places should go back. */
usec lease_release_at(const struct lease *lease, const struct lease_context *context);
usec lease_describe_at(const struct lease *lease, const struct lease_context *context);
/* When holders must hear that a lease which is renewed by itself has not been. */
usec lease_warn_at(const struct lease *lease, const struct session *session);

#endif
