/* Takes each command to one outcome: waits for a route, follows redirections, and loads scripts. */
#include "daemon/redis/net/call.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/redis/net/chain.h"
#include "daemon/redis/net/cluster.h"
#include "daemon/redis/net/quorum.h"
#include "daemon/redis/net/refusal.h"

#include <assert.h>
#include <openssl/sha.h>
#include <sys/param.h>

#define RETRY_GAP (10 * MSEC)

const struct failure caller_stopping = {FAILURE_OTHER, "lockd is stopping"};
static const struct failure not_reached = {FAILURE_NETWORK, "Redis has not been reached yet"};

struct hashed_script {
    SLIST_ENTRY(hashed_script) entry;
    const char *source;
    char digest[2 * SHA_DIGEST_LENGTH + 1];
};

struct redis_call {
    STAILQ_ENTRY(redis_call) entry;
    struct caller *caller;
    unsigned slot;
    char *bytes; /* the command, formatted */
    size_t size;
    const struct hashed_script *script; /* NULL for a plain command */
    bool uses_eval;
    outcome_handler *handler;
    void *context;

    usec started_at, retry_at;
    struct node *node;           /* where it is under way */
    bool asking;                 /* it follows an ASK: `node` is where the slot is moving to */
    usec trusted_at;             /* as in struct outcome, of the slot's owner */
    struct failure *redirection; /* the last MOVED, ASK or TRYAGAIN, or NULL */
    bool split;                  /* it was TRYAGAIN: the keys are not all on one node */
};

static void call_end(struct redis_call *call, struct outcome outcome) {
    outcome.trusted_at = call->trusted_at;
    call->handler(call->context, &outcome);
    redisFreeCommand(call->bytes);
    free(call->redirection);
    free(call);
}

static void call_fail(struct redis_call *call, const struct failure *failure) {
    assert(failure->kind != FAILURE_NONE);
    call_end(call, (struct outcome){.cause = failure->text, .failure = failure->kind});
}

static void call_succeed(struct redis_call *call, const redisReply *reply) {
    const struct router *router = call->caller->router;
    usec trusted_at = call->asking ? 0 : router_trusted_at(router, call->slot, call->node);
    call->trusted_at = MAX(call->trusted_at, trusted_at);
    const struct failure *doubt = chain_read(&router->network).doubt;
    call_end(call, (struct outcome){.reply = reply,
                                    .doubt = doubt ? doubt->text : NULL,
                                    .failure = doubt ? doubt->kind : FAILURE_NONE});
}

static void call_park(struct redis_call *call, usec delay) {
    struct caller *caller = call->caller;
    call->retry_at = clock_now() + delay;
    STAILQ_INSERT_TAIL(&caller->parked, call, entry);
    if (delay == 0)
        timer_set(caller->timer, 0);
    else if (!evtimer_pending(caller->timer, NULL))
        timer_set(caller->timer, RETRY_GAP);
}

static void on_reply(void *context, const redisReply *reply);

static void call_send(struct redis_call *call, struct node *node, bool asking) {
    call->node = node;
    call->asking = asking;
    if (asking)
        link_ask(node->link, (const char *[]){"ASKING", NULL}, NULL, NULL);
    else
        call->trusted_at = router_trusted_at(call->caller->router, call->slot, node);
    link_send(node->link, call->bytes, call->size, on_reply, call);
}

/* Turns EVALSHA into EVAL, which loads the script and runs it, so no SCRIPT FLUSH can come between. */
static void call_switch_to_eval(struct redis_call *call) {
    assert(call->script && !call->uses_eval);
    const char *digest = call->script->digest;
    const char *tail = strstr(call->bytes, digest) + strlen(digest);
    size_t tail_size = call->size - (size_t)(tail - call->bytes);
    char *head = NULL;
    int head_size = asprintf(&head, "%.*s\r\n$4\r\nEVAL\r\n$%zu\r\n%s", (int)strcspn(call->bytes, "\r"),
                             call->bytes, strlen(call->script->source), call->script->source);
    if (head_size < 0)
        abort();
    /* hiredis allocates with malloc() unless told otherwise, so redisFreeCommand() suits both. */
    call->size = (size_t)head_size + tail_size;
    char *bytes = must(realloc(head, call->size));
    memcpy(bytes + head_size, tail, tail_size);
    redisFreeCommand(call->bytes);
    call->bytes = bytes;
    call->uses_eval = true;
}

static void call_load_script(struct redis_call *call) {
    call_switch_to_eval(call);
    if (call->asking || router_trusted_at(call->caller->router, call->slot, call->node))
        call_send(call, call->node, call->asking);
    else
        call_park(call, 0);
}

static void call_redirect(struct redis_call *call, enum refusal_kind refusal, const char *error,
                          const struct failure *failure) {
    struct node *next =
        refusal == REFUSAL_ASK && !call->asking ? cluster_redirection(call->node, error) : NULL;
    call->split = refusal == REFUSAL_MIGRATING;
    if (!call->redirection)
        call->redirection = memory_new(sizeof *call->redirection);
    *call->redirection = *failure;
    if (next && !node_trouble(next)) {
        call_send(call, next, true);
        return;
    }
    /* Where a slot has gone is for the majority to say, not for this node. */
    if (refusal == REFUSAL_MOVED)
        router_poll_soon(call->caller->router);
    call_park(call, RETRY_GAP);
}

