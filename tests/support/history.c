/* The checker: reads the clients' history for broken promises. */
#include "tests/support/history.h"

#include "daemon/base/memory.h"

const char *const violation_names[VIOLATIONS] = {
    [VIOLATION_OVERLAP] = "two holders",      [VIOLATION_LIMIT] = "more holders than places",
    [VIOLATION_KEEP] = "grant during a keep", [VIOLATION_TOKEN] = "token out of order",
    [VIOLATION_NOTICE] = "late notice",       [VIOLATION_PROGRESS] = "no grant after healing",
};

static void report(struct verdict *verdict, enum violation violation, struct finding finding) {
    verdict->violations++;
    finding.count = 1;
    if (verdict->findings[violation].count++ == 0)
        verdict->findings[violation] = finding;
}

static void report_pair(struct verdict *verdict, enum violation violation, const struct hold *hold,
                        const struct hold *other) {
    report(verdict, violation, (struct finding){.at = hold->granted, .hold = hold, .other = other});
}

/* Until when its client could rely on it. */
static usec relied_until(const struct hold *hold) {
    return hold->released < hold->deadline ? hold->released : hold->deadline;
}

static bool occupies(const struct hold *hold, usec moment) {
    return moment < relied_until(hold) || moment < hold->kept_until;
}

static enum mode mode_at(const struct hold *hold, usec moment) {
    return moment >= hold->downgraded ? MODE_SHARED : (enum mode)hold->mode;
}

/* A daemon that is back within a third of the lease is in time for any roll call. */
static bool excuses(const struct absence *absence, const struct data_loss *loss, const struct hold *hold,
                    usec lease) {
    if (absence->host != hold->host || absence->from > loss->to)
        return false;
    if (absence->kind == ABSENCE_AMNESIA && absence->to > hold->asked)
        return true;
    return absence->to > loss->from &&
           (absence->kind != ABSENCE_RESTART || absence->to - absence->from > lease / 3);
}

/* A keep is promised up to the first loss of data for which its daemon is absent. */
static void limit_keep(struct verdict *verdict, const struct history *history, struct hold *hold) {
    bool tested = false;
    for (size_t i = 0; i < history->loss_count && history->losses[i].from < hold->kept_until; i++) {
        const struct data_loss *loss = &history->losses[i];
        if (loss->to < hold->asked)
            continue;
        for (size_t k = 0; k < history->absence_count; k++)
            if (excuses(&history->absences[k], loss, hold, history->lease))
                hold->kept_until = loss->from;
        tested |= hold->granted < loss->from && loss->to < hold->kept_until;
    }
    verdict->tested_keeps += tested;
}

/* Whether only a keep makes it occupy the name. */
static bool merely_kept(const struct hold *hold, usec moment) {
    return moment >= relied_until(hold);
}

/* Compares each grant with the holds in force when it was read. */
static void check_exclusion(struct verdict *verdict, const struct hold *holds, size_t count) {
    size_t *in_force = memory_new(count * sizeof *in_force), force_count = 0;
    for (size_t next = 0; next < count; next++) {
        const struct hold *hold = &holds[next];
        usec now = hold->granted;
        if (!occupies(hold, now))
            continue;
        size_t remaining = 0;
        const struct hold *keep = NULL;
        for (size_t i = 0; i < force_count; i++) {
            const struct hold *other = &holds[in_force[i]];
            if (!occupies(other, now))
                continue;
            in_force[remaining++] = in_force[i];
            bool kept = merely_kept(other, now);
            keep = kept ? other : keep;
            if (hold->mode == MODE_EXCLUSIVE || hold->mode != mode_at(other, now))
                report_pair(verdict, kept ? VIOLATION_KEEP : VIOLATION_OVERLAP, hold, other);
        }
        if (hold->mode == MODE_SEMAPHORE && remaining >= hold->limit)
            report_pair(verdict, keep ? VIOLATION_KEEP : VIOLATION_LIMIT, hold,
                        keep ? keep : &holds[in_force[0]]);
        in_force[remaining] = next;
        force_count = remaining + 1;
    }
    free(in_force);
}

