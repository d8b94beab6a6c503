/* Real Redis servers, and commands to them. */
#include "tests/support/redis.h"

#include "tests/support/port.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct redis *redis_prepare(const char *const *options) {
    struct redis *redis = rig_alloc(sizeof *redis);
    redis->port = port_reserve_with_bus();
    redis->url = text("redis://127.0.0.1:%d", redis->port);
    redis->folder = scratch_folder("redis");
    redis->socket = text("%s/sock", redis->folder);
    for (size_t i = 0; options && options[i]; i++)
        if (!strcmp(options[i], "--requirepass"))
            redis->password = text("%s", options[i + 1]);

    /* Sentinel needs a file that it can rewrite, and CONFIG REWRITE lets other servers keep their role. */
    const char *config = text("%s/redis.conf", redis->folder), *program = getenv("REDIS_SERVER");
    file_write(config, "save \"\"\nrepl-diskless-sync-delay 0\n");
    redis->argv = words_join(WORDS(program && *program ? program : "redis-server", config, "--bind",
                                   "127.0.0.1", "--port", text("%d", redis->port), "--unixsocket",
                                   redis->socket, "--dir", redis->folder),
                             options);
    return redis;
}

static bool answers(struct redis *redis) {
    if (!child_running(redis->child))
        rig_fail("Redis did not start:\n%s%s", child_out(redis->child), child_err(redis->child));
    const char *reply = redis_try(redis, "PING");
    return strcmp(reply, "-no answer") != 0 && strncmp(reply, "-LOADING", 8) != 0;
}

struct redis *redis_boot(struct redis *redis) {
    redis->child = child_spawn(redis->argv, &(struct child_options){.env = redis->env});
    WAIT_UNTIL(answers(redis));
    return redis;
}

void redis_kill(struct redis *redis) {
    child_signal(redis->child, SIGKILL);
    kill(-redis->child->pid, SIGKILL); /* a fork that is writing a snapshot */
}

void redis_stop(struct redis *redis) {
    redis_try(redis, "SHUTDOWN SAVE");
    child_wait(redis->child);
}

void redis_save(struct redis *redis) {
    WAIT_UNTIL(!strcmp(redis_try(redis, "SAVE"), "OK"));
}

void redis_restart_empty(struct redis *redis) {
    redis_kill(redis);
    unlink(text("%s/dump.rdb", redis->folder));
    redis_boot(redis);
}

void redis_restart_from_snapshot(struct redis *redis) {
    redis_kill(redis);
    redis_boot(redis);
}

redisContext *redis_connect(struct redis *redis) {
    redisContext *context = redisConnectUnix(redis->socket);
    if (!context || context->err) {
        redisFree(context);
        return NULL;
    }
    fcntl(context->fd, F_SETFD, FD_CLOEXEC);
    redisSetTimeout(context, (struct timeval){.tv_sec = PATIENCE / SEC});
    if (redis->password)
        freeReplyObject(redisCommand(context, "AUTH %s", redis->password));
    return context;
}

static void print_reply(FILE *out, const redisReply *reply) { /* NOLINT(misc-no-recursion) */
    if (reply->type == REDIS_REPLY_INTEGER)
        fprintf(out, "%lld", reply->integer);
    else if (reply->str)
        fprintf(out, "%s%s", reply->type == REDIS_REPLY_ERROR ? "-" : "", reply->str);
    for (size_t i = 0; i < reply->elements; i++) {
        fputs(i ? "\n" : "", out);
        print_reply(out, reply->element[i]);
    }
}

/* hiredis writes without MSG_NOSIGNAL, and the server may die at any moment. */
static redisReply *send_command(redisContext *context, const char *format, va_list arguments) {
    struct sigaction before;
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
    redisReply *reply = redisvCommand(context, format, arguments);
    sigaction(SIGPIPE, &before, NULL);
    return reply;
}

static const char *ask(struct redis *redis, bool must_work, const char *format, va_list arguments) {
    redisContext *context = redis_connect(redis);
    redisReply *reply = context ? send_command(context, format, arguments) : NULL;
    const char *result = "-no answer";
    if (reply) {
        char *printed = NULL;
        size_t size = 0;
        FILE *out = open_memstream(&printed, &size);
        print_reply(out, reply);
        fclose(out);
        result = text("%s", printed);
        free(printed);
    }
    if (must_work && (!reply || reply->type == REDIS_REPLY_ERROR))
        rig_fail("Redis on port %d refused \"%s\": %s", redis->port, format, result + 1);
    freeReplyObject(reply);
    redisFree(context);
    return result;
}

const char *redis_try(struct redis *redis, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *result = ask(redis, false, format, arguments);
    va_end(arguments);
    return result;
}

const char *redis_do(struct redis *redis, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *result = ask(redis, true, format, arguments);
    va_end(arguments);
    return result;
}

int64_t redis_number(struct redis *redis, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *result = ask(redis, true, format, arguments);
    va_end(arguments);
    return strtoll(result, NULL, 10);
}

const char *redis_info(struct redis *redis, const char *field) {
    const char *label = text("\n%s:", field), *line = strstr(redis_try(redis, "INFO all"), label);
    if (!line)
        return "";
    line += strlen(label);
    return text("%.*s", (int)strcspn(line, "\r"), line);
}
