/* Dialogues in the line protocol.
 *
 * A pattern is a list of words, each a shell glob. Its first word must match the line's first, and each
 * other word some later one: "OK count=2", "@7 BUSY", "ERR unavailable *grace*", "* LOST x reason=taken".
 * A lone star stands for itself. */
#ifndef LOCKD_TESTS_TALK_H
#define LOCKD_TESTS_TALK_H

#include "tests/support/rig.h"

struct talk {
    int fd;
    bool ended;        /* the other side has closed */
    size_t start, end; /* the unread part of `buffer` */
    char buffer[4 * LINE_SIZE_MAX];
};

/* A socket connected to this Unix path, or -1. */
int unix_connect(const char *path);

struct talk *talk_open(const char *socket_path);
void talk_close(struct talk *talk);
/* Closes only the write side. */
void talk_half_close(struct talk *talk);

/* Adds the line end. */
void talk_send(struct talk *talk, const char *format, ...) __attribute__((format(printf, 2, 3)));
void talk_write(struct talk *talk, const void *bytes, size_t size);
/* The next line, valid until the next read. NULL after the time-out (may be NEVER), or if it has `ended`. */
const char *talk_read(struct talk *talk, usec timeout);

/* The next line, which must come and match. It lasts until exit. */
const char *talk_expect(struct talk *talk, const char *pattern);
/* Like talk_expect(), but passes over lines that don't match. */
const char *talk_skip_to(struct talk *talk, const char *pattern);
/* Sends one line and expects one. */
const char *talk_ask(struct talk *talk, const char *request, const char *pattern);
/* Fails if a line comes within this time. */
void talk_expect_silence(struct talk *talk, usec duration);
/* Fails unless the other side closes with nothing more to say. */
void talk_expect_end(struct talk *talk);

bool line_matches(const char *line, const char *pattern);
/* The value of `key=`, still escaped, or NULL. */
const char *line_field(const char *line, const char *key);
/* The number that `key=` starts with, which must be there. */
int64_t line_integer(const char *line, const char *key);

#endif
