/* Finds the other daemons by a roll call over pub/sub.
 *
 *     on NAMESPACE:fleet        ?daemon=ID round=N
 *     on NAMESPACE:host:ID      !round=N db=D FIELDS...
 *
 * Channels ignore the database, so fleets that differ only in that hear each other. */
#include "daemon/redis/inspect/fleet.h"

#include "conf/conf.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/redis/inspect/inspect.h"

#include <inttypes.h>

/* Each call costs every daemon a message, so one client must not set them off without pause. */
#define CALL_GAP (50 * MSEC)
#define REDIS_WAIT SEC
#define ANSWER_WAIT (500 * MSEC)
/* A Cluster does not say how many heard the call, so this is always waited out. */
#define CLUSTER_WAIT (200 * MSEC)

enum { DAEMONS_MAX = 10000, REPLIES_UNDER_WAY_MAX = 256 };

struct fleet {
    struct store *store;
    uint32_t db;
    fleet_describer *describe;
    void *context;
    size_t replies_under_way;

    LIST_HEAD(, fleet_wait) waits;
    struct event *timer;
    enum { FLEET_IDLE, FLEET_DUE, FLEET_CALLING } state;
    uint64_t round;
    usec called_at;
    bool publishing; /* this call or an earlier one, so that they cannot pile up on a hung Redis */
    bool counted;
    int64_t expected, heard;
    struct fleet_answers answers;
};

static unsigned slot_in_use(const struct fleet *fleet) {
    const struct keys *keys = fleet->store->keys;
    unsigned bucket = 0;
    while (bucket + 1 < keys->bucket_count && inspect_trouble(fleet->store, keys->buckets[bucket].slot))
        bucket++;
    return keys->buckets[bucket].slot;
}

static void answers_clear(struct fleet_answers *answers) {
    while (answers->count)
        free(answers->texts[--answers->count]);
    free(answers->texts);
    *answers = (struct fleet_answers){0};
}

static void call_end(struct fleet *fleet, const char *trouble) {
    fleet->state = FLEET_IDLE;
    event_del(fleet->timer);
    fleet->answers.redis_hangs =
        fleet->publishing && clock_now() - fleet->store->answered_at > REDIS_WAIT * 9 / 10;
    snprintf(fleet->answers.trouble, sizeof fleet->answers.trouble, "%s", trouble);
    for (struct fleet_wait *wait; (wait = LIST_FIRST(&fleet->waits));) {
        fleet_cancel(wait);
        wait->done(wait, &fleet->answers);
    }
    answers_clear(&fleet->answers);
}

static bool is_cluster(const struct fleet *fleet) {
    return upstream_topology(fleet->store->upstream) == TOPOLOGY_CLUSTER;
}

static void call_end_if_complete(struct fleet *fleet) {
    if (fleet->counted && fleet->heard >= fleet->expected && !is_cluster(fleet))
        call_end(fleet, "");
}

static void on_published(void *context, const struct outcome *outcome) {
    struct fleet *fleet = context;
    fleet->publishing = false;
    if (fleet->state != FLEET_CALLING)
        return;
    if (!outcome->reply || outcome->reply->type != REDIS_REPLY_INTEGER) {
        call_end(fleet, outcome_cause(outcome));
        return;
    }
    fleet->counted = true;
    fleet->expected = outcome->reply->integer > 0 ? outcome->reply->integer - 1 : 0; /* all but this one */
    timer_set(fleet->timer, is_cluster(fleet) ? CLUSTER_WAIT : ANSWER_WAIT);
    call_end_if_complete(fleet);
}

static void call_begin(struct fleet *fleet) {
    struct store *store = fleet->store;
    unsigned slot = slot_in_use(fleet);
    const char *trouble = inspect_trouble(store, slot);
    if (!trouble && fleet->publishing)
        trouble = "Redis does not answer";
    if (!trouble && !store->subscribed)
        trouble = "this daemon is not subscribed to its channels";
    if (trouble) {
        call_end(fleet, trouble);
        return;
    }
    fleet->state = FLEET_CALLING;
    fleet->called_at = clock_now();
    fleet->publishing = true;
    fleet->counted = false;
    fleet->heard = 0;
    timer_set(fleet->timer, REDIS_WAIT);
    char call[96];
    snprintf(call, sizeof call, "?daemon=%s round=%" PRIu64, store->keys->member, ++fleet->round);
    inspect_call(store, slot, (const char *[]){"PUBLISH", fleet->store->keys->fleet_channel, call, NULL},
                 on_published, fleet);
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct fleet *fleet = context;
    char trouble[64] = "";
    if (fleet->state == FLEET_DUE) {
        call_begin(fleet);
        return;
    }
    if (fleet->counted && fleet->heard < fleet->expected)
        snprintf(trouble, sizeof trouble, "%" PRId64 " did not answer in time",
                 fleet->expected - fleet->heard);
    call_end(fleet, fleet->counted ? trouble : "Redis does not answer");
}

