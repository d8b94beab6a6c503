/* Requests: read from a line, and written as one. */
#ifndef LOCKD_PROTO_REQUEST_H
#define LOCKD_PROTO_REQUEST_H

#include "proto/line.h"
#include "proto/terms.h"
#include "proto/verbs.h"

struct request_line {
    enum verb verb;
    /* The name of SHOW, HISTORY and BREAK, the prefix of LIST and WATCH ("" if none), the tag that CANCEL
     * aims at and the secret of SESSION are in names[0]. */
    struct lock_args args;
    bool local;         /* LIST */
    bool now;           /* BREAK */
    uint64_t token;     /* BREAK and HOLD; 0 if not given */
    uint64_t count;     /* HOLD */
    uint64_t slot;      /* SESSION; 0 if not given */
    const char *client; /* HELLO; NULL if not given */
    struct job_args job;
};

/* Why a request is refused: ERROR_BAD_REQUEST or ERROR_TOO_LONG, and a sentence safe to show. */
struct refusal {
    enum error_code error;
    char sentence[256];
};

/* A request with no name and no option. */
void request_init(struct request_line *request, enum verb verb);

/* True for a line, given without its line end, that holds no word and so gets no reply. */
bool request_is_blank(const char *line, size_t length);

/* Parses a line in place; the request points into it. `length` leaves out the LF or CR LF, and
 * line[length] must be writable. Of a line longer than LINE_SIZE_MAX, the start is enough.
 * After a refusal only `args.tag` is to be used. */
bool request_parse(char *line, size_t length, struct request_line *request, struct refusal *refusal);

/* Writes the line with its LF, leaving out options that the verb does not take. Returns its length, or
 * 0 if it does not fit or a name is empty. The daemon checks the rest. */
size_t request_write(const struct request_line *request, char *buffer, size_t size);

#endif