/* How many of these holds were granted before this moment. */
static size_t granted_before(const struct hold *holds, size_t count, usec moment) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (holds[middle].granted < moment)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void check_tokens(struct verdict *verdict, const struct hold *holds, size_t count) {
    /* Among the first i holds, those with the highest tokens. */
    struct peaks {
        const struct hold *any, *exclusive;
    } *peaks = memory_new((count + 1) * sizeof *peaks);
    for (size_t i = 0; i < count; i++) {
        const struct hold *hold = &holds[i];
        bool exclusive = hold->mode == MODE_EXCLUSIVE;
        /* A grant that was read too late may have been made at any time after its request. */
        usec earliest = hold->granted < relied_until(hold) ? hold->granted : hold->asked;
        struct peaks before = peaks[granted_before(holds, i, earliest)];
        const struct hold *rival = exclusive ? before.any : before.exclusive;
        if (rival && hold->token <= rival->token)
            report_pair(verdict, VIOLATION_TOKEN, hold, rival);

        peaks[i + 1] = peaks[i];
        if (!peaks[i].any || hold->token > peaks[i].any->token)
            peaks[i + 1].any = hold;
        if (exclusive && (!peaks[i].exclusive || hold->token > peaks[i].exclusive->token))
            peaks[i + 1].exclusive = hold;
    }
    free(peaks);
}

/* A notice is due a sixth of the lease before the deadline. Only a daemon and client that were never silent
 * for half of that can be blamed for a late one. A fixed lease is told at its end. */
static void check_notice(struct verdict *verdict, const struct hold *hold, usec lease) {
    if (hold->told <= hold->deadline)
        verdict->timely_notices++;
    else if (!hold->fixed && hold->granted < hold->deadline - lease / 6 && hold->released > hold->deadline &&
             hold->silence < lease / 12)
        report(verdict, VIOLATION_NOTICE, (struct finding){.at = hold->deadline, .hold = hold});
}

static void check_progress(struct verdict *verdict, const struct history *history) {
    size_t hosts = (size_t)history->hosts;
    bool *served = memory_new((history->calm_count + 1) * hosts);
    for (const struct hold *hold = history->holds; hold < history->holds + history->hold_count; hold++) {
        size_t calm = 0;
        while (calm < history->calm_count && history->calms[calm].to < hold->granted)
            calm++;
        if (calm < history->calm_count && hold->granted && hold->asked >= history->calms[calm].from)
            served[calm * hosts + hold->host] = true;
    }
    for (size_t i = 0; i < history->calm_count * hosts; i++)
        if (!served[i])
            report(verdict, VIOLATION_PROGRESS,
                   (struct finding){.at = history->calms[i / hosts].from, .host = (int)(i % hosts)});
    free(served);
}

/* Unfinished records go last. */
static int compare_holds(const void *left, const void *right) {
    const struct hold *a = left, *b = right;
    if (!a->granted || !b->granted)
        return !a->granted - !b->granted;
    if (a->name != b->name)
        return a->name < b->name ? -1 : 1;
    return a->granted < b->granted ? -1 : a->granted > b->granted;
}

struct verdict history_check(struct history *history) {
    struct hold *holds = history->holds;
    struct verdict verdict = {.grants = history->hold_count};
    qsort(holds, history->hold_count, sizeof *holds, compare_holds);
    while (verdict.grants && !holds[verdict.grants - 1].granted)
        verdict.grants--;
    for (size_t first = 0, end = 0; first < verdict.grants; first = end) {
        for (; end < verdict.grants && holds[end].name == holds[first].name; end++) {
            check_notice(&verdict, &holds[end], history->lease);
            limit_keep(&verdict, history, &holds[end]);
        }
        check_exclusion(&verdict, holds + first, end - first);
        check_tokens(&verdict, holds + first, end - first);
    }
    check_progress(&verdict, history);
    return verdict;
}
