/* Counts the votes of the sentinels, or of a Cluster's nodes, on who is a slot's primary. */
#include "daemon/redis/net/witness.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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
    if (network->topology == TOPOLOGY_SENTINEL)
        return witness_trust(network, 0, primary) != 0;
    for (size_t i = 0; i < primary->claim_count; i++)
        if (primary->claims[i].primary == primary &&
            witness_trust(network, primary->claims[i].first, primary))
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

static bool node_is_witness(const struct node *node) {
    return node->sentinel || node->network->topology == TOPOLOGY_CLUSTER;
}

/* The node that speaks for the witness of this id: the first that answers, else the first. */
static const struct node *speaker_find(const struct network *network, const char *id) {
    const struct node *first = NULL;
    const struct node *node;
    TAILQ_FOREACH (node, &network->nodes, entry) {
        if (!node_is_witness(node) || strcmp(node->id, id) != 0)
            continue;
        if (node->asked_at)
            return node;
        if (!first)
            first = node;
    }
    return first;
}

/* An address that has never answered may or may not be one of the witnesses that the others list. So the
 * electorate is the largest of the counts that are sure to hold no witness twice. */
void witness_census(struct network *network) {
    size_t configured = 0;
    size_t listed = 0;
    struct node *node;
    TAILQ_FOREACH (node, &network->nodes, entry) {
        node->elector = node_is_witness(node) && (!*node->id || speaker_find(network, node->id) == node);
        configured += node->elector && node->configured;
        listed = MAX(listed, node->listed);
    }
    /* Witnesses that fall silent take their lists with them, and must not make a minority into a majority. */
    if (listed > network->listed || witness_quorum(network))
        network->listed = listed;
    network->electorate = MAX(network->listed, MAX(configured, answers_count(network)));
}

void witness_explain(const struct network *network, char cause[CAUSE_SIZE]) {
    bool sentinels = network->topology == TOPOLOGY_SENTINEL;
    const char *kind = sentinels ? "sentinels" : "Cluster nodes";
    const char *failure = NULL;
    bool any_claim = false;
    const struct node *witness;
    TAILQ_FOREACH (witness, &network->nodes, entry) {
        any_claim |= witness->claim_count > 0;
        if (witness->asked_at || !witness->elector)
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
    if (witness_quorum(network) && !any_claim)
        snprintf(cause, CAUSE_SIZE, "the Cluster has no slots assigned");
    else if (witness_quorum(network))
        snprintf(cause, CAUSE_SIZE, "no majority of the %s names one primary%s", kind,
                 sentinels ? "" : " for the lock's slot");
    else if (!sentinels && !network->listed && failure)
        snprintf(cause, CAUSE_SIZE, "%s", failure);
    else
        snprintf(cause, CAUSE_SIZE, "only %zu of the %zu %s answer, which is no majority%s%s%.400s",
                 answers_count(network), network->electorate, kind,
                 sentinels ? "" : " (replicas count, and so do lost nodes until CLUSTER FORGET)",
                 failure ? "; " : "", failure ? failure : "");
}
