/* `lockctl top`: a live view of the most contended and the longest-held locks. */
#include "client/lib/clock.h"
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/claims.h"
#include "client/lockctl/report/format.h"
#include "client/lockctl/report/screen.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    ROWS_SHOWN_MAX = 100,
    ROWS_PRINTED = 10, /* when there is no screen to fill */
    OTHER_LINES = 9,   /* of a frame: the summary, deadlocks, headings, titles and the cursor's line */
    PAUSE_FACTOR = 4,  /* times as long as a listing took, so that a large one does not keep Redis busy */
};

/* The rows with the highest `key`, highest first. */
struct ranking {
    const char *key;
    size_t count;
    struct lockd_row *rows[ROWS_SHOWN_MAX + 1];
};

struct frame {
    struct ranking contended, longest;
    uint64_t locks, holders, waiters, deadlocks;
    char deadlocked[256];         /* the first few names */
    char name[NAME_SIZE_MAX + 1]; /* of the latest row: a lock's rows come together */
};

static void ranking_add(struct ranking *ranking, const struct lockd_row *row) {
    uint64_t score = row_number(row, ranking->key);
    size_t rank = ranking->count;
    for (; rank && row_number(ranking->rows[rank - 1], ranking->key) < score; rank--)
        ranking->rows[rank] = ranking->rows[rank - 1];
    if (rank == ROWS_SHOWN_MAX)
        return;
    ranking->rows[rank] = row_copy(row);
    if (ranking->count == ROWS_SHOWN_MAX)
        free(ranking->rows[ROWS_SHOWN_MAX]);
    else
        ranking->count++;
}

static void ranking_free(struct ranking *ranking) {
    while (ranking->count)
        free(ranking->rows[--ranking->count]);
}

static void ranking_print(const struct ranking *ranking, const char *heading, size_t rows, size_t width) {
    struct table table = claims_of_many();
    table.line_width = width;
    for (size_t i = 0; i < ranking->count && i < rows; i++)
        claims_of_many_add(&table, ranking->rows[i]);
    printf("\n%s%s\n", heading, table.count ? "" : ": none");
    table_flush(&table, stdout);
}

static bool on_row(void *context, const struct lockd_row *row) {
    struct frame *frame = context;
    if (row->last) {
        frame->holders = row_number(row, "holders");
        return true;
    }
    if (row_is(row, "name", frame->name))
        return true;
    snprintf(frame->name, sizeof frame->name, "%s", row_text(row, "name"));
    frame->locks++;
    frame->waiters += row_number(row, "waiters");
    if (row_number(row, "waiters"))
        ranking_add(&frame->contended, row);
    if (row_is(row, "state", "holding"))
        ranking_add(&frame->longest, row);
    return true;
}

static bool on_deadlock_row(void *context, const struct lockd_row *row) {
    struct frame *frame = context;
    size_t length = strlen(frame->deadlocked);
    if (row->last)
        frame->deadlocks = row_number(row, "deadlocks");
    else if (row_is(row, "state", "waiting"))
        snprintf(frame->deadlocked + length, sizeof frame->deadlocked - length, "%s%s", length ? ", " : "",
                 row_text(row, "name"));
    return true;
}

static void frame_print(const struct frame *frame, bool live) {
    struct screen_size size = live ? screen_size() : (struct screen_size){0, 2 * ROWS_PRINTED + OTHER_LINES};
    size_t rows = size.lines > OTHER_LINES + 2 ? size.lines - OTHER_LINES : 2;
    size_t contended = frame->contended.count < rows / 2 ? frame->contended.count : rows / 2;
    char clock[16];
    struct tm local;
    strftime(clock, sizeof clock, "%T", localtime_r(&(time_t){time(NULL)}, &local));
    printf("%s  locks: %" PRIu64 "  holders: %" PRIu64 "  waiters: %" PRIu64 "%s\n", clock, frame->locks,
           frame->holders, frame->waiters, live ? "  (q quits)" : "");
    if (frame->deadlocks)
        print_line("DEADLOCKS: %" PRIu64 " (see `lockctl deadlocks`), at %s", frame->deadlocks,
                   frame->deadlocked);
    ranking_print(&frame->contended, "Most contended", contended, size.columns);
    ranking_print(&frame->longest, "Longest held", live ? rows - contended : ROWS_PRINTED, size.columns);
}

/* A live view outlasts trouble with Redis, and shows it in place of the locks. */
static enum lockd_status frame_show(const struct question *question, bool live, usec *took) {
    struct frame frame = {.contended.key = "waiters", .longest.key = "held_ms"};
    struct question deadlocks = {0};
    request_init(&deadlocks.request, VERB_DEADLOCKS);
    usec start = boot_now();
    enum lockd_status status = question_send(question, cli_connect(), on_row, &frame);
    if (status == LOCKD_OK && !question->request.local)
        question_send(&deadlocks, cli_connect(), on_deadlock_row, &frame);
    *took = boot_now() - start;
    if (live)
        screen_clear();
    if (status == LOCKD_OK) {
        frame_print(&frame, live);
    } else if (live && (status == LOCKD_UNAVAILABLE || status == LOCKD_LIMIT)) {
        print_line("%s", lockd_error());
        status = LOCKD_OK;
    }
    ranking_free(&frame.contended);
    ranking_free(&frame.longest);
    return status;
}

int command_top(int argc, char **argv) {
    static const struct option options[] = {
        ASK_OPTION_LOCAL, {"interval", required_argument, NULL, 'd'}, CLI_COMMON_OPTIONS};
    struct question question = {0};
    request_init(&question.request, VERB_LIST);
    usec interval = SEC, took;
    for (int option; (option = cli_option(argc, argv, "d:", options)) != -1;) {
        if (option == ASK_LOCAL)
            question.request.local = true;
        else if ((interval = cli_duration("--interval", optarg)) < 100 * MSEC)
            cli_usage_error("--interval needs 100ms or more");
    }
    question_read_subject(&question, argc, argv);

    cli_connect();
    bool live = screen_open();
    enum lockd_status status;
    do
        status = frame_show(&question, live, &took);
    while (status == LOCKD_OK && live &&
           screen_wait(PAUSE_FACTOR * took > interval ? PAUSE_FACTOR * took : interval));
    fflush(stdout);
    screen_close();
    return status == LOCKD_OK ? EXIT_SUCCESS : cli_fail(status);
}
