/* One attempt at a connection, and then its bytes: TCP, a Unix socket or TLS. */
#include "daemon/redis/net/stream.h"

#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/redis/net/tls.h"

#include <errno.h>
#include <event2/buffer.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <unistd.h>

enum { READ_SIZE = 64 * 1024, WRITE_SIZE = 256 * 1024 };

/* LOOKING_UP -> CONNECTING -> SECURING (TLS only) -> OPEN. A failure before OPEN goes back to CONNECTING
 * while addresses remain; any other ends in FAILED. */
enum stage { LOOKING_UP, CONNECTING, SECURING, OPEN, FAILED };

struct stream {
    const struct stream_options *options;
    const struct stream_hooks *hooks;
    void *context;
    struct target target;
    enum stage stage;
    struct address_lookup *lookup;
    struct dial_plan plan;
    size_t tried;
    bool answered, closed;
    bool old_tls; /* it offers nothing newer than TLS 1.2 */
    int fd;
    SSL *session;
    struct event *readable, *writable, *timer;
    struct evbuffer *output; /* what the socket would not take at once */
    char ip[INET6_ADDRSTRLEN];
    struct failure why;

    /* The kernel repeats a lost SYN only after a second. So while CONNECTING, a spare socket races the main
     * one, and is replaced at each `repeat_gap`. The main one stays, for a server that is merely far away. */
    struct event *spare, *spare_timer;
    size_t spare_index;
};

/* Returns its descriptor, or -1. */
static int spare_take(struct stream *stream) {
    if (!stream->spare)
        return -1;
    int fd = event_get_fd(stream->spare);
    event_free(stream->spare);
    stream->spare = NULL;
    return fd;
}

static void spare_close(struct stream *stream) {
    int fd = spare_take(stream);
    if (fd >= 0)
        close(fd);
}

static void socket_close(struct stream *stream) {
    spare_close(stream);
    if (stream->fd < 0)
        return;
    event_free(stream->readable);
    event_free(stream->writable);
    SSL_free(stream->session);
    close(stream->fd);
    stream->session = NULL;
    stream->fd = -1;
}

/* `why` is set already. */
static void stream_give_up(struct stream *stream) {
    stream->stage = FAILED;
    event_active(stream->timer, EV_TIMEOUT, 0);
}

void stream_fail(struct stream *stream, enum failure_kind kind, const char *why) {
    if (stream->stage == FAILED)
        return;
    failure_set(&stream->why, kind, "%s", why);
    stream_give_up(stream);
}

/* For a read, write or handshake that made no progress. True, with `why` set, if trying again is no use. */
static bool attempt_failed(struct stream *stream, ssize_t result) {
    int error = result < 0 ? errno : 0;
    if (stream->session) {
        int kind = SSL_get_error(stream->session, (int)result);
        if (kind == SSL_ERROR_WANT_WRITE)
            event_add(stream->writable, NULL);
        if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
            return false;
        if (tls_explain(stream->session, &stream->why)) {
            stream->answered = true;
            return true;
        }
        if (kind != SSL_ERROR_SYSCALL)
            error = 0;
    } else if (error == EAGAIN || error == EINTR) {
        return false;
    }
    stream->closed = error == 0 || error == ECONNRESET || error == EPIPE;
    const char *why = stream->closed ? "it closed the connection" : strerror(error);
    if (stream->stage == SECURING)
        failure_set(&stream->why, FAILURE_TLS, "%s in the TLS handshake", why);
    else
        failure_set(&stream->why, FAILURE_NETWORK, "%s", why);
    return true;
}

static size_t socket_write(struct stream *stream, const void *bytes, size_t size) {
    ssize_t sent = stream->session
                       ? SSL_write(stream->session, bytes, size < WRITE_SIZE ? (int)size : WRITE_SIZE)
                       : send(stream->fd, bytes, size, MSG_NOSIGNAL);
    if (sent > 0)
        return (size_t)sent;
    /* A peer that hung up may have said why first. The read that is now due finds that, or the end. */
    if ((errno == EPIPE || errno == ECONNRESET) && ERR_GET_LIB(ERR_peek_error()) != ERR_LIB_SSL)
        ERR_clear_error();
    else if (attempt_failed(stream, sent))
        stream_give_up(stream);
    return 0;
}

void stream_write(struct stream *stream, const char *bytes, size_t size) {
    if (stream->stage != OPEN)
        return;
    size_t sent = evbuffer_get_length(stream->output) ? 0 : socket_write(stream, bytes, size);
    if (sent == size)
        return;
    if (evbuffer_add(stream->output, bytes + sent, size - sent) != 0)
        abort();
    event_add(stream->writable, NULL);
}

