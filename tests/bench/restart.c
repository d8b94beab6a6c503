/* A daemon that is killed with many clients and locks: how soon its successor serves them all. */
#include "tests/bench/report.h"
#include "tests/bench/scenario.h"
#include "tests/bench/testbed.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum { CONNECTIONS = 10000, LOCKS_EACH = 10, LINE_ROOM = 80 };

/* It speaks the bare protocol, since the library would take a second descriptor for each. */
struct client {
    struct talk *talk;
    const char *resumption; /* all that it sends on a new connection */
};

static const char *session_line(int number) {
    return text("SESSION %032x slot=%d\n", number, number + 1);
}

static void show_alive(const struct host *host) {
    int files[ALIVE_FILES];
    for (int i = 0; i < ALIVE_FILES; i++)
        files[i] = open(text("%s" ALIVE_SUFFIX "/%d", host->socket, i), O_RDONLY | O_CLOEXEC);
    for (int slot = 1; slot <= CONNECTIONS; slot++) {
        struct flock byte = {.l_type = F_RDLCK, .l_start = slot, .l_len = 1};
        if (fcntl(files[slot % ALIVE_FILES], F_OFD_SETLK, &byte) < 0)
            rig_fail("cannot lock the byte of slot %d", slot);
    }
}

static struct client client_start(const struct host *host, int number) {
    struct talk *talk = talk_open(host->socket);
    char requests[(LOCKS_EACH + 2) * LINE_ROOM], *end = stpcpy(requests, session_line(number));
    for (int i = 0; i < LOCKS_EACH; i++)
        end += sprintf(end, "@%d LOCK order:%d:%d\n", i, number, i);
    talk_write(talk, requests, (size_t)(end - requests));
    talk_expect(talk, "OK resumed=0");
    end = stpcpy(requests, session_line(number));
    for (int i = 0; i < LOCKS_EACH; i++) {
        const char *grant = talk_expect(talk, "@* OK");
        end += sprintf(end, "HOLD order:%d:%c count=1 token=%lld\n", number, grant[1],
                       (long long)line_integer(grant, "token"));
    }
    return (struct client){talk, text("%sRESUMED\n", requests)};
}

/* Returns how many of its requests failed. */
static int client_await_resumption(const struct client *client) {
    int failures = 0;
    for (int i = 0; i < LOCKS_EACH + 2; i++) {
        const char *line = talk_read(client->talk, PATIENCE);
        if (!line)
            rig_fail("a client got no answer while it resumed");
        failures += strncmp(line, "OK", 2) != 0;
    }
    return failures;
}

static void report_time(const char *what, usec began) {
    double seconds = (double)(rig_now() - began) / SEC;
    scenario_figure(what, text("%.2f s", seconds), target_at_most(seconds, 1, " s"));
}

static void measure_restart(const void *unused) {
    (void)unused;
    struct host *host = host_start(redis_start()->url);
    struct client *clients = rig_alloc(CONNECTIONS * sizeof *clients);
    show_alive(host);
    for (int i = 0; i < CONNECTIONS; i++)
        clients[i] = client_start(host, i);
    host_signal(host, SIGKILL);
    for (int i = 0; i < CONNECTIONS; i++)
        talk_close(clients[i].talk);

    usec began = rig_now();
    host_boot(host);
    scenario_figure("until the new daemon listens", text("%.2f s", (double)(rig_now() - began) / SEC), "");
    for (int i = 0; i < CONNECTIONS; i++) {
        clients[i].talk->fd = unix_connect(host->socket);
        talk_write(clients[i].talk, clients[i].resumption, strlen(clients[i].resumption));
    }
    int failures = 0;
    for (int i = 0; i < CONNECTIONS; i++)
        failures += client_await_resumption(&clients[i]);
    report_time("until 10,000 clients have resumed 100,000 locks", began);
    talk_ask(clients[0].talk, "LOCK new", "OK");
    report_time("until a new lock is granted too", began);
    scenario_figure("daemon's CPU time until then",
                    text("%.2f s", (double)process_cpu(host->child->pid) / SEC), "");
    scenario_mishaps("locks lost", failures);
    host_signal(host, SIGKILL);
}

void restart_run(const struct options *options) {
    scenario_table("A daemon's restart");
    scenarios_run(options, (struct scenario[]){{"restart-100k", measure_restart, NULL}, {0}}, 1);
}
