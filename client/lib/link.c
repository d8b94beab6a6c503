/* Moves bytes over the socket, and decides which of the waiting threads reads it. */
#include "client/lib/handle.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* The clocks of poll() and of condition variables stand still during suspend, so no sleep is longer. */
#define SLEEP_MAX SEC
/* The reader may have gone to sleep before the output backed up, so the other threads retry it too. */
#define FLUSH_RETRY (10 * MSEC)
enum { GLANCE = 12, GLANCE_GAP_MAX = 255 }; /* microseconds, and reads */

static bool output_pending(const struct lockd *lockd) {
    return lockd->output_end > 0;
}

char *link_room(struct lockd *lockd) {
    if (lockd->output_size - lockd->output_end < LINE_BUFFER_SIZE) {
        size_t pending = lockd->output_end - lockd->output_start, size = 2 * (pending + LINE_BUFFER_SIZE);
        char *output = malloc(size);
        if (!output)
            return NULL;
        if (pending)
            memcpy(output, lockd->output + lockd->output_start, pending);
        free(lockd->output);
        lockd->output = output;
        lockd->output_size = size;
        lockd->output_start = 0;
        lockd->output_end = pending;
    }
    return lockd->output + lockd->output_end;
}

void link_flush(struct lockd *lockd) {
    while (lockd->output_start < lockd->output_end && !lockd->broken) {
        ssize_t sent = send(lockd->socket, lockd->output + lockd->output_start,
                            lockd->output_end - lockd->output_start, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0)
            lockd->output_start += (size_t)sent;
        else if (errno == EAGAIN || errno == ENOBUFS || errno == ENOMEM)
            return;
        else
            break; /* The reader will meet the end, after the daemon's last words. */
    }
    lockd->output_start = lockd->output_end = 0;
}

static void hold_disconnect(void *lockd, struct entry *entry) {
    hold_lose(lockd, (struct hold *)entry, LOSS_UNREACHABLE);
}

static void call_disconnect(void *context, struct entry *entry) {
    struct lockd *lockd = context;
    call_fail(lockd, (struct call *)entry, LOCKD_DISCONNECTED, lockd->broken);
}

/* The socket stays open: closing it could free locks that the program has not stopped using. */
static void link_break(struct lockd *lockd, const char *why) {
    lockd->broken = why;
    entries_visit(&lockd->holds, hold_disconnect, lockd);
    entries_visit(&lockd->calls, call_disconnect, lockd);
}

/* Returns the count of bytes, 0 if none came, or -1 at the end. */
static ssize_t input_read(struct lockd *lockd, int flags) {
    ssize_t count = recv(lockd->socket, lockd->input + lockd->input_length,
                         sizeof lockd->input - lockd->input_length, flags);
    if (count < 0 && (errno == EAGAIN || errno == EINTR || errno == ENOMEM))
        return 0;
    return count > 0 ? count : -1;
}

static void input_take(struct lockd *lockd, ssize_t count, usec now) {
    if (count < 0) {
        if (*lockd->session.secret && (lockd->session.answered || !*lockd->refusal))
            connection_drop(lockd, now);
        else
            link_break(lockd, *lockd->refusal ? lockd->refusal : "lockd closed the connection");
        return;
    }
    char *line = lockd->input, *end = line + lockd->input_length + count;
    for (char *feed; (feed = memchr(line, '\n', (size_t)(end - line))); line = feed + 1) {
        *feed = '\0';
        call_hear(lockd, line, (size_t)(feed - line), now);
    }
    lockd->input_length = (size_t)(end - line);
    memmove(lockd->input, line, lockd->input_length);
    if (lockd->input_length == sizeof lockd->input)
        link_break(lockd, "the other end of the socket does not speak lockd's protocol");
}

struct sweep {
    struct lockd *lockd;
    usec now;
};

static void call_sweep(void *context, struct entry *entry) {
    const struct sweep *sweep = context;
    struct call *call = (struct call *)entry;
    usec limit = call_limit(sweep->lockd, call);
    if (limit <= sweep->now)
        call_expire(sweep->lockd, call);
    else
        sweep->lockd->due = usec_min(sweep->lockd->due, limit);
}

static void hold_sweep(void *context, struct entry *entry) {
    const struct sweep *sweep = context;
    hold_tend(sweep->lockd, (struct hold *)entry, sweep->now);
}

usec link_due(const struct lockd *lockd) {
    return usec_min(lockd->due, lockd->retry_at);
}

