/* Counts the votes of the sentinels, or of a Cluster's primaries, on who is a slot's primary. */
#include "daemon/redis/net/witness.h"

#include <stdlib.h>

static int claim_locate(const void *key, const void *element) {
    unsigned slot = *(const unsigned *)key;
    const struct claim *claim = element;
    return slot < claim->first ? -1 : slot > claim->last;
}

struct node *witness_names(const struct node *witness, unsigned slot) {
    if (witness->claim_count == 0)
        return NULL;
    const struct claim *claim =
        bsearch(&slot, witness->claims, witness->claim_count, sizeof *claim, claim_locate);
    return claim ? claim->primary : NULL;
}

static size_t majority_size(const struct network *network) {
    return network->electorate / 2 + 1;
}

static int newest_first(const void *a, const void *b) {
    usec left = *(const usec *)a;
    usec right = *(const usec *)b;
    return (left < right) - (left > right);
}

usec witness_trust(const struct network *network, unsigned slot, const struct node *primary) {
    usec votes[NODES_MAX];
    size_t count = 0;
    const struct node *witness;
    TAILQ_FOREACH (witness, &network->nodes, entry)
        if (witness->elector && witness_names(witness, slot) == primary)
            votes[count++] = witness->asked_at;
    if (count < majority_size(network))
        return 0;
    qsort(votes, count, sizeof *votes, newest_first);
    return votes[majority_size(network) - 1];
}

struct node *witness_verdict(const struct network *network, unsigned slot) {
    /* Boyer and Moore's vote: only the one left leading can have a majority. */
    struct node *leader = NULL;
    size_t lead = 0;
    const struct node *witness;
    TAILQ_FOREACH (witness, &network->nodes, entry) {
        struct node *named = witness->elector ? witness_names(witness, slot) : NULL;
        if (!named)
            continue;
        if (lead == 0)
            leader = named;
        lead = named == leader ? lead + 1 : lead - 1;
    }
    return leader && witness_trust(network, slot, leader) ? leader : NULL;
}

bool witness_backs(const struct network *network, const struct node *primary) {
    const struct node *witness;
    TAILQ_FOREACH (witness, &network->nodes, entry)
        for (size_t i = 0; i < witness->claim_count; i++)
            if (witness->claims[i].primary == primary &&
                witness_trust(network, witness->claims[i].first, primary))
                return true;
    return false;
}

static size_t answers_count(const struct network *network) {
    size_t count = 0;
    const struct node *witness;
    TAILQ_FOREACH (witness, &network->nodes, entry)
        count += witness->elector && witness->asked_at;
    return count;
}

bool witness_quorum(const struct network *network) {
    return answers_count(network) >= majority_size(network);
}

void witness_explain(const struct network *network, char cause[CAUSE_SIZE]) {
    bool sentinels = network->topology == TOPOLOGY_SENTINEL;
    const char *kind = sentinels ? "sentinels" : "Cluster's primaries";
    const char *failure = NULL;
    const struct node *witness;
    TAILQ_FOREACH (witness, &network->nodes, entry) {
        if (witness->asked_at || (network->electorate && !witness->elector))
            continue;
        const char *trouble = node_trouble(witness);
        if (!trouble)
            trouble = link_cause(witness->link);
        if (!*trouble) {
            *cause = 0;
            return;
        }
        if (!failure)
            failure = trouble;
    }
    if (witness_quorum(network))
        snprintf(cause, CAUSE_SIZE, "no majority of the %s names one primary%s", kind,
                 sentinels ? "" : " for the lock's slot");
    else if (network->electorate == 0)
        snprintf(cause, CAUSE_SIZE, "%s", failure ? failure : "the Cluster has no slots assigned");
    else
        snprintf(cause, CAUSE_SIZE, "only %zu of the %zu %s answer, which is no majority%s%.500s",
                 answers_count(network), network->electorate, kind, failure ? "; " : "",
                 failure ? failure : "");
}