static void stream_flush_output(struct stream *stream) {
    size_t size;
    while (stream->stage == OPEN && (size = evbuffer_get_contiguous_space(stream->output)) > 0) {
        size_t sent = socket_write(stream, evbuffer_pullup(stream->output, (ssize_t)size), size);
        if (sent == 0) {
            event_add(stream->writable, NULL);
            return;
        }
        evbuffer_drain(stream->output, sent);
    }
}

static void stream_read_input(struct stream *stream) {
    char bytes[READ_SIZE];
    while (stream->stage == OPEN) {
        ssize_t size = stream->session ? SSL_read(stream->session, bytes, sizeof bytes)
                                       : recv(stream->fd, bytes, sizeof bytes, 0);
        if (size <= 0) {
            if (attempt_failed(stream, size))
                stream_give_up(stream);
            return;
        }
        stream->answered = true;
        stream->hooks->received(stream->context, bytes, (size_t)size);
        /* The loop reports what is left in the socket, but knows nothing of what OpenSSL read ahead. */
        if (!stream->session || !SSL_has_pending(stream->session))
            return;
    }
}

static void stream_open(struct stream *stream) {
    stream->stage = OPEN;
    event_del(stream->timer);
    stream->hooks->opened(stream->context);
    if (stream->session)
        stream_read_input(stream);
}

static void on_socket(evutil_socket_t fd, short what, void *context);

/* -1, with errno set, if it fails at once. */
static int socket_dial(const struct addresses *addresses, size_t index) {
    const struct sockaddr *address = (const struct sockaddr *)&addresses->at[index].address;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (connect(fd, address, addresses->at[index].size) != 0 && errno != EINPROGRESS) {
        int error = errno;
        close(fd);
        errno = error;
        return -1;
    }
    if (address->sa_family != AF_UNIX) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        /* Else the pause between retransmissions doubles, and outlasts a brief cut by up to a second. */
        setsockopt(fd, IPPROTO_TCP, TCP_THIN_LINEAR_TIMEOUTS, &(int){1}, sizeof(int));
    }
    return fd;
}

static int socket_error(int fd) {
    int error = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error;
}

static void socket_adopt(struct stream *stream, int fd, size_t index) {
    socket_close(stream);
    addresses_ip(stream->plan.addresses, index, stream->ip);
    stream->fd = fd;
    stream->stage = CONNECTING;
    stream->readable = must(event_new(stream->options->base, fd, EV_READ | EV_PERSIST, on_socket, stream));
    stream->writable = must(event_new(stream->options->base, fd, EV_WRITE, on_socket, stream));
    event_add(stream->writable, NULL);
    timer_set(stream->timer, stream->options->timeout);
    stream->spare_index = index;
    timer_set(stream->spare_timer, stream->plan.repeat_gap);
}

static void on_spare(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct stream *stream = context;
    if (stream->stage == CONNECTING && !socket_error(fd))
        socket_adopt(stream, spare_take(stream), stream->spare_index);
    else
        spare_close(stream);
}

static void on_spare_timer(evutil_socket_t unused, short what, void *context) {
    (void)unused, (void)what;
    struct stream *stream = context;
    spare_close(stream);
    if (stream->stage != CONNECTING)
        return;
    timer_set(stream->spare_timer, stream->plan.repeat_gap);
    stream->spare_index = (stream->spare_index + 1) % stream->plan.addresses->count;
    int fd = socket_dial(stream->plan.addresses, stream->spare_index);
    if (fd < 0)
        return;
    stream->spare = must(event_new(stream->options->base, fd, EV_WRITE, on_spare, stream));
    event_add(stream->spare, NULL);
}

static void dial_next(struct stream *stream) {
    const struct addresses *addresses = stream->plan.addresses;
    while (stream->tried < addresses->count) {
        size_t index = (stream->plan.first + stream->tried++) % addresses->count;
        int fd = socket_dial(addresses, index);
        if (fd >= 0) {
            socket_adopt(stream, fd, index);
            return;
        }
        /* One address of a family that this host lacks should not hide what the others said. */
        if (!stream->why.kind || (errno != ENETUNREACH && errno != EADDRNOTAVAIL && errno != EAFNOSUPPORT))
            failure_set(&stream->why, FAILURE_NETWORK, "%s", strerror(errno));
    }
    stream_give_up(stream);
}