static void call_refused(struct redis_call *call, const char *error) {
    struct link *link = call->node->link;
    struct failure why;
    struct failure failure;
    enum refusal_kind refusal = refusal_explain(error, &why);
    if (call->script)
        refusal_name_command(error, call->script->source, &why);
    link_explain(link, why.kind, why.text, &failure);
    bool redirected = refusal == REFUSAL_MOVED || refusal == REFUSAL_ASK || refusal == REFUSAL_MIGRATING;

    if (refusal == REFUSAL_NO_SCRIPT && call->script && !call->uses_eval) {
        call_load_script(call);
    } else if (redirected && call->caller->router->network.topology == TOPOLOGY_CLUSTER) {
        call_redirect(call, refusal, error, &failure);
    } else if (failure.kind == FAILURE_SCRIPT) {
        char message[FAILURE_TEXT_SIZE];
        refusal_script_message(error, message, sizeof message);
        call_end(call,
                 (struct outcome){.cause = failure.text, .failure = failure.kind, .script_message = message});
    } else {
        if (refusal == REFUSAL_REPLICA || refusal == REFUSAL_UNUSABLE)
            link_drop(link, why.kind, why.text);
        call_fail(call, &failure);
    }
}

static void on_reply(void *context, const redisReply *reply) {
    struct redis_call *call = context;
    if (!reply)
        call_fail(call, link_failure(call->node->link));
    else if (reply->type == REDIS_REPLY_ERROR)
        call_refused(call, reply->str);
    else
        call_succeed(call, reply);
}

static void call_resume(struct redis_call *call, usec now) {
    struct router *router = call->caller->router;
    const struct failure *trouble;
    struct node *node = router_route(router, call->slot, &trouble);
    /* A first attempt to connect, or voters that differ, should be over in a moment. */
    bool transient =
        node || !trouble->kind || (trouble == &router->no_majority && quorum_is_reachable(&router->network));
    /* Failing sooner lets the caller try the keys that are on one node without the others. */
    usec timeout = router->network.redis_options.stream.timeout / (call->split ? 4 : 1);
    bool overdue = now > call->started_at + timeout;
    if (!transient)
        call_fail(call, trouble);
    else if (overdue && call->redirection)
        call_fail(call, call->redirection);
    else if (overdue && !node)
        call_fail(call, trouble->kind ? trouble : &not_reached);
    else if (node && now >= call->retry_at)
        call_send(call, node, false);
    else
        call_park(call, MAX(call->retry_at - now, 1));
}

void caller_resume(struct caller *caller) {
    struct redis_calls due = STAILQ_HEAD_INITIALIZER(due);
    STAILQ_CONCAT(&due, &caller->parked);
    struct redis_call *call;
    while ((call = STAILQ_FIRST(&due))) {
        STAILQ_REMOVE_HEAD(&due, entry);
        if (caller->closing)
            call_fail(call, &caller_stopping);
        else
            call_resume(call, clock_now());
    }
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    caller_resume(context);
}

static struct redis_call *call_new(struct caller *caller, unsigned slot, const struct command *command,
                                   outcome_handler *handler, void *context) {
    struct redis_call *call = must(malloc(sizeof *call));
    *call = (struct redis_call){
        .caller = caller, .slot = slot, .handler = handler, .context = context, .started_at = clock_now()};
    call->size = (size_t)redisFormatCommandArgv(&call->bytes, command->count, command->words, command->sizes);
    must(call->bytes);
    return call;
}

static void call_start(struct redis_call *call) {
    assert(call->slot < SLOT_COUNT);
    const struct failure *trouble;
    struct node *node =
        call->caller->closing ? NULL : router_route(call->caller->router, call->slot, &trouble);
    if (node)
        call_send(call, node, false);
    else
        call_park(call, 0);
}

void call_command(struct caller *caller, unsigned slot, const struct command *command,
                  outcome_handler *handler, void *context) {
    call_start(call_new(caller, slot, command, handler, context));
}

static const struct hashed_script *script_get(struct caller *caller, const char *source) {
    struct hashed_script *script;
    SLIST_FOREACH (script, &caller->scripts, entry)
        if (script->source == source)
            return script;
    script = memory_new(sizeof *script);
    script->source = source;
    unsigned char digest[SHA_DIGEST_LENGTH];
    must(SHA1((const unsigned char *)source, strlen(source), digest));
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(script->digest + 2 * i, 3, "%02x", digest[i]);
    SLIST_INSERT_HEAD(&caller->scripts, script, entry);
    return script;
}

void call_script(struct caller *caller, unsigned slot, const char *source, int key_count,
                 const struct command *arguments, outcome_handler *handler, void *context) {
    const struct hashed_script *script = script_get(caller, source);
    char keys[16];
    snprintf(keys, sizeof keys, "%d", key_count);
    const char *head[] = {"EVALSHA", script->digest, keys};
    size_t count = COUNT_OF(head) + (size_t)arguments->count;
    const char **words = must(malloc(count * sizeof(char *)));
    size_t *sizes = must(malloc(count * sizeof *sizes));
    for (size_t i = 0; i < count; i++) {
        bool given = i >= COUNT_OF(head);
        words[i] = given ? arguments->words[i - COUNT_OF(head)] : head[i];
        sizes[i] = given && arguments->sizes ? arguments->sizes[i - COUNT_OF(head)] : strlen(words[i]);
    }
    struct redis_call *call =
        call_new(caller, slot, &(struct command){(int)count, words, sizes}, handler, context);
    free(words);
    free(sizes);
    call->script = script;
    call_start(call);
}

void caller_init(struct caller *caller, struct event_base *base, struct router *router) {
    *caller = (struct caller){.router = router, .timer = must(evtimer_new(base, on_timer, caller))};
    STAILQ_INIT(&caller->parked);
}

void caller_finish(struct caller *caller) {
    while (!STAILQ_EMPTY(&caller->parked))
        caller_resume(caller);
    event_free(caller->timer);
    struct hashed_script *script;
    while ((script = SLIST_FIRST(&caller->scripts))) {
        SLIST_REMOVE_HEAD(&caller->scripts, entry);
        free(script);
    }
}
