/* Writes past holds to Redis, with one call under way at most. */
#include "daemon/redis/history/history.h"

#include "conf/conf.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/redis/inspect/inspect.h"
#include "proto/words.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    HOLDS_PER_CALL = 48, /* fewer than history.lua removes in one */
    SEARCH_MAX = HOLDS_PER_CALL * BUCKETS_MAX,
    /* The pause after a call, in units of its own time. When a whole fleet has much to write, Redis slows,
     * and so every daemon sends less. */
    PAUSE_FACTOR = 10,
    TRIMS_PER_AGE = 30,
};
#define PAUSE_MAX SEC

static const char history_script[] = {
#include "lua/history.inc"
    0};

struct history {
    const struct conf *conf;
    struct store *store;
    struct event *timer, *trim_timer;
    struct past_holds jobs, others, sent; /* jobs are written first, and dropped last */
    size_t count;                         /* in all three */
    uint64_t dropped;
    unsigned to_trim; /* a bit for each bucket that may have entries too old or too many */
    unsigned bucket;  /* of the call under way */
    bool calling, failing;
    usec sent_at, pause_until;
};

static void call_schedule(struct history *history) {
    if (!history->calling && (history->count || history->to_trim) && !evtimer_pending(history->timer, NULL))
        timer_set(history->timer, history->pause_until - clock_now());
}

static void on_written(void *context, const struct outcome *outcome) {
    struct history *history = context;
    bool written = outcome->reply && outcome->reply->type == REDIS_REPLY_INTEGER;
    usec now = clock_now();
    if (!written && !history->failing)
        log_line(LOG_WARNING, "cannot write the history, and will keep trying: %s", outcome_cause(outcome));
    history->calling = false;
    history->failing = !written;
    history->pause_until =
        now + (written ? MIN(PAUSE_FACTOR * (now - history->sent_at), PAUSE_MAX) : PAUSE_MAX);
    history->to_trim &= ~(1U << history->bucket);
    history->to_trim |= (unsigned)(written && outcome->reply->integer) << history->bucket;
    for (struct past_hold *hold; (hold = TAILQ_LAST(&history->sent, past_holds));) {
        TAILQ_REMOVE(&history->sent, hold, link);
        struct past_holds *queue = hold->job ? &history->jobs : &history->others;
        history->count -= written;
        if (written)
            free(hold);
        else
            TAILQ_INSERT_HEAD(queue, hold, link);
    }
    call_schedule(history);
}

/* Moves the first holds of the call's bucket to `sent`, and adds their words. */
static size_t holds_take(struct history *history, struct past_holds *queue, const char **words,
                         size_t taken) {
    struct past_hold *hold = TAILQ_FIRST(queue);
    for (size_t searched = 0; hold && taken < HOLDS_PER_CALL && searched < SEARCH_MAX; searched++) {
        struct past_hold *next = TAILQ_NEXT(hold, link);
        if (hold->bucket % history->store->keys->bucket_count == history->bucket) {
            TAILQ_REMOVE(queue, hold, link);
            TAILQ_INSERT_TAIL(&history->sent, hold, link);
            const char *word = hold->words;
            for (size_t i = 0; i < PAST_HOLD_WORDS; i++, word += strlen(word) + 1)
                words[taken * PAST_HOLD_WORDS + i] = word;
            taken++;
        }
        hold = next;
    }
    return taken;
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct history *history = context;
    struct store *store = history->store;
    const struct past_hold *first =
        TAILQ_FIRST(TAILQ_EMPTY(&history->jobs) ? &history->others : &history->jobs);
    unsigned buckets = store->keys->bucket_count;
    history->bucket = first ? first->bucket % buckets : (unsigned)__builtin_ctz(history->to_trim);
    const struct bucket_keys *keys = &store->keys->buckets[history->bucket];
    /* An outage is logged elsewhere. */
    if (!store->answered_at || upstream_trouble(store->upstream, keys->slot)) {
        history->failing = true;
        timer_set(history->timer, POLL);
        return;
    }
    char size[24], age[24], wall[24];
    snprintf(size, sizeof size, "%" PRIu32, (history->conf->history_size + buckets - 1) / buckets);
    snprintf(age, sizeof age, "%" PRId64, history->conf->history_age / MSEC);
    snprintf(wall, sizeof wall, "%" PRId64, clock_wall() / MSEC);
    const char *words[4 + HOLDS_PER_CALL * PAST_HOLD_WORDS + 1] = {keys->history, size, age, wall};
    holds_take(history, &history->others, words + 4, holds_take(history, &history->jobs, words + 4, 0));
    history->calling = true;
    history->sent_at = clock_now();
    inspect_script(store, keys->slot, history_script, 1, words, on_written, history);
}

