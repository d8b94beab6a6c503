/* A TCP relay on loopback that plays the network between a daemon and Redis. It is a process of its own,
 * and each call returns once the change is in force. Requests flow to the target, replies from it. */
#ifndef LOCKD_TESTS_RELAY_H
#define LOCKD_TESTS_RELAY_H

#include "tests/support/child.h"

struct relay {
    int port;
    const char *url;
    struct child *child;
    int control;
    struct relay_state *state;
};

enum {
    RELAY_REQUESTS = 1,
    RELAY_REPLIES = 2,
    RELAY_BOTH = 3,
    RELAY_PEERS_ONLY = 4, /* spare all links but those opened by replicas and sentinels */
};

struct relay *relay_start(int target_port);
/* For links opened from now on. */
void relay_retarget(struct relay *relay, int target_port);
/* Each way, so a round trip grows by twice this. */
void relay_delay(struct relay *relay, usec one_way);

/* Until healed, cuts, holds and forgetting touch only links with `greeting` among their first bytes, such
 * as the password of one daemon. */
void relay_single_out(struct relay *relay, const char *greeting);

/* Resets every link, losing what is on the way. New links work. */
void relay_cut(struct relay *relay);
/* Cuts, and refuses new links until healed. */
void relay_refuse(struct relay *relay);
/* Stalls these directions on old and new links, until healed. RELAY_BOTH is a black hole. */
void relay_hold(struct relay *relay, int directions);
/* The present links swallow everything for good and never close, as behind a middlebox that forgot them. */
void relay_forget_links(struct relay *relay);

/* These three act on requests that contain `part`, and count them in relay_matches(). One at a time. */
void relay_watch(struct relay *relay, const char *part);
/* Stalls these directions of each link from such a request on, until healed. */
void relay_hold_from(struct relay *relay, const char *part, int directions);
/* Lets the next such request through, then resets its link instead of passing on the reply. */
void relay_drop_reply(struct relay *relay, const char *part);
int64_t relay_matches(const struct relay *relay);

/* Ends all holding and refusing, and delivers what was held. The delay stays. */
void relay_heal(struct relay *relay);

/* Links opened so far. */
int64_t relay_links(const struct relay *relay);

#endif