static void deadlines_keep(struct lockd *lockd, usec now) {
    connection_retry(lockd, now);
    if (now < lockd->due)
        return;
    struct sweep sweep = {lockd, now};
    lockd->due = NEVER;
    entries_visit(&lockd->calls, call_sweep, &sweep);
    /* A program that takes no events could not be told, and does not call often enough to be judged. */
    if (lockd->epoll >= 0)
        entries_visit(&lockd->holds, hold_sweep, &sweep);
    /* Sweeps of a large table are spaced out, by 20 ms for 100,000 entries. */
    usec rest = now + (usec)(lockd->calls.count + lockd->holds.count) / 5;
    if (lockd->due < rest)
        lockd->due = rest;
}

void link_turn(struct lockd *lockd) {
    usec now = boot_now();
    if (!lockd->reading && !lockd->broken && lockd->socket >= 0)
        input_take(lockd, input_read(lockd, MSG_DONTWAIT), now);
    deadlines_keep(lockd, now);
    link_flush(lockd);
}

/* An idle daemon answers sooner than a sleeping core wakes, so look for the answer briefly first. Each miss
 * doubles the number of reads that go without, so that a busy machine pays next to nothing. */
static ssize_t input_glance(struct lockd *lockd) {
    if (lockd->glances_skipped++ < lockd->glance_gap)
        return 0;
    ssize_t count;
    usec until = boot_now() + GLANCE;
    while (!(count = input_read(lockd, MSG_DONTWAIT)) && boot_now() < until)
        ;
    lockd->glances_skipped = 0;
    if (count)
        lockd->glance_gap /= 2;
    else if (lockd->glance_gap < GLANCE_GAP_MAX)
        lockd->glance_gap = 2 * lockd->glance_gap + 1;
    return count;
}

/* Reads for all threads. Returns the time afterwards. */
static usec socket_await(struct lockd *lockd, usec longest, bool *quiet) {
    struct pollfd socket = {.fd = lockd->socket, .events = output_pending(lockd) ? POLLIN | POLLOUT : POLLIN};
    bool direct = !*quiet && socket.events == POLLIN && longest >= 2 * READ_TICK;
    lockd->reading = true;
    pthread_mutex_unlock(&lockd->mutex);
    if (!direct)
        poll(&socket, 1, poll_ms(longest));
    ssize_t count = direct ? input_glance(lockd) : 0;
    if (!count)
        count = input_read(lockd, direct ? 0 : MSG_DONTWAIT);
    /* If the process was stopped, the answer that came meanwhile must be read before time-outs are judged. */
    if (!count && direct)
        count = input_read(lockd, MSG_DONTWAIT);
    *quiet = !count;
    pthread_mutex_lock(&lockd->mutex);
    lockd->reading = false;
    usec now = boot_now();
    input_take(lockd, count, now);
    return now;
}

/* Sleeps while another thread reads, or there is no connection. Returns the time afterwards. */
static usec reader_await(struct lockd *lockd, struct call *call, usec longest) {
    pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
    usec nap = output_pending(lockd) ? usec_min(longest, FLUSH_RETRY) : longest;
    struct timespec until = timespec_of(clock_read(CLOCK_MONOTONIC) + nap);

    call->wake = &wake;
    TAILQ_INSERT_TAIL(&lockd->sleepers, call, sleeper);
    pthread_cond_clockwait(&wake, &lockd->mutex, CLOCK_MONOTONIC, &until);
    TAILQ_REMOVE(&lockd->sleepers, call, sleeper);
    call->wake = NULL;
    pthread_cond_destroy(&wake);
    return boot_now();
}

usec link_await(struct lockd *lockd, struct call *call) {
    bool quiet = false;
    usec now = call->sent;
    while (!call->done && !call->row_count) {
        link_flush(lockd);
        events_signal(lockd);
        usec due = link_due(lockd), longest = due > now ? usec_min(due - now, SLEEP_MAX) : 0;
        now = lockd->reading || lockd->socket < 0 ? reader_await(lockd, call, longest)
                                                  : socket_await(lockd, longest, &quiet);
        deadlines_keep(lockd, now);
    }
    /* If the sleeper that this wakes is done too, it wakes the next in its turn. */
    if (!lockd->reading && !TAILQ_EMPTY(&lockd->sleepers))
        pthread_cond_signal(TAILQ_FIRST(&lockd->sleepers)->wake);
    return now;
}
