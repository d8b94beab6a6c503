/* A connection to one server that keeps itself alive: it logs in, pairs replies with commands, notices
 * silence, and dials again. */
#include "daemon/redis/net/link.h"

#include "conf/conf.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/redis/net/decoder.h"
#include "daemon/redis/net/refusal.h"

#include <assert.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/random.h>

#define BACKOFF_MIN (5 * MSEC)
#define STEADY_AFTER SEC /* a link that fails sooner is flapping: it backs off, and isn't logged as back */
#define LOG_PAUSE (10 * SEC)

enum { DIALS_PER_LOOKUP = 5 }; /* about; quick retries must not flood the name servers */

/* A command that has been sent, and not answered. */
struct awaited {
    STAILQ_ENTRY(awaited) entry;
    usec sent_at;
    reply_handler *handler;
    void *context;
};

/* Waiting to dial (no stream) -> dialling -> logging in (the stream is open) -> up, and from any of them
 * back. */
struct link {
    const struct link_options *options;
    const struct link_hooks *hooks;
    void *context;
    struct target target;
    struct stream *stream;
    struct decoder *decoder;
    bool up;
    STAILQ_HEAD(, awaited) awaited;

    /* One timer serves for dialling, pings and the deadline. Commands never touch it, so they stay cheap. */
    struct event *timer;
    usec timer_at, heard_at, up_at, backoff;
    bool extended; /* the present deadline has had its one extension */
    bool ever_heard;
    usec failing_since; /* 0 until it first fails */
    struct addresses addresses;
    size_t first_address;

    struct failure failure;
    char logged[FAILURE_TEXT_SIZE]; /* the last failure that was logged, until the link is back */
    usec logged_at;
};

static void timer_arm(struct link *link, usec now, usec at) {
    link->timer_at = at;
    timer_set(link->timer, at - now);
}

usec gap_jitter(usec gap) {
    uint32_t noise;
    if (getrandom(&noise, sizeof noise, GRND_NONBLOCK) != sizeof noise)
        return gap;
    return gap - noise % (gap / 4 + 1);
}

static usec link_retry_gap(const struct link *link, usec now) {
    bool urgent = !link->failing_since || now < link->failing_since + URGENT_FOR;
    return urgent ? link->options->retry_gap : link->options->backoff_max;
}

void link_explain(const struct link *link, enum failure_kind kind, const char *why, struct failure *failure) {
    failure_set(failure, kind, "%s at %s: %.350s", link->options->label, link->target.text, why);
}

void link_send(struct link *link, const char *bytes, size_t size, reply_handler *handler, void *context) {
    assert(link->stream);
    struct awaited *awaited = must(malloc(sizeof *awaited));
    *awaited = (struct awaited){.sent_at = clock_now(), .handler = handler, .context = context};
    STAILQ_INSERT_TAIL(&link->awaited, awaited, entry);
    stream_write(link->stream, bytes, size);
}

void link_ask(struct link *link, const char **words, reply_handler *handler, void *context) {
    int count = 0;
    while (words[count])
        count++;
    char *bytes = NULL;
    long long size = redisFormatCommandArgv(&bytes, count, words, NULL);
    link_send(link, must(bytes), (size_t)size, handler, context);
    redisFreeCommand(bytes);
}

void link_drop(struct link *link, enum failure_kind kind, const char *why) {
    if (link->stream)
        stream_fail(link->stream, kind, why);
}

void link_move(struct link *link, const struct addresses *addresses, size_t index, const char *why) {
    assert(index < addresses->count);
    link->addresses = (struct addresses){addresses->asked_at, clock_now(), 1, {addresses->at[index]}};
    link->backoff = 0;
    link_drop(link, FAILURE_NETWORK, why);
}

bool link_is_stalled(const struct link *link) {
    const struct awaited *oldest = STAILQ_FIRST(&link->awaited);
    return oldest && clock_now() > MAX(oldest->sent_at, link->heard_at) + link->options->retry_gap;
}

void link_drop_if_stalled(struct link *link, const char *why) {
    if (link_is_stalled(link))
        link_drop(link, FAILURE_NETWORK, why);
}

static void link_drop_nonsense(struct link *link, const char *what) {
    char why[FAILURE_TEXT_SIZE];
    snprintf(why, sizeof why, "it sent nonsense (%s); is this a Redis port?", what);
    link_drop(link, FAILURE_OTHER, why);
}

bool link_expect(struct link *link, const redisReply *reply, int type) {
    if (!reply || reply->type == type)
        return reply != NULL;
    if (reply->type == REDIS_REPLY_ERROR) {
        struct failure why;
        refusal_explain(reply->str, &why);
        link_drop(link, why.kind, why.text);
    } else {
        link_drop_nonsense(link, "a reply of the wrong type");
    }
    return false;
}

