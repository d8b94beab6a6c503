/* lockd's line protocol, written straight to the socket. */
#include "tests/bench/driver.h"

#include <stdio.h>
#include <string.h>

static void *socket_open(const struct site *site, int host) {
    return talk_open(site->hosts[host]->socket);
}

/* Returns how many replies will come. Pipelined requests are tagged, so that none holds up the next. */
static int send_requests(struct talk *talk, const char *verb, const struct want *want, const char *options) {
    char lines[PIPELINE_DEPTH * (BENCH_NAME_SIZE + 16)], *end = lines;
    bool pipelined = want->kind == KIND_PIPELINED;
    for (int i = 0; i < want->count; i++) {
        if (pipelined)
            end += sprintf(end, "%s@%d %s ", i ? "\n" : "", i, verb);
        else
            end = i ? stpcpy(end, " and=") : stpcpy(stpcpy(end, verb), " ");
        end = stpcpy(end, want->names[i]);
    }
    end = stpcpy(stpcpy(end, options), "\n");
    talk_write(talk, lines, (size_t)(end - lines));
    return pipelined ? want->count : 1;
}

static bool read_replies(struct talk *talk, int count, int64_t *token) {
    for (int i = 0; i < count; i++) {
        const char *line = talk_read(talk, NEVER);
        if (!line)
            rig_fail("the daemon closed the connection");
        const char *reply = line[0] == '@' ? strchr(line, ' ') + 1 : line;
        if (token && !strncmp(reply, "BUSY", 4))
            return false;
        if (strncmp(reply, "OK", 2) != 0)
            rig_fail("the daemon answered \"%s\"", line);
        if (token && (reply == line || !strncmp(line, "@0 ", 3)))
            *token = line_integer(reply, "token");
    }
    return true;
}

static bool socket_take(void *talk, const struct want *want, int64_t *token) {
    _Static_assert(PLACES == 4, "the option below spells it out");
    const char *options = want->kind == KIND_SHARED      ? " mode=shared"
                          : want->kind == KIND_SEMAPHORE ? " limit=4"
                                                         : "";
    return read_replies(talk, send_requests(talk, want->only_try ? "TRY" : "LOCK", want, options), token);
}

static void socket_release(void *talk, const struct want *want) {
    read_replies(talk, send_requests(talk, "UNLOCK", want, ""), NULL);
}

static void socket_close(void *talk) {
    talk_close(talk);
}

const struct driver socket_driver = {"socket", socket_open, socket_take, socket_release, socket_close};
