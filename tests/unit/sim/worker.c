/* Clients that take and release locks at random, and hold each answer to lockd's promises. */
#include "tests/unit/sim/worker.h"

#include <check.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { WORKERS = 9, NAMES = 2, HOLDS_MAX = 256, LIMIT = 2 };

/* How long news of a calm world takes to go round, with room to spare. */
#define NEWS (4 * MSEC)
#define LONGEST_TURN (5 * MSEC + 100)

#define REQUIRE(condition, promise)                                                                          \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            violated(promise);                                                                               \
    } while (0)

enum phase { PHASE_IDLE, PHASE_ASKING, PHASE_HOLDING, PHASE_RELEASING };

struct worker {
    struct actor actor; /* first */
    enum phase phase;
    usec act_at, asked_at, release_at, keep;
    int name_count, names[NAMES];
    enum mode mode;
    bool no_wait, fixed;
    bool connected;
    bool resuming;
    bool deprived; /* it knows that it has lost a lock */
    uint64_t tokens[NAMES];
};

/* What a client may rely on. It outlives a daemon that has crashed. */
struct hold {
    const struct worker *worker; /* NULL once it is out of the daemon's reach */
    int name;
    enum mode mode;
    usec until, kept_until;
};

static struct {
    uint64_t seed;
    struct expectations expect;
    struct tally *tally;
    bool winding_down;
    usec pace, long_hold_in;
    struct worker workers[WORKERS];
    struct hold holds[HOLDS_MAX];
    uint64_t highest[NAMES], highest_exclusive[NAMES];
    usec wanted_until[NAMES]; /* when somebody last held it or waited for it, as far as others can tell */
    usec turn_began[SITES][NAMES]; /* the last grant there that was in order */
    usec redisson_act_at,
        redisson_until; /* a client of Redisson's, which takes the name b for a fixed time */
} run;

static void violated(const char *promise) {
    if (run.expect.violation) {
        printf("as expected, seed %" PRIu64 ": %s\n", run.seed, promise);
        fflush(stdout);
        _exit(EXIT_VIOLATED);
    }
    ck_abort_msg("seed %" PRIu64 ", at %" PRId64 " us: %s", run.seed, world.now, promise);
}

static bool is_redisson(int name) {
    return world.setup.redisson && name == 1;
}

static bool uses(const struct worker *worker, int name) {
    return worker->names[0] == name || (worker->name_count > 1 && worker->names[1] == name);
}

static usec taken_until(const struct hold *hold) {
    return MAX(hold->until, run.expect.fairness || run.expect.keeps ? hold->kept_until : 0);
}

static void check_exclusion(const struct worker *worker, int name) {
    int others = 0;
    REQUIRE(!is_redisson(name) || run.redisson_until <= world.now, "a holder beside Redisson's");
    for (const struct hold *hold = run.holds; hold < run.holds + HOLDS_MAX; hold++) {
        if (hold->name != name || taken_until(hold) <= world.now)
            continue;
        REQUIRE(hold->mode == worker->mode && worker->mode != MODE_EXCLUSIVE,
                hold->until > world.now ? "two holders" : "a keep was not kept");
        others++;
    }
    REQUIRE(worker->mode != MODE_SEMAPHORE || others < LIMIT, "more holders than places");
}

static void check_token(const struct worker *worker, int name, uint64_t token) {
    bool exclusive = worker->mode == MODE_EXCLUSIVE;
    REQUIRE(token > (exclusive ? run.highest[name] : run.highest_exclusive[name]), "a token did not rise");
    run.highest[name] = MAX(run.highest[name], token);
    if (exclusive)
        run.highest_exclusive[name] = token;
}

static void check_order(const struct worker *worker, int name) {
    bool in_order = true;
    for (const struct worker *other = run.workers; other < run.workers + WORKERS; other++)
        if (other->actor.pending && other->phase == PHASE_ASKING && other->name_count == 1 &&
            !other->no_wait && other->names[0] == name && other->asked_at + NEWS < worker->asked_at &&
            (worker->mode == MODE_EXCLUSIVE || other->mode != worker->mode))
            in_order = false;
    usec *turn_began = &run.turn_began[worker->actor.site - world.sites][name];
    if (in_order || worker->name_count > 1)
        *turn_began = world.now;
    else
        REQUIRE(world.now - *turn_began <= LONGEST_TURN + NEWS, "a waiter was passed over");
}

static void check_busy(const struct worker *worker) {
    for (int name = 0; name < NAMES; name++) {
        bool wanted = run.wanted_until[name] >= worker->asked_at ||
                      (is_redisson(name) && run.redisson_until + NEWS >= worker->asked_at);
        for (const struct worker *other = run.workers; other < run.workers + WORKERS; other++)
            wanted |= other != worker && other->phase != PHASE_IDLE && uses(other, name);
        if (wanted && uses(worker, name))
            return;
    }
    REQUIRE(false, "BUSY, though nobody held or waited");
}

