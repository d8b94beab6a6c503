/* `lockctl watch`: this host's events as they happen. */
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/format.h"
#include "client/lockctl/report/json.h"
#include "proto/text.h"

#include <time.h>

static void detail_print(const char *label, const char *value) {
    char printable[TEXT_ESCAPED_SIZE(NAME_SIZE_MAX)];
    if (*value)
        printf("  %s%s", label, text_printable(printable, sizeof printable, value));
}

static void event_print(const struct lockd_row *row) {
    uint64_t ms = row_number(row, "time_ms");
    char clock[16];
    struct tm local;
    strftime(clock, sizeof clock, "%T", localtime_r(&(time_t){(time_t)(ms / 1000)}, &local));
    char event[16];
    printf("%s.%03d  %-7s", clock, (int)(ms % 1000),
           text_printable(event, sizeof event, row_text(row, "event")));
    detail_print("", row_text(row, "name"));
    detail_print("reason=", row_text(row, "reason"));
    detail_print("", row_is(row, "mode", "exclusive") ? "" : row_mode(row).text);
    detail_print("pid=", row_text(row, "pid"));
    detail_print("user=", row_text(row, "user"));
    detail_print("command=", row_text(row, "command"));
    detail_print("client=", row_text(row, "client"));
    detail_print("token=", row_text(row, "token"));
    detail_print("waited=", row_duration(row, "waited_ms").text);
    detail_print("held=", row_duration(row, "held_ms").text);
    detail_print("note=", row_text(row, "note"));
    putchar('\n');
}

static bool on_event(void *context, const struct lockd_row *row) {
    const struct question *question = context;
    if (row->last)
        return true;
    if (row_is(row, "event", "start"))
        cli_say("watching this host's locks");
    else if (question->json)
        print_json(row_to_json(row), false, "\n");
    else if (row_is(row, "event", "missed"))
        print_line("... %s events came faster than they were read", row_text(row, "count"));
    else
        event_print(row);
    return fflush(stdout) == 0;
}

int command_watch(int argc, char **argv) {
    static const struct option options[] = {ASK_OPTION_JSON, CLI_COMMON_OPTIONS};
    struct question question = question_read(VERB_WATCH, argc, argv, options);
    return question_ask(&question, on_event, &question);
}
