/* `lockctl doctor`: the daemon's findings, or what can be said of a daemon that does not answer. */
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/format.h"
#include "client/lockctl/report/json.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct examination {
    json_t *findings; /* NULL for people */
    bool problem;
};

static bool on_finding(void *context, const struct lockd_row *row) {
    struct examination *examination = context;
    if (row->last)
        return true;
    examination->problem |= row_is(row, "level", "problem");
    if (examination->findings) {
        json_array_append_new(examination->findings, row_to_json(row));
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

static void report_daemon(struct examination *examination, enum lockd_status status, bool connected) {
    const struct lockd_field fields[] = {{"check", "daemon"},
                                         {"level", "problem"},
                                         {"finding", lockd_error()},
                                         {"remedy", remedy_for(status, connected)}};
    on_finding(examination, &(struct lockd_row){.field_count = 4, .fields = fields});
}

int command_doctor(int argc, char **argv) {
    static const struct option options[] = {ASK_OPTION_JSON, CLI_COMMON_OPTIONS};
    struct question question = question_read(VERB_DOCTOR, argc, argv, options);
    struct examination examination = {.findings = question.json ? allocated(json_array()) : NULL};
    struct lockd *lockd;
    enum lockd_status status = lockd_open(NULL, &lockd);
    if (status == LOCKD_OK)
        status = question_send(&question, lockd, on_finding, &examination);
    if (status != LOCKD_OK)
        report_daemon(&examination, status, lockd != NULL);
    lockd_close(lockd);
    if (question.json)
        print_json(examination.findings, true, "\n");
    if (status != LOCKD_OK)
        return EX_UNAVAILABLE;
    return examination.problem ? EXIT_FAILURE : EXIT_SUCCESS;
}