static void oldest_answer(struct link *link, const redisReply *reply) {
    struct awaited *oldest = STAILQ_FIRST(&link->awaited);
    STAILQ_REMOVE_HEAD(&link->awaited, entry);
    if (oldest->handler)
        oldest->handler(oldest->context, reply);
    free(oldest);
}

static void login_continue(struct link *link) {
    if (!STAILQ_EMPTY(&link->awaited))
        return;
    link->up = true;
    link->up_at = clock_now();
    link->hooks->opened(link->context);
}

static void login_refused(struct link *link, const char *error) {
    struct failure why;
    refusal_explain_login(error, &why);
    link_drop(link, why.kind, why.text);
}

static void on_selected(void *context, const redisReply *reply) {
    if (link_expect(context, reply, REDIS_REPLY_STATUS))
        login_continue(context);
}

static void on_authenticated(void *context, const redisReply *reply) {
    if (reply && reply->type == REDIS_REPLY_ERROR)
        login_refused(context, reply->str);
    else
        on_selected(context, reply);
}

static void on_opened(void *context) {
    struct link *link = context;
    const struct link_options *options = link->options;
    link->decoder = decoder_new();
    link->heard_at = clock_now();
    link->extended = false;
    timer_arm(link, link->heard_at, link->heard_at + options->ping_interval);

    char *newer = NULL;
    conf_read_password(options->password_file, &newer);
    const char *password = newer ? newer : options->password;
    if (options->user)
        link_ask(link, (const char *[]){"AUTH", options->user, password ? password : "", NULL},
                 on_authenticated, link);
    else if (password)
        link_ask(link, (const char *[]){"AUTH", password, NULL}, on_authenticated, link);
    free(newer);

    /* Channels are the same in every database. */
    if (options->db && !link->hooks->message) {
        char db[16];
        snprintf(db, sizeof db, "%u", options->db);
        link_ask(link, (const char *[]){"SELECT", db, NULL}, on_selected, link);
    }
    login_continue(link);
}

static bool message_deliver(const struct link *link, const redisReply *reply) {
    const redisReply *kind = reply_element(reply, 0, REDIS_REPLY_STRING);
    if (!kind || (strcmp(kind->str, "message") != 0 && strcmp(kind->str, "pmessage") != 0))
        return false;
    const redisReply *channel = reply_element(reply, reply->elements - 2, REDIS_REPLY_STRING);
    const redisReply *payload = reply_element(reply, reply->elements - 1, REDIS_REPLY_STRING);
    if (channel && payload)
        link->hooks->message(link->context, channel->str, payload->str);
    return true;
}

/* A server that turns a connection away sends an error before any command. */
static void unexpected_reply(struct link *link, const redisReply *reply) {
    if (reply->type == REDIS_REPLY_ERROR)
        login_refused(link, reply->str);
    else
        link_drop_nonsense(link, "a reply to no command");
}

static void on_received(void *context, const char *bytes, size_t size) {
    struct link *link = context;
    const char *error = NULL;
    redisReply *reply;
    usec now = clock_now();
    decoder_feed(link->decoder, bytes, size);
    while (stream_is_open(link->stream) && (reply = decoder_next(link->decoder, &error))) {
        link->heard_at = now;
        link->ever_heard = true;
        link->extended = false;
        if (!link->hooks->message || !message_deliver(link, reply)) {
            if (STAILQ_EMPTY(&link->awaited))
                unexpected_reply(link, reply);
            else
                oldest_answer(link, reply);
        }
        freeReplyObject(reply);
    }
    if (error)
        link_drop_nonsense(link, error);
}

static void link_hang_up(struct link *link) {
    link->up = false;
    while (!STAILQ_EMPTY(&link->awaited))
        oldest_answer(link, NULL);
    if (link->stream)
        stream_free(link->stream);
    if (link->decoder)
        decoder_free(link->decoder);
    link->stream = NULL;
    link->decoder = NULL;
}

static void trouble_log(struct link *link, usec now) {
    if (link->options->single_use)
        return;
    if (*link->logged && (strcmp(link->logged, link->failure.text) == 0 || now < link->logged_at + LOG_PAUSE))
        return;
    log_line(link->hooks->message ? LOG_DEBUG : LOG_WARNING, "%s", link->failure.text);
    memcpy(link->logged, link->failure.text, sizeof link->logged);
    link->logged_at = now;
}

