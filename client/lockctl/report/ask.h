/* From an operator's command line to a request, and from there to the daemon. */
#ifndef LOCKD_REPORT_ASK_H
#define LOCKD_REPORT_ASK_H

#include "client/lockctl/lockctl.h"
#include "proto/request.h"

enum { ASK_JSON = CLI_OWN, ASK_LOCAL, ASK_NOW, ASK_TOKEN };
#define ASK_OPTION_JSON                                                                                      \
    { "json", no_argument, NULL, ASK_JSON }
#define ASK_OPTION_LOCAL                                                                                     \
    { "local", no_argument, NULL, ASK_LOCAL }

struct question {
    struct request_line request;
    bool json;
};

/* Reads the whole command line: those of the ASK_ options that `options` lists, and the verb's name or
 * prefix. Exits if it is wrong. */
struct question question_read(enum verb verb, int argc, char **argv, const struct option *options);
/* The second half of that, for a subcommand that has read its options itself. */
void question_read_subject(struct question *question, int argc, char **argv);

/* Gives `handler` each row, and the final OK. */
enum lockd_status question_send(const struct question *question, struct lockd *lockd,
                                lockd_row_handler *handler, void *context);
/* The same on lockctl's own connection. Reports a failure, and returns the exit code. */
int question_ask(const struct question *question, lockd_row_handler *handler, void *context);

#endif
