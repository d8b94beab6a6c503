/* Requests as tagged lines, queued until the socket takes them. */
#include "client/lib/output.h"

#include "client/lib/status.h"
#include "proto/duration.h"

#include <errno.h>
#include <sys/socket.h>

const char *tag_format(char buffer[TAG_TEXT_SIZE], uint64_t id) {
    buffer[TAG_TEXT_SIZE - 1] = '\0';
    return number_write(buffer + TAG_TEXT_SIZE - 1, id);
}

void request_about(struct request_line *request, enum verb verb, const char *subject, const char *owner) {
    request_init(request, verb);
    request->args.names[0] = subject;
    request->args.name_count = 1;
    request->args.owner = owner;
}

enum lockd_status output_add(struct lockd *lockd, uint64_t id, struct request_line *request,
                             const char *text) {
    char digits[TAG_TEXT_SIZE], *room = buffer_reserve(&lockd->output, LINE_BUFFER_SIZE);
    if (!room)
        return status_fail(LOCKD_SYSTEM, "out of memory");
    const char *tag = tag_format(digits, id);
    size_t length;
    if (text) {
        struct line line = line_begin(room, LINE_BUFFER_SIZE, tag, text);
        length = line_end(&line);
    } else {
        request->args.tag = tag;
        length = request_write(request, room, LINE_BUFFER_SIZE);
        request->args.tag = "";
    }
    if (!length)
        return status_fail(LOCKD_TOO_LONG, "the request is longer than %d bytes", LINE_SIZE_MAX);
    if (lockd->socket >= 0)
        lockd->output.length += length;
    return LOCKD_OK;
}

bool output_send(struct lockd *lockd, struct request_line *request) {
    return output_add(lockd, ++lockd->last_id, request, NULL) == LOCKD_OK;
}

void output_discard(struct lockd *lockd) {
    buffer_drop(&lockd->output, lockd->output.length);
}

void output_flush(struct lockd *lockd) {
    struct buffer *output = &lockd->output;
    while (output->length && !lockd->broken) {
        ssize_t sent = send(lockd->socket, buffer_data(output), output->length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0)
            buffer_drop(output, (size_t)sent);
        else if (errno == EAGAIN || errno == ENOBUFS || errno == ENOMEM)
            return;
        else
            break; /* The reader handles the closed connection, once it has read the last replies. */
    }
    output_discard(lockd);
}
