/* The conformance suite's driver for liblockd. Worker a takes its locks with lockd_submit(), which can be
 * cancelled; the others use the blocking call. */
#include "client/lib/lockd.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORKERS = 3, ENTRIES_MAX = 64 };

/* The strings point into the line. */
struct command {
    char *line;
    const char *verb, *name, *also[2];
    int64_t wait_ms;
    struct lockd_options options;
};

struct worker {
    char label;
    int commands[2];                      /* a pipe of pointers */
    struct command *entries[ENTRIES_MAX]; /* the locks that it has taken, oldest first */
    int entry_count;
};

static struct lockd *lockd;
static struct worker workers[WORKERS];
static int answers[2]; /* a pipe of the events that answer worker a */
static pthread_mutex_t submitting = PTHREAD_MUTEX_INITIALIZER;
static uint64_t submitted;

static void require(bool condition) {
    if (!condition)
        abort();
}

static char *decode(char *text) {
    char *out = text;
    for (const char *in = text; *in; out++) {
        bool escaped = *in == '%';
        *out = (char)(escaped ? strtol((char[]){in[1], in[2], 0}, NULL, 16) : *in);
        in += escaped ? 3 : 1;
    }
    *out = '\0';
    return text;
}

static struct command *command_parse(const char *line) {
    struct command *command = calloc(1, sizeof *command);
    require(command);
    char *rest = command->line = strndup(line + 2, strcspn(line + 2, "\n"));
    command->verb = strsep(&rest, " ");
    command->name = rest ? decode(strsep(&rest, " ")) : "";
    command->wait_ms = LOCKD_FOREVER;
    command->options = (struct lockd_options){.also = command->also, .owner = *line == 'a' ? "a" : NULL};
    while (rest) {
        const char *key = strsep(&rest, "="), *value = decode(strsep(&rest, " "));
        int64_t number = strtoll(value, NULL, 10);
        if (!strcmp(key, "wait"))
            command->wait_ms = number;
        else if (!strcmp(key, "lease"))
            command->options.lease_ms = number;
        else if (!strcmp(key, "keep"))
            command->options.keep_ms = number;
        else if (!strcmp(key, "limit"))
            command->options.limit = (uint32_t)number;
        else if (!strcmp(key, "shared"))
            command->options.shared = true;
        else if (!strcmp(key, "and"))
            command->also[0] = value;
        else
            command->options.note = value;
    }
    return command;
}

static void command_free(struct command *command) {
    free(command->line);
    free(command);
}

static const char *result_word(enum lockd_status status) {
    switch (status) {
    case LOCKD_OK:
    case LOCKD_BUSY:
    case LOCKD_LOST:
        return lockd_status_name(status);
    case LOCKD_UNAVAILABLE:
    case LOCKD_TIMEOUT:
    case LOCKD_DISCONNECTED:
        return "unavailable";
    case LOCKD_CANCELLED:
        return "interrupted";
    default:
        return "error";
    }
}

static enum lockd_status lock_by_event(const struct command *command, struct lockd_grant *grant) {
    pthread_mutex_lock(&submitting);
    enum lockd_status status =
        lockd_submit(lockd, LOCKD_LOCK, command->name, command->wait_ms, &command->options, &submitted);
    pthread_mutex_unlock(&submitting);
    if (status != LOCKD_OK)
        return status;
    struct lockd_event event;
    require(read(answers[0], &event, sizeof event) == sizeof event);
    *grant = event.grant;
    return event.status;
}

static void do_lock(struct worker *worker, struct command *command) {
    struct lockd_grant grant = {0};
    enum lockd_status status =
        worker->label == 'a' ? lock_by_event(command, &grant)
                             : lockd_lock(lockd, command->name, command->wait_ms, &command->options, &grant);
    printf("%c %s token=%" PRIu64 "\n", worker->label, result_word(status), grant.token);
    require(worker->entry_count < ENTRIES_MAX);
    if (status == LOCKD_OK)
        worker->entries[worker->entry_count++] = command;
    else
        command_free(command);
}

static enum lockd_status unlock_entry(const struct command *entry) {
    struct lockd_options options = {.also = entry->also, .owner = entry->options.owner};
    return lockd_unlock(lockd, entry->name, &options);
}

static enum lockd_status do_unlock(struct worker *worker, const char *name) {
    for (int i = worker->entry_count; i-- > 0;) {
        if (strcmp(worker->entries[i]->name, name) != 0)
            continue;
        enum lockd_status status = unlock_entry(worker->entries[i]);
        command_free(worker->entries[i]);
        for (worker->entry_count--; i < worker->entry_count; i++)
            worker->entries[i] = worker->entries[i + 1];
        return status;
    }
    return LOCKD_NOT_HELD;
}

static void do_fork(const struct worker *worker) {
    int done[2];
    require(pipe(done) == 0);
    pid_t pid = fork();
    if (pid == 0) {
        for (int i = 0; i < worker->entry_count; i++)
            unlock_entry(worker->entries[i]);
        require(write(done[1], "!", 1) == 1);
        sleep(60);
        _exit(0);
    }
    require(pid > 0 && read(done[0], &(char){0}, 1) == 1);
    printf("%c ok pid=%d\n", worker->label, pid);
}

static void *work(void *subject) {
    struct worker *worker = subject;
    for (void *received; read(worker->commands[0], &received, sizeof received) > 0;) {
        struct command *command = received;
        if (!strcmp(command->verb, "lock")) {
            do_lock(worker, command);
            continue;
        }
        if (!strcmp(command->verb, "fork"))
            do_fork(worker);
        else if (!strcmp(command->verb, "unlock"))
            printf("%c %s\n", worker->label, result_word(do_unlock(worker, command->name)));
        else
            printf("%c %s\n", worker->label,
                   result_word(lockd_check(lockd, command->name, &command->options, NULL)));
        command_free(command);
    }
    return NULL;
}

static void *take_events(void *unused) {
    for (struct lockd_event event = {0}; lockd_next(lockd, LOCKD_FOREVER, &event) == LOCKD_OK;) {
        if (event.id)
            require(write(answers[1], &event, sizeof event) == sizeof event);
        else
            printf("* lost token=%" PRIu64 "\n", event.grant.token);
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    setlinebuf(stdout);
    require(lockd_open(NULL, &lockd) == LOCKD_OK && pipe(answers) == 0);
    require(pthread_create(&thread, NULL, take_events, NULL) == 0);
    for (int i = 0; i < WORKERS; i++) {
        workers[i].label = (char)('a' + i);
        require(pipe(workers[i].commands) == 0 && pthread_create(&thread, NULL, work, &workers[i]) == 0);
    }
    puts("ready");
    for (char line[16384]; fgets(line, sizeof line, stdin);) {
        if (!strcmp(line, "a interrupt\n")) {
            pthread_mutex_lock(&submitting);
            lockd_cancel(lockd, submitted);
            pthread_mutex_unlock(&submitting);
        } else {
            void *command = command_parse(line);
            require(write(workers[*line - 'a'].commands[1], &command, sizeof command) > 0);
        }
    }
    _exit(0);
}
