/* Finds the primary where there are no voters. */
#include "daemon/redis/net/chain.h"

#include "daemon/redis/net/tls.h"

#include <sys/param.h>

enum { CHAIN_MAX = 4 }; /* replicas on the way */

struct node *chain_follow(struct network *network) {
    struct node *node = network->seed;
    for (int hops = 0; hops < CHAIN_MAX && node->identity.replica && node->replica_of.port; hops++) {
        struct node *next = node_get(network, &node->replica_of, false);
        if (!next)
            break;
        node = next;
    }
    return node;
}

/* Any step of the way may since have changed, and led another daemon elsewhere. So the chain is trusted
 * only up to its oldest confirmation. */
struct chain chain_read(const struct network *network) {
    struct chain chain = {.trusted_at = NEVER};
    const struct node *node = network->seed;
    for (int hops = 0; node && hops <= CHAIN_MAX; hops++) {
        chain.uses_dns |= node->target.port && tls_host_is_name(node->target.host);
        if (node->watch) {
            chain.trusted_at = MIN(chain.trusted_at, address_watch_confirmed_at(node->watch));
            chain.doubt = chain.doubt ? chain.doubt : address_watch_doubt(node->watch);
            chain.trouble = chain.trouble ? chain.trouble : address_watch_trouble(node->watch);
        }
        if (!node->identity.replica) {
            chain.primary = node;
            break;
        }
        chain.trusted_at = MIN(chain.trusted_at, node->role_asked_at);
        node = node->replica_of.port ? node_find(network, &node->replica_of, false) : NULL;
    }
    return chain;
}