static void on_failed(void *context, const struct failure *why) {
    struct link *link = context;
    usec now = clock_now();
    struct failure hinted;
    if (link->decoder && !link->ever_heard && !link->options->stream.tls && stream_was_closed(link->stream)) {
        failure_set(&hinted, FAILURE_TLS, "%s without a word (a TLS port needs rediss://)", why->text);
        why = &hinted;
    }
    link_explain(link, why->kind, why->text, &link->failure);
    trouble_log(link, now);
    bool was_steady = link->up && now >= link->up_at + STEADY_AFTER;
    if (was_steady || !link->failing_since)
        link->failing_since = now;
    if (!was_steady)
        link->first_address++; /* this one may take connections and be of no use */
    usec longest = stream_was_answered(link->stream) ? link->options->backoff_max : link_retry_gap(link, now);
    link->backoff = was_steady ? 0 : MIN(MAX(2 * link->backoff, BACKOFF_MIN), longest);
    link_hang_up(link);
    if (link->options->single_use)
        event_del(link->timer);
    else
        timer_arm(link, now, now + gap_jitter(link->backoff));
    link->hooks->failed(link->context);
}

static void link_dial(struct link *link, usec now) {
    static const struct stream_hooks hooks = {on_opened, on_received, on_failed};
    usec gap = link_retry_gap(link, now);
    if (now > link->addresses.answered_at + DIALS_PER_LOOKUP * link->options->retry_gap)
        link->addresses.count = 0;
    struct dial_plan plan = {&link->addresses, link->first_address, gap};
    link->stream = stream_new(&link->options->stream, &link->target, plan, &hooks, link);
    /* A little after the first address has had its time, so that a plain time-out is reported as one. */
    timer_arm(link, now, now + link->options->stream.timeout * 9 / 8);
}

/* A server that is working through a backlog gets longer, though not for ever. */
static usec link_deadline(const struct link *link) {
    const struct awaited *oldest = STAILQ_FIRST(&link->awaited);
    usec timeout = link->options->stream.timeout;
    if (!oldest)
        return NEVER;
    return MIN(MAX(oldest->sent_at, link->heard_at) + timeout, oldest->sent_at + 3 * timeout);
}

static void link_check_alive(struct link *link, usec now) {
    const struct link_options *options = link->options;
    usec timeout = options->stream.timeout;
    if (now >= link_deadline(link))
        stream_poll(link->stream);
    if (now >= link_deadline(link)) {
        /* A late timer means that this process stood still, perhaps with the command half written. */
        if (now > link->timer_at + timeout / 8 && !link->extended) {
            link->extended = true;
            timer_arm(link, now, now + timeout / 2);
        } else {
            char why[64];
            snprintf(why, sizeof why, "no answer within %d ms", (int)(timeout / MSEC));
            link_drop(link, FAILURE_NETWORK, why);
        }
        return;
    }
    if (link->up && *link->logged && now >= link->up_at + STEADY_AFTER && link->heard_at > link->up_at) {
        log_line(link->hooks->message ? LOG_DEBUG : LOG_NOTICE, "%s at %s is back", options->label,
                 link->target.text);
        *link->logged = 0;
    }
    usec ping_at = link->heard_at + options->ping_interval;
    /* Even a refusal shows that the server is there. */
    if (now >= ping_at && STAILQ_EMPTY(&link->awaited))
        link_ask(link, (const char *[]){"PING", NULL}, NULL, NULL);
    timer_arm(link, now, MIN(link_deadline(link), ping_at > now ? ping_at : now + options->ping_interval));
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct link *link = context;
    usec now = clock_now();
    if (!link->stream) {
        link_dial(link, now);
    } else if (stream_is_open(link->stream)) {
        link_check_alive(link, now);
    } else if (stream_is_looking_up(link->stream) || !link->failure.kind) {
        /* The attempt goes on, since a slow answer is better than none, but nobody should wait for it. */
        link_explain(link, FAILURE_NETWORK,
                     stream_is_looking_up(link->stream) ? "the DNS resolver is slow to answer"
                                                        : "it is slow to take the connection",
                     &link->failure);
        trouble_log(link, now);
        link->hooks->failed(link->context);
    }
}

struct link *link_new(const struct link_options *options, const struct target *target,
                      const struct link_hooks *hooks, void *context) {
    struct link *link = memory_new(sizeof *link);
    link->options = options;
    link->hooks = hooks;
    link->context = context;
    link->target = *target;
    link->ever_heard = options->single_use; /* then another link with these settings has heard it */
    STAILQ_INIT(&link->awaited);
    link->timer = must(evtimer_new(options->stream.base, on_timer, link));
    link_dial(link, clock_now());
    return link;
}

void link_free(struct link *link) {
    link_explain(link, FAILURE_OTHER, "lockd has stopped using it", &link->failure);
    link_hang_up(link);
    event_free(link->timer);
    free(link);
}

bool link_is_up(const struct link *link) {
    return link->up;
}

const struct failure *link_failure(const struct link *link) {
    return &link->failure;
}

usec link_up_at(const struct link *link) {
    return link->up_at;
}

const struct addresses *link_addresses(const struct link *link) {
    return &link->addresses;
}

struct target link_target(const struct link *link) {
    struct target target = link->target;
    if (link->up)
        snprintf(target.ip, sizeof target.ip, "%s", stream_ip(link->stream));
    return target;
}
