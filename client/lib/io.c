/* Drives a handle: reads, writes and runs its timers, in the threads that call the library.
 *
 * Of the threads that await replies, one reads the socket for all and the others sleep. So a lone caller
 * makes one write and one read, and wakes nobody. */
#include "client/lib/io.h"

#include "client/lib/connection.h"
#include "client/lib/descriptor.h"
#include "client/lib/dispatch.h"
#include "client/lib/event_fd.h"
#include "client/lib/output.h"
#include "client/lib/timeouts.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

/* The clocks of poll() and of condition variables stand still during suspend, so no sleep is longer. */
#define SLEEP_MAX SEC
/* The reader may have gone to sleep before the output backed up, so the other threads retry it too. */
#define FLUSH_RETRY (10 * MSEC)
/* In microseconds. An idle daemon answers within this. */
enum { SPIN_TIME = 12 };

static ssize_t input_read(struct lockd *lockd, int flags) {
    return descriptor_receive(lockd->socket, lockd->input + lockd->input_length,
                              sizeof lockd->input - lockd->input_length, flags);
}

/* A read with no poll() before it, which saves a system call but may block for READ_TIMEOUT. */
static ssize_t input_read_blocking(struct lockd *lockd) {
    ssize_t count = 0;
    if (spin_begin(&lockd->spin)) {
        for (usec until = boot_now() + SPIN_TIME;
             !(count = input_read(lockd, MSG_DONTWAIT)) && boot_now() < until;)
            ;
        spin_end(&lockd->spin, count);
    }
    if (!count)
        count = input_read(lockd, 0);
    /* If the process was stopped, the reply that came meanwhile must be read before time-outs are judged. */
    return count ? count : input_read(lockd, MSG_DONTWAIT);
}

/* Takes the result of a read, and dispatches each whole line. */
static void input_process(struct lockd *lockd, ssize_t count, usec now) {
    if (count < 0) {
        connection_on_close(lockd, now);
        return;
    }
    char *line = lockd->input, *end = line + lockd->input_length + count;
    for (char *feed; (feed = memchr(line, '\n', (size_t)(end - line))); line = feed + 1) {
        *feed = '\0';
        dispatch_line(lockd, line, (size_t)(feed - line), now);
    }
    lockd->input_length = (size_t)(end - line);
    memmove(lockd->input, line, lockd->input_length);
    if (lockd->input_length == sizeof lockd->input)
        connection_fail(lockd, "the other end of the socket does not speak lockd's protocol");
}

static void timers_run(struct lockd *lockd, usec now) {
    connection_retry(lockd, now);
    timeouts_sweep(lockd, now);
}

void io_poll(struct lockd *lockd) {
    usec now = boot_now();
    if (!lockd->reading && !lockd->broken && lockd->socket >= 0)
        input_process(lockd, input_read(lockd, MSG_DONTWAIT), now);
    timers_run(lockd, now);
    output_flush(lockd);
}

/* Returns the time afterwards. After an empty read the wait is likely to be long, so the next one polls. */
static usec socket_read_for_all(struct lockd *lockd, usec longest, bool *last_read_empty) {
    struct pollfd socket = {.fd = lockd->socket, .events = lockd->output.length ? POLLIN | POLLOUT : POLLIN};
    bool needs_poll = *last_read_empty || lockd->output.length || longest < 2 * READ_TIMEOUT;
    lockd->reading = true;
    pthread_mutex_unlock(&lockd->mutex);
    if (needs_poll)
        poll(&socket, 1, poll_ms(longest));
    ssize_t count = needs_poll ? input_read(lockd, MSG_DONTWAIT) : input_read_blocking(lockd);
    *last_read_empty = !count;
    pthread_mutex_lock(&lockd->mutex);
    lockd->reading = false;
    usec now = boot_now();
    input_process(lockd, count, now);
    return now;
}

/* For while another thread reads, or there is no connection. Returns the time afterwards. */
static usec sleep_until_woken(struct lockd *lockd, struct call *call, usec longest) {
    pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
    usec duration = lockd->output.length ? usec_min(longest, FLUSH_RETRY) : longest;
    struct timespec until = timespec_of(clock_read(CLOCK_MONOTONIC) + duration);

    call->wake = &wake;
    TAILQ_INSERT_TAIL(&lockd->sleepers, call, sleeper);
    pthread_cond_clockwait(&wake, &lockd->mutex, CLOCK_MONOTONIC, &until);
    TAILQ_REMOVE(&lockd->sleepers, call, sleeper);
    call->wake = NULL;
    pthread_cond_destroy(&wake);
    return boot_now();
}

usec io_await(struct lockd *lockd, struct call *call) {
    bool last_read_empty = false;
    usec now = call->sent;
    while (!call->done && !call->row_count) {
        output_flush(lockd);
        event_fd_update(lockd);
        usec due = timeouts_next(lockd), longest = due > now ? usec_min(due - now, SLEEP_MAX) : 0;
        now = lockd->reading || lockd->socket < 0 ? sleep_until_woken(lockd, call, longest)
                                                  : socket_read_for_all(lockd, longest, &last_read_empty);
        timers_run(lockd, now);
    }
    /* Hand the reading over. If that sleeper is done too, it wakes the next in its turn. */
    if (!lockd->reading && !TAILQ_EMPTY(&lockd->sleepers))
        pthread_cond_signal(TAILQ_FIRST(&lockd->sleepers)->wake);
    return now;
}
