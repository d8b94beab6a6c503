/* From an operator's command line to a request, and from there to the daemon. */
#include "client/lockctl/report/ask.h"

#include "proto/duration.h"
#include "proto/text.h"

#include <stdlib.h>
#include <string.h>

void question_read_subject(struct question *question, int argc, char **argv) {
    enum subject subject = verb_spec(question->request.verb)->subject;
    bool given = subject != SUBJECT_NONE && optind < argc;
    const char *name = given ? argv[optind++] : "";
    if (optind < argc)
        cli_usage_error("unexpected argument '%s'", argv[optind]);
    if (!*name && (subject == SUBJECT_NAME || (subject == SUBJECT_OPTIONAL_NAME && given)))
        cli_usage_error("which lock?");
    if (strlen(name) > NAME_SIZE_MAX || !text_is_utf8(name))
        cli_usage_error("a name is UTF-8, of %d bytes at most", NAME_SIZE_MAX);
    question->request.args.names[0] = name;
    question->request.args.name_count = 1;
}

struct question question_read(enum verb verb, int argc, char **argv, const struct option *options) {
    struct question question = {0};
    request_init(&question.request, verb);
    for (int option; (option = cli_option(argc, argv, "", options)) != -1;) {
        question.json |= option == ASK_JSON;
        question.request.local |= option == ASK_LOCAL;
        question.request.now |= option == ASK_NOW;
        if (option == ASK_TOKEN)
            question.request.token = cli_number("--token", optarg, 1, TOKEN_MAX);
    }
    question_read_subject(&question, argc, argv);
    return question;
}

/* How long a healthy daemon may be silent. */
static int64_t silence_ms(enum verb verb) {
    switch (verb) {
    case VERB_WATCH:
        return LOCKD_FOREVER;
    case VERB_UPGRADE:
    case VERB_HISTORY:
    case VERB_LIST: /* a rare prefix in a large Redis */
        return 120000;
    case VERB_PING:
    case VERB_STATUS:
    case VERB_METRICS:
        return 5000;
    case VERB_DOCTOR:
        return 12000;
    default:
        return 30000;
    }
}

enum lockd_status question_send(const struct question *question, struct lockd *lockd,
                                lockd_row_handler *handler, void *context) {
    char line[LINE_BUFFER_SIZE];
    line[request_write(&question->request, line, sizeof line) - 1] = '\0';
    return lockd_request(lockd, line, silence_ms(question->request.verb), handler, context);
}

int question_ask(const struct question *question, lockd_row_handler *handler, void *context) {
    enum lockd_status status = question_send(question, cli_connect(), handler, context);
    return status == LOCKD_OK ? EXIT_SUCCESS : cli_fail(status);
}
