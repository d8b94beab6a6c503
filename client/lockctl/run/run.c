/* `lockctl run`: reads the command line, gets the lock and runs the job. */
#include "client/lockctl/commands.h"
#include "client/lockctl/lockctl.h"
#include "client/lockctl/run/acquire.h"
#include "client/lockctl/run/startup.h"
#include "client/lockctl/run/supervise.h"
#include "proto/text.h"

#include <stdlib.h>
#include <string.h>

enum { LIMIT = CLI_OWN, AND, NOTE, MIN_HOLD, FREE_ON_FAILURE, MAX_HOLD, KILL_AFTER, VERBOSE };

static const struct option options[] = {
    {"shared", no_argument, NULL, 's'},
    {"exclusive", no_argument, NULL, 'x'},
    {"nonblock", no_argument, NULL, 'n'},
    {"nonblocking", no_argument, NULL, 'n'},
    {"nb", no_argument, NULL, 'n'},
    {"wait", required_argument, NULL, 'w'},
    {"timeout", required_argument, NULL, 'w'},
    {"conflict-exit-code", required_argument, NULL, 'E'},
    {"command", required_argument, NULL, 'c'},
    {"close", no_argument, NULL, 'o'},
    {"no-fork", no_argument, NULL, 'F'},
    {"verbose", no_argument, NULL, VERBOSE},
    {"limit", required_argument, NULL, LIMIT},
    {"and", required_argument, NULL, AND},
    {"note", required_argument, NULL, NOTE},
    {"min-hold", required_argument, NULL, MIN_HOLD},
    {"free-on-failure", no_argument, NULL, FREE_ON_FAILURE},
    {"max-hold", required_argument, NULL, MAX_HOLD},
    {"kill-after", required_argument, NULL, KILL_AFTER},
    CLI_COMMON_OPTIONS,
};

struct parse {
    struct job *job;
    size_t name_count;
    bool nonblock;
    char *script;
};

static void option_take(struct parse *parse, int option) {
    struct job *job = parse->job;
    switch (option) {
    case 's':
    case 'x':
    case 'e':
        job->lock.shared = option == 's';
        break;
    case 'n':
        parse->nonblock = true;
        break;
    case 'w':
        job->wait = cli_duration("--wait", optarg);
        break;
    case 'E':
        job->busy_code = (int)cli_number("--conflict-exit-code", optarg, 0, 255);
        break;
    case 'c':
        parse->script = optarg;
        break;
    case LIMIT:
        job->lock.limit = (uint32_t)cli_number("--limit", optarg, 1, PLACES_MAX);
        break;
    case AND:
        if (parse->name_count == NAMES_MAX)
            cli_usage_error("a job takes %d names at most", NAMES_MAX);
        job->names[parse->name_count++] = optarg;
        break;
    case NOTE:
        job->lock.note = optarg;
        break;
    case MIN_HOLD:
        job->lock.keep_ms = cli_duration("--min-hold", optarg) / MSEC;
        break;
    case FREE_ON_FAILURE:
        job->free_on_failure = true;
        break;
    case MAX_HOLD:
        job->max_hold = cli_duration("--max-hold", optarg);
        break;
    case KILL_AFTER:
        job->kill_after = cli_duration("--kill-after", optarg);
        break;
    case VERBOSE:
        job->verbose = true;
        break;
    case 'o':
        job->hide_fd_store = true;
        break;
    default: /* flock's -F, which has no effect */
        break;
    }
}

/* Reads the options after argv[0], and returns the index of the first other word. */
static int options_take(struct parse *parse, int argc, char **argv) {
    optind = 0;
    for (int option; (option = cli_option(argc, argv, "+sxenw:E:c:oF", options)) != -1;)
        option_take(parse, option);
    return optind;
}

/* flock locks a file, however its path is spelt; here each spelling would be a lock of its own. A name that
 * only might be a path, such as reports/daily, is taken for one if it is the command too. */
static bool name_is_ambiguous_path(const char *name, const char *command) {
    if (text_starts_with(name, "./") || text_starts_with(name, "../"))
        return true;
    return strcmp(name, command) == 0 && strchr(name, '/') &&
           (*name != '/' || strstr(name, "//") || strstr(name, "/./") || strstr(name, "/../"));
}

static void job_validate(const struct job *job) {
    for (const char *const *name = job->names; *name; name++) {
        if (!**name)
            cli_usage_error("a lock's name is empty");
        if (name_is_ambiguous_path(*name, job->argv[0]))
            cli_usage_error("'%s' is a name, not a file, so another path to that file would be another lock: "
                            "use a fixed name, such as '%s'",
                            *name, *basename(*name) ? basename(*name) : "backup");
    }
    if (job->lock.shared && job->lock.limit)
        cli_usage_error("--shared and --limit do not go together");
    if (job->free_on_failure && !job->lock.keep_ms)
        cli_usage_error("--free-on-failure needs --min-hold");
    if (!job->max_hold)
        cli_usage_error("--max-hold needs a duration above 0");
}

/* Operators see every job's command as "lockctl". Arguments may hold secrets, so they stay out. */
static const char *note_default(const char *program) {
    const char *name = basename(program);
    return strlen(name) <= NOTE_SIZE_MAX && text_is_utf8(name) ? name : NULL;
}

int command_run(int argc, char **argv) {
    static char default_shell[] = "/bin/sh", dash_c[] = "-c";
    struct startup startup;
    if (!startup_save(&startup, argc, argv)) {
        cli_say("out of memory");
        return EX_OSERR;
    }
    startup_act_as_init(&startup);

    struct job job = {.wait = NEVER, .max_hold = NEVER, .kill_after = 5 * SEC, .busy_code = EXIT_FAILURE};
    struct parse parse = {.job = &job, .name_count = 1};
    int name = options_take(&parse, argc, argv);
    if (name == argc)
        cli_usage_error("which lock?");
    job.names[0] = argv[name];
    job.lock.also = job.names + 1;
    job.argv = argv + name + options_take(&parse, argc - name, argv + name);
    if (parse.nonblock)
        job.wait = 0;

    char *shell = getenv("SHELL");
    char *shell_argv[] = {shell && *shell ? shell : default_shell, dash_c, parse.script, NULL};
    if (parse.script && *job.argv)
        cli_usage_error("-c takes the whole command as one argument");
    if (parse.script)
        job.argv = shell_argv;
    if (!*job.argv)
        cli_usage_error("which command?");
    job_validate(&job);
    if (!job.lock.note)
        job.lock.note = note_default(job.argv[0]);

    int code;
    struct lockd *lockd;
    if (job_acquire(&lockd, &job, &code))
        code = job_supervise(lockd, &job, &startup);
    lockd_close(lockd);
    return code;
}
