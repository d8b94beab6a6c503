/* Single events: from a holder's death to the next grant, and running a command under a lock. */
#include "tests/bench/bench.h"
#include "tests/bench/report.h"

#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEATHS_A_RUN = 10, COMMANDS_A_RUN = 60 };
#define DEFAULT_LEASE_MS 30000.0

static usec time_takeover(const struct site *site, int round) {
    struct talk *holder = talk_open(site->hosts[0]->socket), *waiter = talk_open(site->hosts[1]->socket);
    const char *request = text("LOCK death:%s:%d", site->name, round);
    talk_ask(holder, request, "OK");
    struct child *process = child_fork();
    if (!process) {
        dup2(holder->fd, STDIN_FILENO);
        execlp("sleep", "sleep", "60", NULL);
        _exit(127);
    }
    talk_close(holder);
    talk_send(waiter, "%s", request);
    talk_expect_silence(waiter, 30 * MSEC);
    usec killed = rig_now();
    kill(process->pid, SIGKILL);
    talk_expect(waiter, "OK");
    usec elapsed = rig_now() - killed;
    child_discard(process);
    talk_close(waiter);
    return elapsed;
}

static void measure_deaths(const struct options *options, const struct site *site, const char *name) {
    struct samples times = {0};
    progress("%s", name);
    for (int round = 0; round < options->runs * DEATHS_A_RUN; round++)
        samples_add(&times, (double)time_takeover(site, round) / MSEC);
    double worst = samples_quantile(&times, 1), median = samples_take_median(&times);
    report_row(WORDS(name, text("%.2f ms", median), text("%.2f ms", worst),
                     target_at_most(median, DEFAULT_LEASE_MS / 10000, " ms")));
}

/* Not child_run(), whose files and polling would outweigh the command. */
static double time_command_ms(const char *const *argv) {
    usec began = rig_now();
    pid_t pid;
    int status;
    if (posix_spawnp(&pid, argv[0], NULL, NULL, (char *const *)argv, environ) ||
        waitpid(pid, &status, 0) != pid || status)
        rig_fail("%s failed", argv[0]);
    return (double)(rig_now() - began) / MSEC;
}

static void measure_commands(const struct options *options, const struct site *site, const char *name,
                             bool fresh) {
    const char *lockctl = program_path("lockctl"), *file = scratch_path("flock");
    struct samples ours = {0}, theirs = {0};
    progress("%s", name);
    setenv("LOCKD_SOCKET", site->hosts[0]->socket, 1);
    for (int round = 0; round < options->runs * COMMANDS_A_RUN; round++) {
        samples_add(&ours, time_command_ms(WORDS(lockctl, "run", text("x%d", fresh * round), "true")));
        samples_add(&theirs, time_command_ms(WORDS("flock", file, "true")));
    }
    double lockd_ms = samples_take_median(&ours), flock_ms = samples_take_median(&theirs);
    report_row(WORDS(name, text("%.2f ms", lockd_ms), text("%.2f ms", flock_ms),
                     text("%.2f×", lockd_ms / flock_ms), target_at_most(lockd_ms / flock_ms, 2, "×")));
}

void latency_run(const struct options *options, const struct site sites[SITES]) {
    static const struct column death_columns[] = {
        {"Holder killed", -28}, {"Median", 9}, {"Worst", 9}, {"Target", -14}, {0}};
    report_table("From a holder's death to the grant on another host", death_columns);
    for (const struct site *site = sites; site < sites + SITES; site++) {
        const char *name = text("%s/death", site->name);
        if (options_select(options, name))
            measure_deaths(options, site, name);
    }

    static const struct column command_columns[] = {
        {"Running `true`", -28}, {"lockctl", 9}, {"flock", 9}, {"Ratio", 7}, {"Target", -14}, {0}};
    report_table("lockctl run against flock", command_columns);
    for (int i = 0; i < 2 * SITES; i++) {
        const char *name = text("%s/run-%s", sites[i / 2].name, i % 2 ? "fresh" : "own");
        if (options_select(options, name))
            measure_commands(options, &sites[i / 2], name, i % 2);
    }
}