void fleet_call(struct fleet *fleet, struct fleet_wait *wait) {
    LIST_INSERT_HEAD(&fleet->waits, wait, link);
    wait->waiting = true;
    if (fleet->state != FLEET_IDLE)
        return;
    fleet->state = FLEET_DUE;
    timer_set(fleet->timer, fleet->called_at + CALL_GAP - clock_now());
}

void fleet_cancel(struct fleet_wait *wait) {
    if (wait->waiting)
        LIST_REMOVE(wait, link);
    wait->waiting = false;
}

static void on_replied(void *context, const struct outcome *outcome) {
    (void)outcome;
    ((struct fleet *)context)->replies_under_way--;
}

static void call_answer(struct fleet *fleet, const char *caller, uint64_t round) {
    const struct keys *keys = fleet->store->keys;
    if (!caller || strcmp(caller, keys->member) == 0 || fleet->replies_under_way >= REPLIES_UNDER_WAY_MAX)
        return;
    char text[FLEET_ANSWER_SIZE];
    struct line line = line_begin(text, sizeof text - 1, NULL, "!");
    line_number(&line, "round", round);
    line_number(&line, "db", fleet->db);
    fleet->describe(fleet->context, &line);
    text[line.length] = '\0';
    char *channel = memory_format("%s%s", keys->channel_prefix, caller);
    fleet->replies_under_way++;
    inspect_call(fleet->store, slot_in_use(fleet), (const char *[]){"PUBLISH", channel, text, NULL},
                 on_replied, fleet);
    free(channel);
}

static void answer_note(struct fleet *fleet, const struct reply *fields, const char *answer) {
    struct fleet_answers *answers = &fleet->answers;
    uint64_t db;
    fleet->heard++;
    if (reply_number(fields, "db", &db) && db == fleet->db && answers->count < DAEMONS_MAX) {
        answers->texts = must(reallocarray(answers->texts, answers->count + 1, sizeof *answers->texts));
        answers->texts[answers->count++] = must(strdup(answer));
    }
    call_end_if_complete(fleet);
}

static void on_message(void *context, const char *channel, const char *payload) {
    struct fleet *fleet = context;
    char text[FLEET_ANSWER_SIZE];
    struct reply fields;
    uint64_t round;
    if (!*payload || strlen(payload) >= sizeof text)
        return;
    snprintf(text, sizeof text, "%s", payload + 1);
    reply_parse_fields(text, &fields);
    if (!reply_number(&fields, "round", &round))
        return;
    if (*payload == '?' && strcmp(channel, fleet->store->keys->fleet_channel) == 0)
        call_answer(fleet, reply_text(&fields, "daemon"), round);
    else if (*payload == '!' && fleet->state == FLEET_CALLING && round == fleet->round)
        answer_note(fleet, &fields, payload + 1);
}

const char *fleet_grant_trouble(const struct fleet_answers *answers, struct core *core) {
    const char *trouble = core_trouble(core, clock_now());
    return !trouble && answers && answers->redis_hangs ? "Redis has stopped answering" : trouble;
}

void fleet_answer_read(const struct fleet_answers *answers, size_t index, char text[FLEET_ANSWER_SIZE],
                       struct reply *fields) {
    snprintf(text, FLEET_ANSWER_SIZE, "%s", answers->texts[index]);
    reply_parse_fields(text, fields);
}

struct fleet *fleet_new(struct event_base *base, const struct conf *conf, struct store *store,
                        fleet_describer *describe, void *context) {
    struct fleet *fleet = memory_new(sizeof *fleet);
    *fleet = (struct fleet){
        .store = store,
        .db = conf->redis.db,
        .describe = describe,
        .context = context,
        .timer = must(evtimer_new(base, on_timer, fleet)),
    };
    store->on_message = on_message;
    store->message_context = fleet;
    return fleet;
}

void fleet_free(struct fleet *fleet) {
    event_free(fleet->timer);
    answers_clear(&fleet->answers);
    free(fleet);
}
