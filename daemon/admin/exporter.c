/* Serves the metrics and the health checks over HTTP, to peers that are not trusted.
 *
 * libevent 2.1 neither limits connections nor announces new ones. So the listener accepts one at a time,
 * and goes on once that one has been counted and, if need be, the oldest closed. */
#include "daemon/admin/exporter.h"

#include "daemon/base/memory.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netdb.h>

enum { CONNECTIONS_MAX = 16, BACKLOG = 64, HEADERS_SIZE_MAX = 8192, TIMEOUT_S = 10 };

struct exporter {
    struct evhttp *http;
    struct evconnlistener *listener;
    struct event *tick;
    struct bufferevent *newcomer;
    struct evhttp_connection *connections[CONNECTIONS_MAX]; /* a ring; NULL once closed */
    size_t accepted;
    const struct exporter_source *source;
    void *context;
};

/* Returns the HTTP status. */
static int page_write(const struct exporter *exporter, const char *path, struct evbuffer *body) {
    if (strcmp(path, "/metrics") == 0) {
        exporter->source->metrics(exporter->context, body);
        return HTTP_OK;
    }
    bool readiness = strcmp(path, "/readyz") == 0;
    if (!readiness && strcmp(path, "/healthz") != 0) {
        evbuffer_add_printf(body, "lockd serves only /metrics, /healthz and /readyz\n");
        return HTTP_NOTFOUND;
    }
    const char *trouble = readiness ? exporter->source->trouble(exporter->context) : NULL;
    evbuffer_add_printf(body, "%s\n", trouble ? trouble : "ok");
    return trouble ? HTTP_SERVUNAVAIL : HTTP_OK;
}

static void on_request(struct evhttp_request *request, void *context) {
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    struct evbuffer *body = evhttp_request_get_output_buffer(request);
    evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    evhttp_add_header(headers, "Connection", "close");
    int status = page_write(context, path ? path : "", body);
    if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD)
        evbuffer_drain(body, evbuffer_get_length(body));
    evhttp_send_reply(request, status, NULL, NULL);
}

static void on_close(struct evhttp_connection *connection, void *place) {
    (void)connection;
    *(struct evhttp_connection **)place = NULL;
}

static struct bufferevent *on_accept(struct event_base *base, void *context) {
    struct exporter *exporter = context;
    exporter->newcomer = must(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_incref(exporter->newcomer);
    /* Otherwise a peer could send without end while it leaves the reply unread. */
    bufferevent_setwatermark(exporter->newcomer, EV_READ, 0, 2 * HEADERS_SIZE_MAX);
    evconnlistener_disable(exporter->listener);
    event_active(exporter->tick, EV_TIMEOUT, 0);
    return exporter->newcomer;
}

/* Out of descriptors, most likely: rest until the next tick rather than spin. */
static void on_accept_error(struct evconnlistener *listener, void *http) {
    (void)http;
    evconnlistener_disable(listener);
}

static void admit_newcomer(struct exporter *exporter) {
    /* evhttp has made its connection the argument of the callbacks, or cleared them if it gave up. */
    void *connection = NULL;
    bufferevent_getcb(exporter->newcomer, NULL, NULL, NULL, &connection);
    bufferevent_decref(exporter->newcomer);
    exporter->newcomer = NULL;
    if (!connection)
        return;
    struct evhttp_connection **place = &exporter->connections[exporter->accepted++ % CONNECTIONS_MAX];
    if (*place)
        evhttp_connection_free(*place);
    *place = connection;
    evhttp_connection_set_closecb(connection, on_close, place);
}

static void on_tick(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct exporter *exporter = context;
    if (exporter->newcomer)
        admit_newcomer(exporter);
    evconnlistener_enable(exporter->listener);
}

static struct evconnlistener *listener_open(struct event_base *base, const struct endpoint *address,
                                            const char **cause) {
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE};
    int failure = getaddrinfo(*address->host ? address->host : NULL, port, &hints, &found);
    if (failure) {
        *cause = gai_strerror(failure);
        return NULL;
    }
    struct evconnlistener *listener = evconnlistener_new_bind(
        base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, BACKLOG,
        found->ai_addr, (int)found->ai_addrlen);
    *cause = strerror(errno);
    freeaddrinfo(found);
    return listener;
}

struct exporter *exporter_new(struct event_base *base, const struct endpoint *address,
                              const struct exporter_source *source, void *context,
                              char error[CONF_ERROR_SIZE]) {
    const char *cause;
    struct evconnlistener *listener = listener_open(base, address, &cause);
    if (!listener) {
        snprintf(error, CONF_ERROR_SIZE, "metrics_listen: cannot listen on %s port %u: %s", address->host,
                 address->port, cause);
        return NULL;
    }
    struct exporter *exporter = memory_new(sizeof *exporter);
    *exporter = (struct exporter){
        .http = must(evhttp_new(base)),
        .listener = listener,
        .tick = must(event_new(base, -1, EV_PERSIST, on_tick, exporter)),
        .source = source,
        .context = context,
    };
    evhttp_set_allowed_methods(exporter->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(exporter->http, HEADERS_SIZE_MAX);
    evhttp_set_max_body_size(exporter->http, 0);
    evhttp_set_timeout(exporter->http, TIMEOUT_S);
    evhttp_set_gencb(exporter->http, on_request, exporter);
    evhttp_set_bevcb(exporter->http, on_accept, exporter);
    must(evhttp_bind_listener(exporter->http, listener));
    evconnlistener_set_error_cb(listener, on_accept_error);
    event_add(exporter->tick, &(struct timeval){.tv_sec = 1});
    return exporter;
}

void exporter_free(struct exporter *exporter) {
    if (!exporter)
        return;
    if (exporter->newcomer)
        admit_newcomer(exporter);
    evhttp_free(exporter->http);
    event_free(exporter->tick);
    free(exporter);
}
