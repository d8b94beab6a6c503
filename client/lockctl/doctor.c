/* `lockctl doctor`: the daemon's findings, or what can be said of a daemon that does not answer. */
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/format.h"
#include "client/lockctl/report/json.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct doctor_report {
    json_t *findings; /* NULL for people */
    bool problem;
};

static bool on_finding(void *context, const struct lockd_row *row) {
    struct doctor_report *report = context;
    if (row->last)
        return true;
    report->problem |= row_is(row, "level", "problem");
    if (report->findings) {
        json_array_append_new(report->findings, row_to_json(row));
        return true;
    }
    print_line("%-8s %-12s %s", row_text(row, "level"), row_text(row, "check"), row_text(row, "finding"));
    if (*row_text(row, "remedy"))
        print_line("%-21s Remedy: %s", "", row_text(row, "remedy"));
    return true;
}

static const char *remedy_for(enum lockd_status status, bool connected) {
    struct stat file;
    if (status == LOCKD_TIMEOUT)
        return "the daemon is stopped or hangs: look at its state with `ps`, then restart it";
    if (connected)
        return "see the daemon's log: `journalctl -u lockd`";
    if (access(lockd_socket_path(), W_OK) != 0 && errno == EACCES)
        return "join the group that owns the socket (the socket_group setting), and log in again";
    if (stat(lockd_socket_path(), &file) != 0 || !S_ISSOCK(file.st_mode))
        return "start it with `systemctl start lockd`, or name its socket with --socket or LOCKD_SOCKET";
    return "the daemon has ended: `journalctl -u lockd` says why, and `lockd --check` tests its config";
}

static void daemon_finding_add(struct doctor_report *report, enum lockd_status status, bool connected) {
    const struct lockd_field fields[] = {{"check", "daemon"},
                                         {"level", "problem"},
                                         {"finding", lockd_error()},
                                         {"remedy", remedy_for(status, connected)}};
    on_finding(report, &(struct lockd_row){.field_count = 4, .fields = fields});
}

int command_doctor(int argc, char **argv) {
    static const struct option options[] = {ASK_OPTION_JSON, CLI_COMMON_OPTIONS};
    struct question question = question_read(VERB_DOCTOR, argc, argv, options);
    struct doctor_report report = {.findings = question.json ? allocated(json_array()) : NULL};
    struct lockd *lockd;
    enum lockd_status status = lockd_open(NULL, &lockd);
    if (status == LOCKD_OK)
        status = question_send(&question, lockd, on_finding, &report);
    if (status != LOCKD_OK)
        daemon_finding_add(&report, status, lockd != NULL);
    lockd_close(lockd);
    if (question.json)
        print_json(report.findings, true, "\n");
    if (status != LOCKD_OK)
        return EX_UNAVAILABLE;
    return report.problem ? EXIT_FAILURE : EXIT_SUCCESS;
}
