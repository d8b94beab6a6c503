/* Counts the votes of the sentinels, or of a Cluster's nodes, on who is a slot's primary. */
#include "daemon/redis/net/quorum.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static size_t majority_size(const struct network *network) {
    return network->voter_count / 2 + 1;
}

static int newest_first(const void *a, const void *b) {
    usec left = *(const usec *)a;
    usec right = *(const usec *)b;
    return (left < right) - (left > right);
}

usec quorum_trusted_at(const struct network *network, unsigned slot, const struct node *primary) {
    usec times[NODES_MAX];
    size_t count = 0;
    const struct node *voter;
    TAILQ_FOREACH (voter, &network->nodes, entry)
        if (voter->is_voter && node_vote(voter, slot) == primary)
            times[count++] = voter->asked_at;
    if (count < majority_size(network))
        return 0;
    qsort(times, count, sizeof *times, newest_first);
    return times[majority_size(network) - 1];
}

struct node *quorum_primary(const struct network *network, unsigned slot) {
    /* Boyer and Moore's vote: only the one left leading can have a majority. */
    struct node *leader = NULL;
    size_t lead = 0;
    const struct node *voter;
    TAILQ_FOREACH (voter, &network->nodes, entry) {
        struct node *named = voter->is_voter ? node_vote(voter, slot) : NULL;
        if (!named)
            continue;
        if (lead == 0)
            leader = named;
        lead = named == leader ? lead + 1 : lead - 1;
    }
    return leader && quorum_trusted_at(network, slot, leader) ? leader : NULL;
}

bool quorum_names(const struct network *network, const struct node *primary) {
    if (network->topology == TOPOLOGY_SENTINEL)
        return quorum_trusted_at(network, 0, primary) != 0;
    for (size_t i = 0; i < primary->vote_count; i++)
        if (primary->votes[i].primary == primary &&
            quorum_trusted_at(network, primary->votes[i].first, primary))
            return true;
    return false;
}

static size_t answers_count(const struct network *network) {
    size_t count = 0;
    const struct node *voter;
    TAILQ_FOREACH (voter, &network->nodes, entry)
        count += voter->is_voter && voter->asked_at;
    return count;
}

bool quorum_is_reachable(const struct network *network) {
    return answers_count(network) >= majority_size(network);
}

static bool node_may_vote(const struct node *node) {
    return node->sentinel || node->network->topology == TOPOLOGY_CLUSTER;
}

/* The node that speaks for the witness of this id: the first that answers, else the first. */
static const struct node *voter_find(const struct network *network, const char *id) {
    const struct node *first = NULL;
    const struct node *node;
    TAILQ_FOREACH (node, &network->nodes, entry) {
        if (!node_may_vote(node) || strcmp(node->identity.id, id) != 0)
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
void quorum_count_voters(struct network *network) {
    size_t configured = 0;
    size_t listed = 0;
    struct node *node;
    TAILQ_FOREACH (node, &network->nodes, entry) {
        node->is_voter =
            node_may_vote(node) && (!*node->identity.id || voter_find(network, node->identity.id) == node);
        configured += node->is_voter && node->configured;
        listed = MAX(listed, node->listed);
    }
    /* Witnesses that fall silent take their lists with them, and must not make a minority into a majority. */
    if (listed > network->listed || quorum_is_reachable(network))
        network->listed = listed;
    network->voter_count = MAX(network->listed, MAX(configured, answers_count(network)));
}

void quorum_explain(const struct network *network, char cause[CAUSE_SIZE]) {
    bool sentinels = network->topology == TOPOLOGY_SENTINEL;
    const char *kind = sentinels ? "sentinels" : "Cluster nodes";
    const char *failure = NULL;
    bool any_vote = false;
    const struct node *voter;
    TAILQ_FOREACH (voter, &network->nodes, entry) {
        any_vote |= voter->vote_count > 0;
        if (voter->asked_at || !voter->is_voter)
            continue;
        const char *trouble = node_trouble(voter);
        if (!trouble)
            trouble = link_cause(voter->link);
        if (!*trouble) {
            *cause = 0;
            return;
        }
        if (!failure)
            failure = trouble;
    }
    if (quorum_is_reachable(network) && !any_vote)
        snprintf(cause, CAUSE_SIZE, "the Cluster has no slots assigned");
    else if (quorum_is_reachable(network))
        snprintf(cause, CAUSE_SIZE, "no majority of the %s names one primary%s", kind,
                 sentinels ? "" : " for the lock's slot");
    else if (!sentinels && !network->listed && failure)
        snprintf(cause, CAUSE_SIZE, "%s", failure);
    else
        snprintf(cause, CAUSE_SIZE, "only %zu of the %zu %s answer, which is no majority%s%s%.400s",
                 answers_count(network), network->voter_count, kind,
                 sentinels ? "" : " (replicas count, and so do lost nodes until CLUSTER FORGET)",
                 failure ? "; " : "", failure ? failure : "");
}
