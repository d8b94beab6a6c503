/* lockctl's table of subcommands, from which come dispatch and help, and the options common to all. */
#include "client/lockctl/lockctl.h"

#include "proto/duration.h"
#include "proto/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *synopsis, *summary;
    const char *options; /* lines for its --help */
};

#define HELP_JSON "      --json             print JSON, for scripts\n"
#define HELP_LOCAL "      --local            only this host's, without asking Redis\n"

static const struct command commands[] = {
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
};

#define COMMANDS_END (commands + sizeof commands / sizeof *commands)

static const struct command *chosen;
static struct lockd *connection;

static void synopsis_print(FILE *out) {
    fprintf(out, "Usage: lockctl %s %s\n", chosen ? chosen->name : "[--socket PATH]",
            chosen ? chosen->synopsis : "SUBCOMMAND [ARG]...");
}

static void help_print(void) {
    synopsis_print(stdout);
    if (chosen) {
        printf("\nlockctl %s: %s.\n\n%s", chosen->name, chosen->summary, chosen->options);
    } else {
        printf("\n");
        for (const struct command *command = commands; command < COMMANDS_END; command++)
            printf("  %-9s %s\n", command->name, command->summary);
        printf("\n");
    }
    printf("      --socket PATH      the daemon's socket ($LOCKD_SOCKET, else " LOCKD_DEFAULT_SOCKET ")\n"
           "  -h, --help             show this help%s\n"
           "  -V, --version          show the version\n",
           chosen ? "" : ", or after a subcommand its own");
}

static void __attribute__((format(printf, 1, 0))) say(const char *format, va_list arguments) {
    char raw[4096], printable[sizeof raw];
    vsnprintf(raw, sizeof raw, format, arguments);
    fprintf(stderr, "lockctl: %s\n", text_printable(printable, sizeof printable, raw));
}

void cli_say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void cli_usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    synopsis_print(stderr);
    fprintf(stderr, "Try 'lockctl %s%s--help'.\n", chosen ? chosen->name : "", chosen ? " " : "");
    exit(EX_USAGE);
}

int cli_fail(enum lockd_status status) {
    cli_say("%s", lockd_error());
    switch (status) {
    case LOCKD_BUSY:
    case LOCKD_NOT_HELD:
        return EXIT_FAILURE;
    case LOCKD_BAD_REQUEST:
    case LOCKD_TOO_LONG:
    case LOCKD_CONFLICT:
        return EX_USAGE;
    case LOCKD_LOST:
        return EX_TEMPFAIL;
    case LOCKD_DENIED:
        return EX_NOPERM;
    case LOCKD_SYSTEM:
        return EX_OSERR;
    default:
        return EX_UNAVAILABLE;
    }
}

struct lockd *cli_connect(void) {
    enum lockd_status status = connection ? LOCKD_OK : lockd_open(NULL, &connection);
    if (status != LOCKD_OK)
        exit(cli_fail(status));
    return connection;
}

usec cli_duration(const char *option, const char *text) {
    usec duration;
    if (!duration_parse(text, &duration))
        cli_usage_error("%s needs " DURATION_HINT ", not '%s'", option, text);
    return duration;
}

uint64_t cli_number(const char *option, const char *text, uint64_t min, uint64_t max) {
    uint64_t number;
    if (!number_parse(text, max, &number) || number < min)
        cli_usage_error("%s needs a number from %" PRIu64 " to %" PRIu64 ", not '%s'", option, min, max,
                        text);
    return number;
}

int cli_option(int argc, char **argv, const char *letters, const struct option *options) {
    char all_letters[64];
    bool in_order = *letters == '+';
    snprintf(all_letters, sizeof all_letters, "%s:hV%s", in_order ? "+" : "", letters + in_order);
    for (;;) {
        int option = getopt_long(argc, argv, all_letters, options, NULL);
        switch (option) {
        case CLI_SOCKET:
            if (!*optarg)
                cli_usage_error("--socket needs a path");
            /* Through the environment, so that a job's own lockctl finds the same daemon. */
            setenv("LOCKD_SOCKET", optarg, 1);
            break;
        case 'h':
            help_print();
            exit(EXIT_SUCCESS);
        case 'V':
            puts("lockctl " LOCKD_VERSION);
            exit(EXIT_SUCCESS);
        case ':':
            cli_usage_error("%s needs a value", argv[optind - 1]);
        case '?':
            if (optopt && strncmp(argv[optind - 1], "--", 2) != 0)
                cli_usage_error("unknown option -%c", optopt);
            cli_usage_error("unknown option %s", argv[optind - 1]);
        default:
            return option;
        }
    }
}

int main(int argc, char **argv) {
    static const struct option options[] = {CLI_COMMON_OPTIONS};
    cli_option(argc, argv, "+", options);
    if (optind >= argc)
        cli_usage_error("which subcommand?");
    const struct command *command = commands;
    while (strcmp(command->name, argv[optind]) != 0)
        if (++command == COMMANDS_END)
            cli_usage_error("unknown subcommand '%s'", argv[optind]);
    chosen = command;

    int first = optind;
    optind = 0; /* makes getopt start afresh */
    int code = command->run(argc - first, argv + first);
    lockd_close(connection);
    if ((fflush(stdout) != 0 || ferror(stdout)) && code == EXIT_SUCCESS) {
        cli_say("cannot write the output");
        return EX_IOERR;
    }
    return code;
}
