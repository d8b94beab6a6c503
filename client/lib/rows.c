/* Any request of the protocol, with its rows streamed to a handler. */
#include "client/lib/call.h"
#include "client/lib/handle.h"
#include "client/lib/io.h"
#include "client/lib/status.h"

#include <stdlib.h>
#include <string.h>

const char *lockd_row_value(const struct lockd_row *row, const char *key) {
    for (size_t i = 0; i < row->field_count; i++)
        if (strcmp(row->fields[i].key, key) == 0)
            return row->fields[i].value;
    return NULL;
}

/* Lets go of the mutex while the handler runs. Thread cancellation stays deferred. */
static enum lockd_status rows_stream(struct lockd *lockd, struct call *call, usec timeout,
                                     lockd_row_handler *handler, void *context) {
    for (;;) {
        io_await(lockd, call);
        struct row *row = STAILQ_FIRST(&call->rows);
        if (!row)
            return call_status(call);
        STAILQ_REMOVE_HEAD(&call->rows, link);
        call->row_count--;
        handle_leave(lockd, PTHREAD_CANCEL_DISABLE);
        bool wanted = !handler || handler(context, &row->row);
        free(row);
        handle_enter(lockd);
        if (!wanted) {
            if (!call->done)
                call_cancel(lockd, call->entry.hash);
            return LOCKD_OK;
        }
        if (!call->done && !call->row_count)
            call_set_timeout(lockd, call, timeout);
    }
}

enum lockd_status lockd_request(struct lockd *lockd, const char *line, int64_t timeout_ms,
                                lockd_row_handler *handler, void *context) {
    size_t length = strcspn(line, "\n");
    if (length == strspn(line, " \t\r") || (line[length] && line[length + 1]))
        return status_fail(LOCKD_BAD_REQUEST, "a request is exactly one line");
    char *text = strndup(line, length);
    if (!text)
        return status_fail(LOCKD_SYSTEM, "out of memory");
    usec timeout = timeout_from_ms(timeout_ms);
    struct request_line request;
    request_init(&request, VERB_PING);
    request.args.name_count = 0;

    struct call *call = NULL;
    int cancel_state = handle_enter(lockd);
    enum lockd_status status = handle_status(lockd);
    if (status == LOCKD_OK)
        status = call_start(lockd, &request, text, DELIVERY_RETURN, timeout, &call);
    free(text);
    if (call) {
        status = rows_stream(lockd, call, timeout, handler, context);
        call_release(lockd, call);
    }
    handle_leave(lockd, cancel_state);
    return status;
}
