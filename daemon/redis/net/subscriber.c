/* The connection that waits for published messages, on whichever server it is pointed at. */
#include "daemon/redis/net/subscriber.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/redis/net/refusal.h"

struct subscriber {
    const struct link_options *options;
    struct upstream_hooks hooks;
    char **names; /* the channel, then the patterns */
    size_t name_count, unanswered;
    struct target target;
    char id[SERVER_ID_SIZE]; /* behind a proxy, only this tells two servers apart */
    struct link *link;
    usec node_up_at; /* link_up_at() of the node that it was last pointed at */
    struct event *retry;
    struct failure refusal;           /* in the present round of subscribing */
    char reported[FAILURE_TEXT_SIZE]; /* the latest cause given to `listening` */
    bool listening;
};

static void state_report(struct subscriber *subscriber, const char *cause) {
    if (cause && !subscriber->listening && strcmp(cause, subscriber->reported) == 0)
        return;
    subscriber->listening = !cause;
    snprintf(subscriber->reported, sizeof subscriber->reported, "%s", cause ? cause : "");
    if (subscriber->hooks.listening)
        subscriber->hooks.listening(subscriber->hooks.context, cause);
}

static void on_subscribed(void *context, const redisReply *reply) {
    struct subscriber *subscriber = context;
    if (reply && reply->type == REDIS_REPLY_ERROR) {
        struct failure why;
        if (refusal_explain(reply->str, &why) != REFUSAL_OTHER) {
            link_drop(subscriber->link, why.kind, why.text);
            return;
        }
        link_explain(subscriber->link, why.kind, why.text, &subscriber->refusal);
    } else if (!link_expect(subscriber->link, reply, REDIS_REPLY_ARRAY)) {
        return;
    }
    if (--subscriber->unanswered > 0)
        return;
    const char *refusal = subscriber->refusal.kind ? subscriber->refusal.text : NULL;
    if (refusal) {
        if (subscriber->hooks.listening && strcmp(refusal, subscriber->reported) != 0)
            log_line(LOG_WARNING, "%s; waiters will poll until lockd may subscribe", refusal);
        timer_set(subscriber->retry, 4 * subscriber->options->ping_interval);
    }
    state_report(subscriber, refusal);
}

/* One command a name, so that a refused one doesn't cost the others. */
static void on_opened(void *context) {
    struct subscriber *subscriber = context;
    event_del(subscriber->retry);
    failure_clear(&subscriber->refusal);
    subscriber->unanswered = subscriber->name_count;
    for (size_t i = 0; i < subscriber->name_count; i++) {
        const char *name = subscriber->names[i];
        /* SUBSCRIBE where it will do: an ACL allows PSUBSCRIBE only for the very patterns that it lists. */
        const char *verb = i > 0 && strpbrk(name, "*?[\\") ? "PSUBSCRIBE" : "SUBSCRIBE";
        link_ask(subscriber->link, (const char *[]){verb, name, NULL}, on_subscribed, subscriber);
    }
}

static void on_retry(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct subscriber *subscriber = context;
    if (link_is_up(subscriber->link))
        on_opened(subscriber);
}

static void on_failed(void *context) {
    struct subscriber *subscriber = context;
    state_report(subscriber, link_failure(subscriber->link)->text);
}

static void on_message(void *context, const char *channel, const char *payload) {
    struct subscriber *subscriber = context;
    subscriber->hooks.message(subscriber->hooks.context, channel, payload);
}

bool subscriber_is_at(const struct subscriber *subscriber, const struct node *node) {
    if (!target_equal(&subscriber->target, &node->target) || strcmp(subscriber->id, node->identity.id) != 0)
        return false;
    struct target target = link_target(node->link);
    return strcmp(subscriber->target.ip, target.ip) == 0;
}

void subscriber_point(struct subscriber *subscriber, const struct node *node) {
    static const struct link_hooks hooks = {on_opened, on_failed, on_message};
    bool reconnected = subscriber->node_up_at != link_up_at(node->link);
    subscriber->node_up_at = link_up_at(node->link);
    if (subscriber_is_at(subscriber, node)) {
        if (reconnected)
            link_drop_if_stalled(subscriber->link, "it is silent, while a new connection works");
        return;
    }
    if (subscriber->link)
        link_free(subscriber->link);
    /* By IP address: a second lookup of the name might lead to another server. */
    subscriber->target = link_target(node->link);
    memcpy(subscriber->id, node->identity.id, sizeof subscriber->id);
    subscriber->link = link_new(subscriber->options, &subscriber->target, &hooks, subscriber);
    if (subscriber->listening)
        state_report(subscriber, "the subscription is moving to another server");
}

struct subscriber *subscriber_new(const struct link_options *options,
                                  const struct subscriptions *subscriptions,
                                  const struct upstream_hooks *hooks) {
    struct subscriber *subscriber = memory_new(sizeof *subscriber);
    subscriber->options = options;
    subscriber->hooks = *hooks;
    subscriber->retry = must(evtimer_new(options->stream.base, on_retry, subscriber));
    size_t count = 1;
    while (subscriptions->patterns && subscriptions->patterns[count - 1])
        count++;
    subscriber->names = memory_new(count * sizeof(char *));
    subscriber->name_count = count;
    for (size_t i = 0; i < count; i++)
        subscriber->names[i] = must(strdup(i ? subscriptions->patterns[i - 1] : subscriptions->channel));
    return subscriber;
}

void subscriber_free(struct subscriber *subscriber) {
    if (!subscriber)
        return;
    if (subscriber->link)
        link_free(subscriber->link);
    event_free(subscriber->retry);
    for (size_t i = 0; i < subscriber->name_count; i++)
        free(subscriber->names[i]);
    free(subscriber->names);
    free(subscriber);
}
