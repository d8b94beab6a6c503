/* The command line, errors and exit codes that all subcommands share. */
#include "client/lockctl/lockctl.h"

#include "proto/duration.h"
#include "proto/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct subcommand *commands, *chosen;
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
        for (const struct subcommand *command = commands; command->name; command++)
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

int cli_main(const struct subcommand *subcommands, int argc, char **argv) {
    static const struct option options[] = {CLI_COMMON_OPTIONS};
    commands = subcommands;
    cli_option(argc, argv, "+", options);
    if (optind >= argc)
        cli_usage_error("which subcommand?");
    const struct subcommand *command = commands;
    while (strcmp(command->name, argv[optind]) != 0)
        if (!(++command)->name)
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