static void note_wanted(const struct worker *worker, usec until) {
    for (int i = 0; i < worker->name_count; i++)
        run.wanted_until[worker->names[i]] = MAX(run.wanted_until[worker->names[i]], until);
}

static void granted(struct worker *worker) {
    const struct actor *actor = &worker->actor;
    run.tally->grants++;
    for (int i = 0; i < worker->name_count; i++) {
        int name = worker->names[i];
        worker->tokens[i] = actor->tokens[i];
        check_exclusion(worker, name);
        check_token(worker, name, actor->tokens[i]);
        if (run.expect.fairness && !is_redisson(name))
            check_order(worker, name);
        struct hold *hold = run.holds;
        while (hold->worker || taken_until(hold) > world.now)
            REQUIRE(++hold < run.holds + HOLDS_MAX, "the test has no room for another hold");
        *hold = (struct hold){worker, name, worker->mode, site_after(actor->site, actor->answer.valid),
                              world.now + worker->keep * (world.setup.drift ? 9 : 10) / 10};
    }
    if (worker->keep)
        note_wanted(worker, world.now + worker->keep + NEWS);
    worker->phase = PHASE_HOLDING;
    worker->deprived = false;
    worker->release_at =
        world.now + (roll(run.long_hold_in) ? roll(run.pace) : roll(world.lease / 2) * roll(4));
}

/* Loops with `hold` set to each of the worker's holds. */
#define EACH_HOLD(of)                                                                                        \
    for (struct hold *hold = run.holds; hold < run.holds + HOLDS_MAX; hold++)                                \
        if (hold->worker == (of))

static void let_go(struct worker *worker, bool released) {
    EACH_HOLD(worker) {
        hold->worker = NULL;
        hold->until = released ? 0 : hold->until;
    }
}

static void go_idle(struct worker *worker, usec news) {
    note_wanted(worker, world.now + news);
    /* A request that ends without a grant may have begun a turn unseen. */
    for (int i = 0; worker->phase == PHASE_ASKING && i < worker->name_count; i++)
        run.turn_began[worker->actor.site - world.sites][worker->names[i]] = world.now;
    worker->phase = PHASE_IDLE;
    worker->act_at = world.now + 1 + roll(4 * run.pace) * roll(2);
}

static void answered(struct actor *actor) {
    struct worker *worker = (struct worker *)actor;
    const struct answer *answer = &actor->answer;
    if (worker->resuming)
        return;
    if (worker->phase == PHASE_RELEASING) {
        go_idle(worker, answer->kind == ANSWER_RELEASED ? -1 : NEWS);
        return;
    }
    if (worker->phase == PHASE_ASKING && answer->kind != ANSWER_GRANT) {
        REQUIRE(answer->kind == ANSWER_BUSY || answer->error == ERROR_UNAVAILABLE, "an unexpected error");
        REQUIRE(answer->kind == ANSWER_BUSY || !run.expect.fairness, "unavailable without cause");
        if (answer->kind == ANSWER_BUSY && run.expect.fairness)
            check_busy(worker);
        *(answer->kind == ANSWER_BUSY ? &run.tally->busy : &run.tally->unavailable) += 1;
        go_idle(worker, NEWS);
        return;
    }
    if (worker->phase == PHASE_ASKING)
        granted(worker);
    else if (answer->kind == ANSWER_GRANT)
        EACH_HOLD(worker)
    hold->until = MAX(hold->until, site_after(actor->site, answer->valid));
    worker->act_at = MIN(worker->release_at, world.now + 1 + roll(world.lease / 3));
}

static void lost(struct actor *actor, const struct claim_view *claim) {
    struct worker *worker = (struct worker *)actor;
    bool was_frozen = world.now - actor->site->frozen_until < MSEC;
    bool ran_out = worker->fixed && actor->reason == LOSS_EXPIRED;
    run.tally->losses += !ran_out;
    if (actor->reason == LOSS_SHUTDOWN)
        return;
    REQUIRE(ran_out || !run.expect.no_loss, "brief trouble cost a lock");
    REQUIRE(actor->reason != LOSS_TAKEN, "a valid lease was taken");
    REQUIRE(ran_out || was_frozen || actor->reason == LOSS_BROKEN || actor->loss_valid >= world.lease / 6,
            "a holder was told late");
    EACH_HOLD(worker)
    if (hold->name == claim->name[0] - 'a')
        hold->until = MAX(hold->until, site_after(actor->site, actor->loss_valid));
}