static void secure_continue(struct stream *stream) {
    const char *only_name = stream->options->tls_only_name;
    const char *name = only_name ? only_name : stream->target.host;
    const char *other_name = only_name ? NULL : stream->options->tls_name;
    ERR_clear_error();
    int result = SSL_do_handshake(stream->session);
    if (result != 1) {
        if (!attempt_failed(stream, result))
            return;
        stream->tried -= stream->old_tls; /* the same address gets a second chance */
        stream->old_tls = false;
        dial_next(stream);
    } else if (tls_names(stream->session, name) || (other_name && tls_names(stream->session, other_name))) {
        stream_open(stream);
    } else {
        stream->answered = true;
        failure_set(&stream->why, FAILURE_CERTIFICATE,
                    "its TLS certificate is for another name than %s (see tls_server_name)", name);
        dial_next(stream);
    }
}

static void connect_finish(struct stream *stream) {
    spare_close(stream);
    int error = socket_error(stream->fd);
    if (error) {
        failure_set(&stream->why, FAILURE_NETWORK, "%s", strerror(error));
        dial_next(stream);
        return;
    }
    event_add(stream->readable, NULL);
    const struct stream_options *options = stream->options;
    if (!options->tls) {
        stream_open(stream);
        return;
    }
    const char *host = stream->target.host;
    stream->stage = SECURING;
    if (options->tls_only_name)
        host = options->tls_only_name;
    else if (options->tls_name && !tls_host_is_name(host))
        host = options->tls_name;
    stream->session = tls_session_new(options->tls, stream->fd, host);
    if (stream->old_tls)
        SSL_set_max_proto_version(stream->session, TLS1_2_VERSION);
    if (options->resumption)
        SSL_set_session(stream->session, options->resumption->session);
    secure_continue(stream);
}

static void on_socket(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    struct stream *stream = context;
    if (stream->stage == CONNECTING)
        connect_finish(stream);
    else if (stream->stage == SECURING)
        secure_continue(stream);
    else if (what & EV_READ)
        stream_read_input(stream);
    else
        stream_poll(stream);
}

void stream_poll(struct stream *stream) {
    stream_flush_output(stream);
    stream_read_input(stream);
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct stream *stream = context;
    if (stream->stage == FAILED) {
        stream->hooks->failed(stream->context, &stream->why);
        return;
    }
    if (stream->stage == SECURING)
        failure_set(&stream->why, FAILURE_TLS, "no answer to the TLS handshake (is this its TLS port?)");
    else
        failure_set(&stream->why, FAILURE_NETWORK, "%s", strerror(ETIMEDOUT));
    dial_next(stream);
}

static void on_addresses(void *context, const struct addresses *addresses, const char *error) {
    struct stream *stream = context;
    stream->lookup = NULL;
    if (stream->stage == FAILED)
        return;
    *stream->plan.addresses = *addresses;
    if (addresses->count == 0)
        failure_set(&stream->why, FAILURE_NETWORK, "cannot resolve its name: %s", error);
    dial_next(stream);
}

struct stream *stream_new(const struct stream_options *options, const struct target *target,
                          struct dial_plan plan, const struct stream_hooks *hooks, void *context) {
    struct stream *stream = memory_new(sizeof *stream);
    stream->options = options;
    stream->hooks = hooks;
    stream->context = context;
    stream->target = *target;
    stream->plan = plan;
    stream->old_tls = options->resumption && !options->resumption->needs_newer;
    stream->fd = -1;
    stream->output = must(evbuffer_new());
    stream->timer = must(evtimer_new(options->base, on_timer, stream));
    stream->spare_timer = must(evtimer_new(options->base, on_spare_timer, stream));
    if (plan.addresses->count)
        dial_next(stream);
    else
        stream->lookup = lookup_start(options->base, target, on_addresses, stream);
    return stream;
}

void stream_free(struct stream *stream) {
    if (stream->lookup)
        lookup_abandon(stream->lookup);
    struct resumption *resumption = stream->options->resumption;
    if (stream->stage == OPEN && stream->session && resumption) {
        tls_session_save(stream->session, &resumption->session);
        resumption->needs_newer = !stream->old_tls;
    }
    socket_close(stream);
    event_free(stream->timer);
    event_free(stream->spare_timer);
    evbuffer_free(stream->output);
    free(stream);
}

bool stream_is_open(const struct stream *stream) {
    return stream->stage == OPEN;
}

bool stream_is_looking_up(const struct stream *stream) {
    return stream->stage == LOOKING_UP;
}

bool stream_was_answered(const struct stream *stream) {
    return stream->answered;
}

bool stream_was_closed(const struct stream *stream) {
    return stream->closed;
}

const char *stream_ip(const struct stream *stream) {
    return stream->ip;
}
