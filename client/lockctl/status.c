/* `lockctl status`: this daemon, its Redis and the fleet. */
#include "client/lib/clock.h"
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/format.h"
#include "client/lockctl/report/json.h"
#include "client/lockctl/report/table.h"
#include "proto/words.h"

#include <poll.h>
#include <stdlib.h>

/* Longer than a daemon waits on a Redis that has not been used before. */
#define STARTUP_WAIT (1500 * MSEC)
enum { STARTUP_RETRY_MS = 20 };

struct status_report {
    bool ready;
    bool retry; /* the daemon is still starting, so nothing was printed */
    usec retry_until;
    struct table nodes, fleet;
    json_t *lists; /* NULL for people */
};

static const struct column node_columns[] = {{.title = "PRIMARY"}, {.title = "STATE"}, {0}};

static const struct column fleet_columns[] = {
    {.title = "HOST"},
    {.title = "PID", .right = true},
    {.title = "VERSION"},
    {.title = "UP", .right = true},
    {.title = "LEASE", .right = true},
    {.title = "CLIENTS", .right = true},
    {.title = "HOLDERS", .right = true},
    {.title = "WAITERS", .right = true},
    {.title = "STATE"},
    {0},
};

static void daemon_add(struct table *fleet, const struct lockd_row *row) {
    struct phrase up = row_duration(row, "uptime_ms"), lease = row_duration(row, "lease_ms");
    const char *state = row_number(row, "ready") ? "ready" : row_text(row, "trouble");
    table_add(fleet,
              (const char *const[]){row_text(row, "host"), row_text(row, "pid"), row_text(row, "version"),
                                    up.text, lease.text, row_text(row, "connections"),
                                    row_text(row, "holders"), row_text(row, "waiters"), state});
}

static void summary_print(struct status_report *report, const struct lockd_row *row) {
    print_line("lockd %s on %s: %s%s", row_text(row, "version"), row_text(row, "host"),
               report->ready ? "ready" : "cannot grant locks: ", row_text(row, "trouble"));
    print_line("Redis      %s (%s)", row_text(row, "redis"), row_text(row, "topology"));
    print_line("Namespace  %s", row_text(row, "namespace"));
    if (row_number(row, "grace_ms"))
        print_line("Grace      %s left", row_duration(row, "grace_ms").text);
    if (report->nodes.count > 1 || row_is(row, "topology", "sentinel")) {
        putchar('\n');
        table_flush(&report->nodes, stdout);
    }
    putchar('\n');
    table_sort(&report->fleet);
    table_flush(&report->fleet, stdout);
    if (*row_text(row, "fleet_trouble"))
        print_line("Other daemons may be missing: %s", row_text(row, "fleet_trouble"));
}

static bool add_line(void *context, const struct lockd_row *row) {
    struct status_report *report = context;
    const char *trouble = row_text(row, "trouble");
    if (row->last) {
        summary_print(report, row);
    } else if (row_is(row, "item", "daemon")) {
        daemon_add(&report->fleet, row);
    } else if (row_is(row, "item", "node")) {
        table_add(&report->nodes,
                  (const char *const[]){row_text(row, "address"), *trouble ? trouble : "connected"});
    }
    return true;
}

static bool add_member(void *context, const struct lockd_row *row) {
    struct status_report *report = context;
    json_t *object = row_to_json(row);
    json_object_del(object, "item");
    if (row->last) {
        json_object_update(object, report->lists);
        print_json(object, true, "\n");
    } else if (row_is(row, "item", "daemon") || row_is(row, "item", "node")) {
        json_array_append_new(json_object_get(report->lists, row_is(row, "item", "node") ? "nodes" : "fleet"),
                              object);
    } else {
        json_decref(object);
    }
    return true;
}

static bool take_row(void *context, const struct lockd_row *row) {
    struct status_report *report = context;
    if (row->last) {
        report->ready = row_number(row, "ready");
        report->retry =
            row_is(row, "reason", reason_word(REASON_STARTING)) && boot_now() < report->retry_until;
    }
    return report->retry || (report->lists ? add_member : add_line)(report, row);
}

int command_status(int argc, char **argv) {
    static const struct option options[] = {ASK_OPTION_JSON, CLI_COMMON_OPTIONS};
    struct question question = question_read(VERB_STATUS, argc, argv, options);
    usec retry_until = boot_now() + STARTUP_WAIT;
    for (;; poll(NULL, 0, STARTUP_RETRY_MS)) {
        struct status_report report = {
            .retry_until = retry_until, .nodes.columns = node_columns, .fleet.columns = fleet_columns};
        if (question.json)
            report.lists = allocated(json_pack("{s:[],s:[]}", "nodes", "fleet"));
        int code = question_ask(&question, take_row, &report);
        table_clear(&report.nodes);
        table_clear(&report.fleet);
        json_decref(report.lists);
        if (!report.retry)
            return code == EXIT_SUCCESS && !report.ready ? EX_UNAVAILABLE : code;
    }
}