static const char *names_of(const struct worker *worker) {
    static const char *const texts[NAMES][NAMES] = {{"a", "a and=b"}, {"b", "b and=a"}};
    return texts[worker->names[0]][worker->name_count - 1];
}

static void ask(struct worker *worker) {
    static const char *const modes[] = {"", "mode=shared", "limit=2"};
    static const enum mode odds[] = {MODE_EXCLUSIVE, MODE_EXCLUSIVE, MODE_SHARED, MODE_SEMAPHORE};
    worker->names[0] = (int)roll(NAMES);
    worker->names[1] = !worker->names[0];
    worker->name_count = roll(8) ? 1 : 2;
    /* Some schedules keep to one kind, which goes deeper into it. */
    worker->mode = odds[run.seed % 8 < 4 ? run.seed % 4 : (uint64_t)roll(4)];
    worker->no_wait = roll(4) == 0;
    worker->fixed = roll(8) == 0;
    worker->keep = roll(40) ? 0 : (1 + roll(100)) * MSEC;
    if (run.expect.keeps && roll(3) == 0)
        worker->keep = (1 + roll(3 * world.lease / MSEC)) * MSEC;
    if (uses(worker, 1) && is_redisson(1)) {
        worker->mode = MODE_EXCLUSIVE;
        worker->keep = 0;
    }
    char terms[96];
    int size = 0;
    if (worker->fixed)
        size += sprintf(terms + size, " lease=%dms", 1 + (int)roll(roll(4) ? 100 : 2 * world.lease / MSEC));
    if (!worker->no_wait && roll(4) == 0)
        size += sprintf(terms + size, " wait=%dms", 1 + (int)roll(200));
    sprintf(terms + size, " keep=%dms", (int)(worker->keep / MSEC));
    worker->phase = PHASE_ASKING;
    worker->asked_at = world.now;
    worker->act_at = roll(16) ? NEVER : world.now + roll(run.pace);
    actor_send(&worker->actor, "%s %s %s%s", worker->no_wait ? "TRY" : "LOCK", names_of(worker),
               modes[worker->mode], terms);
}

static void start_life(struct worker *worker) {
    actor_end_session(&worker->actor);
    if (world.setup.journal && (run.expect.sessions || roll(2)))
        actor_new_session(&worker->actor, roll(4));
}

static void die(struct worker *worker) {
    let_go(worker, true);
    go_idle(worker, NEWS);
    if (worker->connected)
        actor_close(&worker->actor);
    start_life(worker);
    if (worker->connected)
        actor_connect(&worker->actor, worker->actor.site);
}

/* Returns false if the daemon no longer has it down for that lock. */
static bool list_hold(struct worker *worker, int index) {
    struct actor *actor = &worker->actor;
    worker->resuming = true;
    actor_send(actor, "HOLD %c token=%" PRIu64 " count=1", 'a' + worker->names[index], worker->tokens[index]);
    worker->resuming = false;
    if (actor->answer.kind != ANSWER_GRANT)
        return false;
    run.tally->resumed++;
    EACH_HOLD(worker)
    if (hold->name == worker->names[index])
        hold->until = MAX(hold->until, site_after(actor->site, actor->answer.valid));
    return true;
}

/* What a library does on a new connection. */
static void resume(struct worker *worker) {
    struct actor *actor = &worker->actor;
    char unanswered[sizeof actor->line] = "";
    if (actor->pending && worker->phase != PHASE_IDLE)
        memcpy(unanswered, actor->line, sizeof unanswered);
    worker->connected = true;
    worker->act_at = *unanswered ? NEVER : world.now + 1;
    actor_connect(actor, actor->site);
    for (int i = 0; worker->phase >= PHASE_HOLDING && i < worker->name_count; i++)
        worker->deprived |= !list_hold(worker, i);
    if (worker->deprived && worker->phase == PHASE_RELEASING) {
        die(worker);
        return;
    }
    REQUIRE(worker->phase != PHASE_HOLDING || !worker->deprived || worker->fixed || !run.expect.no_loss,
            "a short restart cost a lock");
    if (*unanswered)
        actor_send(actor, "%s", unanswered);
    actor_send(actor, "RESUMED");
}

static void reconnect(struct worker *worker) {
    const struct site *site = worker->actor.site;
    if (worker->phase != PHASE_IDLE && roll(32) == 0)
        die(worker);
    else if (site->core && !site->dying)
        resume(worker);
    else
        worker->act_at = world.now + world.lease / 20;
}

