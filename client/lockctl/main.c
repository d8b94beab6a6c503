/* lockctl's table of subcommands, from which come dispatch and help. */
#include "client/lockctl/commands.h"
#include "client/lockctl/lockctl.h"

#define HELP_JSON "      --json             print JSON, for scripts\n"
#define HELP_LOCAL "      --local            only this host's, without asking Redis\n"

static const struct subcommand commands[] = {
    {"run", command_run, "[OPTION]... NAME {[--] COMMAND [ARG]... | -c 'SHELL COMMAND'}",
     "run a command while holding a lock",
     "  -n, --nonblock         exit if the lock is taken; wait only for Redis\n"
     "  -w, --wait D           exit if it is still taken after D (such as 250ms, 1.5s, 5m)\n"
     "  -E, --conflict-exit-code CODE\n"
     "                         the exit code in those two cases (1)\n"
     "  -s, --shared           take a read lock\n"
     "  -x, --exclusive        take a write lock (the default)\n"
     "      --limit N          take one of N places\n"
     "      --and NAME         take this lock too, all or none; may repeat\n"
     "      --note TEXT        tell operators what the job is\n"
     "      --min-hold D       keep the lock taken until D after the start\n"
     "      --free-on-failure  but not if the job fails\n"
     "      --max-hold D       stop the job after D\n"
     "      --kill-after D     the time from TERM to KILL when stopping the job (5s)\n"
     "  -c, --command TEXT     run TEXT with $SHELL\n"
     "  -o, --close            give the job no descriptor that keeps the lock\n"
     "      --verbose          say what is happening\n"},
    {"held", command_held, "NAME", "succeed if the calling script runs under this lock", ""},
    {"list", command_list, "[--json] [--local] [PREFIX]", "list the held locks of all hosts",
     HELP_JSON HELP_LOCAL},
    {"show", command_show, "[--json] NAME", "show a lock's holders and its queue", HELP_JSON},
    {"history", command_history, "[--json] [--since D] [NAME]", "list past holds on all hosts, oldest first",
     HELP_JSON "      --since D          only those that have ended in the last D (such as 90m, 1d)\n"},
    {"deadlocks", command_deadlocks, "[--json]",
     "find waiters that wait for each other; fail if there are any", HELP_JSON},
    {"break", command_break, "[--now] [--token T] NAME", "tell a lock's holders to stop",
     "      --now              also free the lock at once, though they may still be at work\n"
     "      --token T          only the holder with this token\n"},
    {"watch", command_watch, "[--json] [PREFIX]", "follow this host's waits, grants, releases and losses",
     HELP_JSON},
    {"top", command_top, "[--local] [-d D] [PREFIX]", "view the most contended and the longest-held locks",
     HELP_LOCAL "  -d, --interval D       the time between updates (1s)\n"},
    {"status", command_status, "[--json]",
     "show the daemon, its Redis and the fleet; fail unless it can grant locks", HELP_JSON},
    {"ping", command_ping, "[--socket PATH]", "succeed if the daemon answers, whatever the state of Redis",
     ""},
    {"doctor", command_doctor, "[--json]", "look for faults in the set-up, and suggest remedies", HELP_JSON},
    {"metrics", command_metrics, "[--socket PATH]", "print the metrics for Prometheus", ""},
    {"init", command_init, "[--socket PATH]", "end the wait of a first use, when no host can hold a lock yet",
     ""},
    {"upgrade", command_upgrade, "[--socket PATH]",
     "run the installed lockd and reread its config, keeping every lock", ""},
    {0},
};

int main(int argc, char **argv) {
    return cli_main(commands, argc, argv);
}
