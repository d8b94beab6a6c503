/* Counts the votes of the sentinels, or of a Cluster's nodes, on who is a slot's primary. */
#include "daemon/redis/net/quorum.h"

#include <assert.h>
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
    assert(primary);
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
    /* The Boyer-Moore majority algorithm: only the one left leading can have a majority. */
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

/* Of the nodes with this id, the one whose votes count: the first that answers, else the first. */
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

/* An address that has never answered may or may not be one of the voters that the others list. So the
 * number of voters is the largest of the counts that are sure to hold no voter twice. */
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
    /* A voter's list is forgotten when it falls silent. So the count may shrink only while a majority
     * answers, or a minority could become one. */
    if (listed > network->listed || quorum_is_reachable(network))
        network->listed = listed;
    network->voter_count = MAX(network->listed, MAX(configured, answers_count(network)));
}

/* `cause` is why one of the voters does not answer, or NULL. */
static void minority_explain(const struct network *network, const struct failure *cause,
                             struct failure *why) {
    bool sentinels = network->topology == TOPOLOGY_SENTINEL;
    enum failure_kind kind = sentinels ? FAILURE_NO_QUORUM : FAILURE_CLUSTER_MINORITY;
    /* A wrong password, say, is the thing to mend. */
    if (cause && cause->kind != FAILURE_NETWORK && cause->kind != FAILURE_OTHER)
        kind = cause->kind;
    failure_set(why, kind, "only %zu of the %zu %s answer, which is no majority%s%s%.400s",
                answers_count(network), network->voter_count, sentinels ? "sentinels" : "Cluster nodes",
                sentinels ? "" : " (replicas count, and so do lost nodes until CLUSTER FORGET)",
                cause ? "; " : "", cause ? cause->text : "");
}

void quorum_explain(const struct network *network, struct failure *why) {
    bool sentinels = network->topology == TOPOLOGY_SENTINEL;
    const struct failure *first = NULL;
    bool any_vote = false;
    const struct node *voter;
    TAILQ_FOREACH (voter, &network->nodes, entry) {
        any_vote |= voter->vote_count > 0;
        if (voter->asked_at || !voter->is_voter)
            continue;
        const struct failure *trouble = node_trouble(voter);
        if (!trouble)
            trouble = link_failure(voter->link);
        if (!trouble->kind) {
            failure_clear(why);
            return;
        }
        if (!first)
            first = trouble;
    }
    bool reachable = quorum_is_reachable(network);
    if (reachable && !any_vote)
        failure_set(why, FAILURE_OTHER, "the Cluster has no slots assigned");
    else if (reachable && sentinels)
        failure_set(why, FAILURE_NO_QUORUM, "no majority of the sentinels names one primary");
    else if (reachable)
        failure_set(why, FAILURE_OTHER,
                    "no majority of the Cluster nodes names one primary for the lock's slot");
    else if (!sentinels && !network->listed && first)
        *why = *first;
    else
        minority_explain(network, first, why);
}
