/* Looks for deadlocks across the fleet. A host's answer has a line for each hold or wait:
 *
 *     ID TASK NAME WAITING MODE LIMIT ARRIVAL FIELDS...
 *
 * The first seven are hex numbers. ID is the same for as long as the hold or wait lasts. */
#include "daemon/admin/deadlock_search.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <inttypes.h>
#include <xxhash.h>

/* Room for some 25,000 holds and waits. A host that has more ends its answer with this line. */
enum { ANSWER_SIZE_MAX = 4 << 20 };
#define CUT_SHORT "more"

struct blocked_writer {
    const struct store *store;
    struct buffer *out;
    usec now;
};

static void edge_write(void *context, uint64_t task, const struct claim_view *claim) {
    const struct blocked_writer *writer = context;
    if (writer->out->length >= ANSWER_SIZE_MAX)
        return;
    uint64_t name = XXH3_64bits(claim->name, strlen(claim->name));
    uint64_t identity[] = {task, name, (uint64_t)(writer->now - claim->age),
                           claim->waiting ? 0 : claim->token};
    const struct store *store = writer->store;
    const struct session *session =
        core_session(store->core, bucket_of_name(claim->name, store->keys->bucket_count));
    int64_t arrival = bucket_clock_estimate(&session->clock, writer->now) - claim->age;
    char numbers[128];
    snprintf(numbers, sizeof numbers, "\n%" PRIx64 " %" PRIx64 " %" PRIx64 " %x %x %" PRIx32 " %" PRIx64,
             (uint64_t)XXH3_64bits(identity, sizeof identity), task, name, claim->waiting, claim->mode,
             claim->limit, (uint64_t)arrival);
    struct line line =
        line_begin(must(buffer_reserve(writer->out, LINE_BUFFER_SIZE)), LINE_BUFFER_SIZE, NULL, numbers);
    struct client_row client = client_row_of(store->keys, claim);
    client_row_write(&line, &client);
    writer->out->length += line.length;
}

void blocked_describe(void *context, struct buffer *out) {
    const struct admin *admin = context;
    struct blocked_writer writer = {admin->store, out, clock_now()};
    core_visit_blocked(admin->store->core, edge_write, &writer, writer.now);
    if (out->length >= ANSWER_SIZE_MAX)
        buffer_add(out, "\n" CUT_SHORT, strlen("\n" CUT_SHORT));
}

static void edge_read(struct deadlock_search *search, char *line) {
    enum { ID, TASK, NAME, WAITING, MODE, LIMIT, ARRIVAL, NUMBERS };
    uint64_t numbers[NUMBERS];
    if (strcmp(line, CUT_SHORT) == 0)
        snprintf(search->trouble, sizeof search->trouble, "a host has too many waiters to tell of them all");
    for (size_t i = 0; i < NUMBERS; i++) {
        const char *start = line;
        numbers[i] = strtoull(start, &line, 16);
        if (line == start || *line != ' ')
            return;
    }
    if (seen_add(&search->first_answers, &numbers[ID], sizeof *numbers) && search->confirming)
        return;
    search->edges[search->edge_count++] = (struct wait_edge){numbers[TASK],
                                                             numbers[NAME],
                                                             numbers[WAITING],
                                                             (enum mode)numbers[MODE],
                                                             (uint32_t)numbers[LIMIT],
                                                             (int64_t)numbers[ARRIVAL],
                                                             .text = line};
}

static void edges_read(struct deadlock_search *search, const struct fleet_answers *answers) {
    struct buffer *text = &search->text;
    buffer_drop(text, text->length);
    blocked_describe(search->admin, text);
    for (size_t i = 0; i < answers->count; i++) {
        const char *lines = strchrnul(answers->texts[i], '\n');
        buffer_add(text, lines, strlen(lines));
    }
    *(char *)must(buffer_reserve(text, 1)) = '\0';
    size_t count = 1;
    for (const char *end = buffer_data(text); (end = strchr(end, '\n')); end++)
        count++;
    search->edges = must(reallocarray(search->edges, count, sizeof *search->edges));
    search->edge_count = 0;
    for (char *rest = buffer_data(text); rest;)
        edge_read(search, strsep(&rest, "\n"));
}

static void on_answers(struct fleet_wait *wait, const struct fleet_answers *answers) {
    struct deadlock_search *search = CONTAINER_OF(wait, struct deadlock_search, wait);
    if (*answers->trouble)
        snprintf(search->trouble, sizeof search->trouble, "%s", answers->trouble);
    edges_read(search, answers);
    search->deadlocks = wait_graph_solve(search->edges, search->edge_count);
    if (search->deadlocks && !search->confirming) {
        search->confirming = true;
        fleet_call(search->admin->fleet, TOPIC_BLOCKED, wait);
    } else {
        search->done(search);
    }
}

void deadlock_search_start(struct deadlock_search *search, struct admin *admin,
                           void (*done)(struct deadlock_search *search)) {
    *search = (struct deadlock_search){.admin = admin, .done = done, .wait.done = on_answers};
    fleet_call(admin->fleet, TOPIC_BLOCKED, &search->wait);
}

void deadlock_search_destroy(struct deadlock_search *search) {
    fleet_cancel(&search->wait);
    buffer_free(&search->text);
    seen_destroy(&search->first_answers);
    free(search->edges);
}
