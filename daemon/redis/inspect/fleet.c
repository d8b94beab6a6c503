/* Puts a question to the other daemons over pub/sub.
 *
 *     on NAMESPACE:fleet        ?daemon=ID round=N topic=T
 *     on NAMESPACE:host:ID      !round=N db=D ANSWER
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

enum { ANSWERS_SIZE_MAX = 32 << 20, REPLIES_UNDER_WAY_MAX = 256 };

/* The calls about one topic, of which one at most is under way. */
struct fleet_call {
    struct fleet *fleet;
    LIST_HEAD(fleet_waits, fleet_wait) waits;
    struct event *timer;
    enum { CALL_IDLE, CALL_DUE, CALL_SENT } state;
    uint64_t round;
    usec ended_at;
    bool publishing; /* this call or an earlier one, so that they cannot pile up on a hung Redis */
    bool counted;
    int64_t expected, heard;
    struct fleet_answers answers;
};

struct fleet {
    struct store *store;
    uint32_t db;
    fleet_describer *const *describers;
    void *context;
    size_t replies_under_way;
    uint64_t last_round;
    struct fleet_call calls[TOPICS];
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

static void call_end(struct fleet_call *call, const char *trouble) {
    call->state = CALL_IDLE;
    call->ended_at = clock_now();
    event_del(call->timer);
    call->answers.redis_hangs =
        call->publishing && call->ended_at - call->fleet->store->answered_at > REDIS_WAIT * 9 / 10;
    if (*trouble)
        snprintf(call->answers.trouble, sizeof call->answers.trouble, "%s", trouble);
    struct fleet_waits answered = LIST_HEAD_INITIALIZER(answered);
    for (struct fleet_wait *wait; (wait = LIST_FIRST(&call->waits));) {
        LIST_REMOVE(wait, link);
        LIST_INSERT_HEAD(&answered, wait, link);
    }
    for (struct fleet_wait *wait; (wait = LIST_FIRST(&answered));) {
        fleet_cancel(wait);
        wait->done(wait, &call->answers);
    }
    answers_clear(&call->answers);
}

static bool is_cluster(const struct fleet *fleet) {
    return upstream_topology(fleet->store->upstream) == TOPOLOGY_CLUSTER;
}

static void call_end_if_complete(struct fleet_call *call) {
    if (call->counted && call->heard >= call->expected && !is_cluster(call->fleet))
        call_end(call, "");
}

static void on_published(void *context, const struct outcome *outcome) {
    struct fleet_call *call = context;
    call->publishing = false;
    if (call->state != CALL_SENT)
        return;
    if (!outcome->reply || outcome->reply->type != REDIS_REPLY_INTEGER) {
        call_end(call, outcome_cause(outcome));
        return;
    }
    call->counted = true;
    call->expected = outcome->reply->integer > 0 ? outcome->reply->integer - 1 : 0; /* all but this one */
    timer_set(call->timer, is_cluster(call->fleet) ? CLUSTER_WAIT : ANSWER_WAIT);
    call_end_if_complete(call);
}

static void call_send(struct fleet_call *call) {
    struct fleet *fleet = call->fleet;
    struct store *store = fleet->store;
    unsigned slot = slot_in_use(fleet);
    const char *trouble = inspect_trouble(store, slot);
    if (!trouble && call->publishing)
        trouble = "Redis does not answer";
    if (!trouble && !store->subscribed)
        trouble = "this daemon is not subscribed to its channels";
    if (trouble) {
        call_end(call, trouble);
        return;
    }
    call->state = CALL_SENT;
    call->round = ++fleet->last_round;
    call->publishing = true;
    call->counted = false;
    call->heard = 0;
    timer_set(call->timer, REDIS_WAIT);
    char question[96];
    snprintf(question, sizeof question, "?daemon=%s round=%" PRIu64 " topic=%td", store->keys->member,
             call->round, call - fleet->calls);
    inspect_call(store, slot, (const char *[]){"PUBLISH", store->keys->fleet_channel, question, NULL},
                 on_published, call);
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct fleet_call *call = context;
    char trouble[64] = "";
    if (call->state == CALL_DUE) {
        call_send(call);
        return;
    }
    if (call->counted && call->heard < call->expected)
        snprintf(trouble, sizeof trouble, "%" PRId64 " did not answer in time", call->expected - call->heard);
    call_end(call, call->counted ? trouble : "Redis does not answer");
}

void fleet_call(struct fleet *fleet, enum topic topic, struct fleet_wait *wait) {
    struct fleet_call *call = &fleet->calls[topic];
    LIST_INSERT_HEAD(&call->waits, wait, link);
    wait->waiting = true;
    if (call->state != CALL_IDLE)
        return;
    call->state = CALL_DUE;
    timer_set(call->timer, call->ended_at + CALL_GAP - clock_now());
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

static void question_answer(struct fleet *fleet, const struct reply *question, uint64_t round) {
    const struct keys *keys = fleet->store->keys;
    const char *caller = reply_text(question, "daemon");
    uint64_t topic = TOPIC_STATUS;
    reply_number(question, "topic", &topic);
    if (!caller || strcmp(caller, keys->member) == 0 || topic >= TOPICS ||
        fleet->replies_under_way >= REPLIES_UNDER_WAY_MAX)
        return;
    struct buffer text = {0};
    text.length = (size_t)sprintf(must(buffer_reserve(&text, 64)), "!round=%" PRIu64 " db=%" PRIu32 " ",
                                  round, fleet->db);
    fleet->describers[topic](fleet->context, &text);
    *(char *)must(buffer_reserve(&text, 1)) = '\0';
    char *channel = memory_format("%s%s", keys->channel_prefix, caller);
    fleet->replies_under_way++;
    inspect_call(fleet->store, slot_in_use(fleet),
                 (const char *[]){"PUBLISH", channel, buffer_data(&text), NULL}, on_replied, fleet);
    free(channel);
    buffer_free(&text);
}

static void answer_note(struct fleet_call *call, const struct reply *fields, const char *answer) {
    struct fleet_answers *answers = &call->answers;
    uint64_t db;
    bool ours = reply_number(fields, "db", &db) && db == call->fleet->db;
    call->heard++;
    if (ours && (answers->size += strlen(answer)) > ANSWERS_SIZE_MAX) {
        snprintf(answers->trouble, sizeof answers->trouble, "their answers are too long");
    } else if (ours) {
        answers->texts = must(reallocarray(answers->texts, answers->count + 1, sizeof *answers->texts));
        answers->texts[answers->count++] = must(strdup(answer));
    }
    call_end_if_complete(call);
}

static void fields_read(const char *message, char text[FLEET_ANSWER_SIZE], struct reply *fields) {
    snprintf(text, FLEET_ANSWER_SIZE, "%.*s", (int)strcspn(message, "\n"), message);
    reply_parse_fields(text, fields);
}

static void on_message(void *context, const char *channel, const char *payload) {
    struct fleet *fleet = context;
    char text[FLEET_ANSWER_SIZE];
    struct reply fields;
    uint64_t round;
    fields_read(payload + (*payload != '\0'), text, &fields);
    if (!reply_number(&fields, "round", &round))
        return;
    if (*payload == '?' && strcmp(channel, fleet->store->keys->fleet_channel) == 0)
        question_answer(fleet, &fields, round);
    for (struct fleet_call *call = fleet->calls; *payload == '!' && call < fleet->calls + TOPICS; call++)
        if (call->state == CALL_SENT && round == call->round)
            answer_note(call, &fields, payload + 1);
}

const char *fleet_grant_trouble(const struct fleet_answers *answers, struct core *core) {
    const char *trouble = core_trouble(core, clock_now());
    return !trouble && answers && answers->redis_hangs ? "Redis has stopped answering" : trouble;
}

void fleet_answer_read(const struct fleet_answers *answers, size_t index, char text[FLEET_ANSWER_SIZE],
                       struct reply *fields) {
    fields_read(answers->texts[index], text, fields);
}

struct fleet *fleet_new(struct event_base *base, const struct conf *conf, struct store *store,
                        fleet_describer *const *describers, void *context) {
    struct fleet *fleet = memory_new(sizeof *fleet);
    *fleet =
        (struct fleet){.store = store, .db = conf->redis.db, .describers = describers, .context = context};
    for (struct fleet_call *call = fleet->calls; call < fleet->calls + TOPICS; call++)
        *call = (struct fleet_call){fleet, .timer = must(evtimer_new(base, on_timer, call))};
    store->on_message = on_message;
    store->message_context = fleet;
    return fleet;
}

void fleet_free(struct fleet *fleet) {
    for (struct fleet_call *call = fleet->calls; call < fleet->calls + TOPICS; call++) {
        event_free(call->timer);
        answers_clear(&call->answers);
    }
    free(fleet);
}