static void on_trim_due(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct history *history = context;
    history->to_trim = (1U << history->store->keys->bucket_count) - 1;
    timer_set(history->trim_timer, MAX(history->conf->history_age / TRIMS_PER_AGE, SEC));
    call_schedule(history);
}

void history_add(struct history *history, struct past_hold *hold) {
    if (history->conf->history_log)
        log_line(LOG_INFO, "history: name=%s%s%s%s%s", hold->name, *hold->text ? " " : "", hold->text,
                 *hold->more ? " " : "", hold->more);
    struct past_holds *queue = hold->job ? &history->jobs : &history->others;
    TAILQ_INSERT_TAIL(queue, hold, link);
    /* No more than this would be kept anyway. */
    if (++history->count > history->conf->history_size) {
        queue = TAILQ_EMPTY(&history->others) ? &history->jobs : &history->others;
        struct past_hold *oldest = TAILQ_FIRST(queue);
        TAILQ_REMOVE(queue, oldest, link);
        free(oldest);
        history->count--;
        history->dropped += history->conf->history_size > 0;
    }
    call_schedule(history);
}

static void on_hold_end(void *context, const struct hold_end *end) {
    struct history *history = context;
    const char *outcomes[] = {[END_RELEASED] = "released",
                              [END_CLOSED] = "closed",
                              [END_LOST] = loss_word(end->reason),
                              [END_JOB_EXITED] = NULL};
    char exit[24] = "";
    if (end->exit >= 0)
        snprintf(exit, sizeof exit, "exit=%d", end->exit);
    struct client_row holder = client_row_of(history->store->keys, &end->claim);
    history_add(history,
                past_hold_new(&holder, &(struct hold_ending){outcomes[end->kind], true, end->job, exit}));
}

static void abandoned_add(void *history, const struct client_row *holder) {
    history_add(history,
                past_hold_new(holder, &(struct hold_ending){loss_word(LOSS_UNREACHABLE), .more = ""}));
}

static void on_abandoned(void *history, const char *name, char *description, int64_t clock) {
    description_visit_holders(name, description, clock, abandoned_add, history);
}

struct history *history_new(struct event_base *base, const struct conf *conf, struct store *store) {
    struct history *history = memory_new(sizeof *history);
    history->conf = conf;
    history->store = store;
    history->timer = must(evtimer_new(base, on_timer, history));
    history->trim_timer = must(evtimer_new(base, on_trim_due, history));
    TAILQ_INIT(&history->jobs);
    TAILQ_INIT(&history->others);
    TAILQ_INIT(&history->sent);
    if (conf->history_size)
        timer_set(history->trim_timer, MAX(conf->history_age / TRIMS_PER_AGE, SEC));
    core_on_hold_end(store->core, on_hold_end, history);
    store->on_abandoned = on_abandoned;
    store->abandoned_context = history;
    return history;
}

void history_free(struct history *history) {
    if (history->count)
        log_line(LOG_WARNING, "the history lacks %zu holds that could not be written before the stop",
                 history->count);
    event_free(history->timer);
    event_free(history->trim_timer);
    past_holds_free(&history->jobs);
    past_holds_free(&history->others);
    free(history);
}

bool history_is_writing(const struct history *history) {
    return history->count && !history->failing;
}

uint64_t history_dropped(const struct history *history) {
    return history->dropped;
}
