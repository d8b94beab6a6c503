/* Dialogues in the line protocol. Written apart from proto/, so that a fault there cannot hide itself. */
#include "tests/support/talk.h"

#include <errno.h>
#include <fnmatch.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int unix_connect(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}

static void close_at_exit(void *talk) {
    talk_close(talk);
}

struct talk *talk_open(const char *socket_path) {
    struct talk *talk = rig_alloc(sizeof *talk);
    talk->fd = unix_connect(socket_path);
    if (talk->fd < 0)
        rig_fail("cannot connect to %s: %s", socket_path, strerror(errno));
    rig_at_exit(STAGE_CLIENTS, close_at_exit, talk);
    return talk;
}

void talk_close(struct talk *talk) {
    if (talk->fd >= 0)
        close(talk->fd);
    talk->fd = -1;
}

void talk_half_close(struct talk *talk) {
    shutdown(talk->fd, SHUT_WR);
}

void talk_write(struct talk *talk, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(talk->fd, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            rig_fail("cannot send to the daemon: %s", strerror(errno));
        done += sent > 0 ? (size_t)sent : 0;
    }
}

void talk_send(struct talk *talk, const char *format, ...) {
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0)
        abort();
    line[length] = '\n';
    talk_write(talk, line, (size_t)length + 1);
    free(line);
}

static bool await_input(int fd, usec deadline) {
    for (;;) {
        usec left = deadline - rig_now();
        struct timespec timeout = {0};
        if (left > 0)
            timeout = (struct timespec){left / SEC, left % SEC * 1000};
        int ready = ppoll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, &timeout, NULL);
        if (ready >= 0 || errno != EINTR)
            return ready > 0;
    }
}

const char *talk_read(struct talk *talk, usec timeout) {
    usec deadline = timeout == NEVER ? NEVER : rig_now() + timeout;
    for (;;) {
        char *line = talk->buffer + talk->start, *end = memchr(line, '\n', talk->end - talk->start);
        if (end) {
            *end = '\0';
            talk->start = (size_t)(end + 1 - talk->buffer);
            return line;
        }
        memmove(talk->buffer, line, talk->end -= talk->start);
        talk->start = 0;
        if (talk->end == sizeof talk->buffer)
            rig_fail("the daemon sent an endless line: %.80s", talk->buffer);
        if (talk->ended || (deadline != NEVER && !await_input(talk->fd, deadline)))
            return NULL;
        ssize_t got = read(talk->fd, talk->buffer + talk->end, sizeof talk->buffer - talk->end);
        if (got > 0)
            talk->end += (size_t)got;
        else if (got == 0 || errno != EINTR)
            talk->ended = true;
    }
}

static const char *read_awaited(struct talk *talk, const char *pattern, usec deadline) {
    const char *line = talk_read(talk, deadline - rig_now());
    if (!line)
        rig_fail("expected \"%s\", but %s", pattern, talk->ended ? "the connection closed" : "nothing came");
    return line;
}

const char *talk_expect(struct talk *talk, const char *pattern) {
    const char *line = read_awaited(talk, pattern, rig_now() + PATIENCE);
    if (!line_matches(line, pattern))
        rig_fail("expected \"%s\", got \"%s\"", pattern, line);
    return text("%s", line);
}

const char *talk_skip_to(struct talk *talk, const char *pattern) {
    for (usec deadline = rig_now() + PATIENCE;;) {
        const char *line = read_awaited(talk, pattern, deadline);
        if (line_matches(line, pattern))
            return text("%s", line);
    }
}

const char *talk_ask(struct talk *talk, const char *request, const char *pattern) {
    talk_send(talk, "%s", request);
    return talk_expect(talk, pattern);
}

void talk_expect_silence(struct talk *talk, usec duration) {
    const char *line = talk_read(talk, duration);
    if (line || talk->ended)
        rig_fail("expected silence, got \"%s\"", line ? line : "the end of the connection");
}

void talk_expect_end(struct talk *talk) {
    const char *line = talk_read(talk, PATIENCE);
    if (line || !talk->ended)
        rig_fail("expected the connection to close, got \"%s\"", line ? line : "silence");
}

static bool word_matches(const char *word, const char *glob) {
    char *alone = strndup(word, strcspn(word, " "));
    bool matches = alone && fnmatch(strcmp(glob, "*") ? glob : "[*]", alone, FNM_NOESCAPE) == 0;
    free(alone);
    return matches;
}

static bool later_word_matches(const char *line, const char *glob) {
    for (const char *space = line; (space = strchr(space, ' '));)
        if (word_matches(++space, glob))
            return true;
    return false;
}

bool line_matches(const char *line, const char *pattern) {
    char *globs = strdup(pattern), *rest = globs;
    bool matches = globs && word_matches(line, strsep(&rest, " "));
    while (matches && rest)
        matches = later_word_matches(line, strsep(&rest, " "));
    free(globs);
    return matches;
}

static const char *find_value(const char *line, const char *key) {
    size_t length = strlen(key);
    for (const char *space = line; (space = strchr(space, ' '));)
        if (!strncmp(++space, key, length) && space[length] == '=')
            return space + length + 1;
    return NULL;
}

const char *line_field(const char *line, const char *key) {
    const char *value = find_value(line, key);
    return value ? text("%.*s", (int)strcspn(value, " "), value) : NULL;
}

int64_t line_integer(const char *line, const char *key) {
    const char *value = find_value(line, key);
    if (!value || *value < '0' || *value > '9')
        rig_fail("no number for %s= in \"%s\"", key, line);
    return strtoll(value, NULL, 10);
}
