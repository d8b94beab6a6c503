/* A client of a pretend host, which speaks in protocol lines and remembers what it was told. */
#ifndef LOCKD_TESTS_ACTOR_H
#define LOCKD_TESTS_ACTOR_H

#include "tests/unit/sim/site.h"

enum { ACTOR_NAMES_MAX = 4 };

struct actor {
    struct site *site;
    struct client *client;
    uint32_t session; /* its number, which makes its secret and its slot; or 0 */
    bool shows_life;
    bool pending;
    char line[128];       /* the last that it sent */
    struct answer answer; /* the last; `message` is not kept */
    uint64_t tokens[ACTOR_NAMES_MAX];
    unsigned losses;
    enum loss reason; /* of the last loss */
    usec loss_valid, lost_at;
    /* If set, they hear of each answer and loss, and must not call the core. */
    void (*on_answer)(struct actor *actor);
    void (*on_loss)(struct actor *actor, const struct claim_view *claim);
};

extern const struct core_sink actor_sink;

void actor_connect(struct actor *actor, struct site *site);
/* Each connection starts a session once it has one. It ends with actor_end_session(), as if the process did.
 */
void actor_new_session(struct actor *actor, bool shows_life);
void actor_end_session(struct actor *actor);
void actor_close(struct actor *actor);
void actor_send(struct actor *actor, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
