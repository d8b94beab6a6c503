/* What lockctl's subcommands share: dispatch, options, errors and exit codes. */
#ifndef LOCKD_LOCKCTL_H
#define LOCKD_LOCKCTL_H

#include "client/lib/lockd.h"
#include "proto/terms.h"

#include <getopt.h>
#include <sysexits.h> /* EX_USAGE 64, EX_UNAVAILABLE 69, EX_OSERR 71, EX_TEMPFAIL 75, EX_NOPERM 77 */

struct subcommand {
    const char *name; /* NULL ends a list */
    int (*run)(int argc, char **argv);
    const char *synopsis, *summary;
    const char *options; /* lines for its --help */
};

/* Runs the one that the command line names, and returns the exit code. */
int cli_main(const struct subcommand *subcommands, int argc, char **argv);

/* Ends each table of long options. A subcommand's own values are letters, or count up from CLI_OWN. */
enum { CLI_SOCKET = 256, CLI_OWN };
#define CLI_COMMON_OPTIONS                                                                                   \
    {"socket", required_argument, NULL, CLI_SOCKET}, {"help", no_argument, NULL, 'h'},                       \
        {"version", no_argument, NULL, 'V'}, {                                                               \
        0                                                                                                    \
    }

/* getopt_long() that deals with the common options itself, and exits on a bad one. */
int cli_option(int argc, char **argv, const char *letters, const struct option *options);
/* These exit with EX_USAGE on a bad value. */
usec cli_duration(const char *option, const char *text);
uint64_t cli_number(const char *option, const char *text, uint64_t min, uint64_t max);
/* Prints the complaint and the subcommand's synopsis, and exits with EX_USAGE. */
_Noreturn void cli_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints "lockctl: ..." to stderr, with control characters made harmless. */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Prints lockd_error(), and returns the exit code for this status. */
int cli_fail(enum lockd_status status);
/* Exits if the daemon cannot be reached. The handle is closed when the subcommand returns. */
struct lockd *cli_connect(void);

#endif
