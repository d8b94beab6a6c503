/* A client: one connection, or with a session one connection after another.
 *
 *     connected --closes--> leaving --its claims are released--> freed
 *       ^    |                ^
 *       |    | the daemon     | it is seen to be dead; or that cannot be seen, and its promises have run out
 *       |    v restarts       |
 *       +-- away -------------+
 */
#ifndef LOCKD_CORE_CLIENT_H
#define LOCKD_CORE_CLIENT_H

#include "daemon/core/state.h"

struct client *client_find(const struct core *core, uint32_t uid, const char *secret);
void client_set_session(struct core *core, struct client *client, const char *secret, uint32_t slot);
/* With 0 it is no longer away. Otherwise it goes to the end of the queue for probing. */
void client_set_away(struct core *core, struct client *client, usec until);
/* Ends all its requests and claims, and answers nothing. */
void client_discard(struct core *core, struct client *client, usec now);
/* Does a bounded share of the work on clients that are leaving or away. */
void clients_clean_up(struct core *core, usec now);
usec clients_clean_up_at(const struct core *core);

#endif