static void go_on_holding(struct worker *worker) {
    worker->act_at = NEVER;
    if (worker->mode == MODE_EXCLUSIVE && worker->name_count == 1 && !is_redisson(worker->names[0]) &&
        roll(8) == 0) {
        worker->mode = MODE_SHARED;
        EACH_HOLD(worker)
        hold->mode = MODE_SHARED;
        actor_send(&worker->actor, "DOWNGRADE %s", names_of(worker));
    } else if (worker->fixed && worker->name_count == 1 && roll(2)) {
        actor_send(&worker->actor, "EXTEND %s lease=%dms", names_of(worker),
                   1 + (int)roll(world.lease / MSEC));
    } else {
        actor_send(&worker->actor, "CHECK %s", names_of(worker));
    }
}

static void redisson_act(void) {
    usec span = (1 + roll(20)) * MSEC;
    run.redisson_act_at = run.winding_down ? NEVER : world.now + 1 + roll(4 * run.pace);
    if (!world_act_with("redisson_take", span / MSEC))
        return;
    run.tally->redisson_grants++;
    run.redisson_until = world.now + span - 1;
    for (const struct hold *hold = run.holds; hold < run.holds + HOLDS_MAX; hold++)
        REQUIRE(!is_redisson(hold->name) || hold->until <= world.now, "Redisson's holder beside lockd's");
}

static void act(struct worker *worker) {
    if (worker->phase == PHASE_IDLE && run.winding_down) {
        worker->act_at = NEVER;
    } else if (!worker->connected) {
        reconnect(worker);
    } else if (worker->phase == PHASE_IDLE) {
        ask(worker);
    } else if (worker->phase == PHASE_ASKING || roll(16) == 0 ||
               (worker->deprived && world.now >= worker->release_at)) {
        die(worker);
    } else if (world.now < worker->release_at) {
        go_on_holding(worker);
    } else {
        let_go(worker, true);
        worker->phase = PHASE_RELEASING;
        worker->act_at = NEVER;
        actor_send(&worker->actor, "UNLOCK %s", names_of(worker));
    }
}

void workers_start(uint64_t seed, struct expectations expectations, struct tally *tally) {
    for (int i = 0; i < WORKERS; i++)
        actor_end_session(&run.workers[i].actor);
    memset(&run, 0, sizeof run);
    run.seed = seed;
    run.expect = expectations;
    run.tally = tally;
    run.pace = (usec[]){MSEC, 8 * MSEC, 60 * MSEC}[roll(3)];
    run.long_hold_in = roll(2) ? 60 : expectations.fairness ? 20 : 2;
    if (expectations.leisurely) {
        run.pace = world.lease / 4;
        run.long_hold_in = 2;
    }
    run.redisson_act_at = world.setup.redisson ? world.now + roll(run.pace) : NEVER;
    /* Fewer hosts have longer queues. */
    int sites = expectations.leisurely ? SITES : roll(4) ? world.setup.sites : 1 + (int)roll(2);
    /* With few at work, a BUSY has few excuses. */
    for (int i = 0, count = expectations.leisurely ? SITES : 2 + (int)roll(WORKERS - 1); i < WORKERS; i++) {
        struct worker *worker = &run.workers[i];
        worker->actor =
            (struct actor){.site = &world.sites[i % sites], .on_answer = answered, .on_loss = lost};
        start_life(worker);
        worker->act_at = i < count ? world.now + roll(run.pace) : NEVER;
    }
}

static void step(usec until) {
    if (run.redisson_act_at <= world.now)
        redisson_act();
    until = MIN(until, run.redisson_act_at);
    for (struct worker *worker = run.workers; worker < run.workers + WORKERS; worker++)
        if (MAX(worker->act_at, worker->actor.site->frozen_until) <= world.now)
            act(worker);
    for (const struct worker *worker = run.workers; worker < run.workers + WORKERS; worker++)
        until = MIN(until, MAX(worker->act_at, worker->actor.site->frozen_until));
    world_step(until);
}

void workers_run(usec duration) {
    for (usec until = world.now + duration; world.now < until;)
        step(until);
}

void workers_finish(usec limit) {
    run.winding_down = true;
    usec until = world.now + limit;
    for (const struct worker *worker = run.workers; worker < run.workers + WORKERS; worker++)
        while (worker->phase != PHASE_IDLE) {
            REQUIRE(world.now < until, "no progress after healing");
            step(until);
        }
}

void workers_orphan(const struct site *site) {
    for (struct worker *worker = run.workers; worker < run.workers + WORKERS; worker++)
        if (worker->actor.site == site && worker->connected) {
            worker->connected = false;
            worker->act_at = world.now + 1 + roll(5 * MSEC);
            if (worker->actor.session)
                continue;
            let_go(worker, false);
            go_idle(worker, NEWS);
        }
}
