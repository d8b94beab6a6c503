/* Passes on the messages of a Cluster's bus, and closes a link whose message would cross a split. */
#include "tests/torture/bus.h"

#include "daemon/base/memory.h"
#include "tests/support/port.h"
#include "tests/support/shared_memory.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <unistd.h>

enum { NODE_ID_SIZE = 40, TYPE_VOTE = 6 };

/* How each message begins. Numbers are in network order. */
struct header {
    char signature[4];
    uint32_t size;
    uint16_t version, port, type, count;
    uint64_t epochs_and_offset[3];
    char sender[NODE_ID_SIZE];
};

struct member {
    struct bus *bus;
    const struct redis *node;
    const char *id;
    int port; /* that it announces */
    atomic_bool split_off;
};

/* In shared memory. */
struct bus {
    int count;
    struct member members[NODES_MAX];
    atomic_bool awaits_voter;
};

/* The caller is known from its first message. */
struct link {
    struct member *caller, *callee;
    struct bufferevent *from_caller, *from_callee;
};

static struct member *member_with_id(struct bus *bus, const char *id) {
    for (int i = 0; i < bus->count; i++)
        if (!memcmp(bus->members[i].id, id, NODE_ID_SIZE))
            return &bus->members[i];
    rig_fail("an unknown node speaks on the bus");
}

static void link_close(struct link *link) {
    bufferevent_free(link->from_caller);
    bufferevent_free(link->from_callee);
    free(link);
}

static void on_read(struct bufferevent *source, void *subject) {
    struct link *link = subject;
    struct bus *bus = link->callee->bus;
    struct evbuffer *input = bufferevent_get_input(source);
    struct bufferevent *sink = source == link->from_caller ? link->from_callee : link->from_caller;
    struct header header;
    while (evbuffer_copyout(input, &header, sizeof header) == sizeof header &&
           evbuffer_get_length(input) >= ntohl(header.size)) {
        struct member *sender = member_with_id(bus, header.sender);
        link->caller = link->caller ? link->caller : sender;
        if (link->caller->split_off != link->callee->split_off) {
            link_close(link);
            return;
        }
        evbuffer_remove_buffer(input, bufferevent_get_output(sink), ntohl(header.size));
        if (ntohs(header.type) == TYPE_VOTE && atomic_exchange(&bus->awaits_voter, false))
            sender->split_off = true;
    }
}

static void on_end(struct bufferevent *source, short what, void *subject) {
    (void)source, (void)what;
    link_close(subject);
}

static struct bufferevent *watch(struct event_base *base, int fd, struct link *link) {
    evutil_make_socket_nonblocking(fd);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct bufferevent *end = must(bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(end, on_read, NULL, on_end, link);
    bufferevent_enable(end, EV_READ);
    return end;
}

static void on_accept(struct evconnlistener *listener, int near, struct sockaddr *address, int size,
                      void *subject) {
    (void)address, (void)size;
    struct member *callee = subject;
    int far = port_connect(callee->node->port + CLUSTER_BUS_OFFSET);
    if (far < 0) {
        close(near);
        return;
    }
    struct link *link = memory_new(sizeof *link);
    link->callee = callee;
    link->from_caller = watch(evconnlistener_get_base(listener), near, link);
    link->from_callee = watch(evconnlistener_get_base(listener), far, link);
}

static _Noreturn void serve(struct bus *bus) {
    closefrom(STDERR_FILENO + 1);
    signal(SIGPIPE, SIG_IGN);
    struct event_base *base = must(event_base_new());
    for (struct member *member = bus->members; member < bus->members + bus->count; member++) {
        int fd = port_listen(member->port);
        evutil_make_socket_nonblocking(fd);
        must(evconnlistener_new(base, on_accept, member, 0, 0, fd));
    }
    event_base_dispatch(base);
    _exit(1);
}

static bool knows_every_port(const struct bus *bus, struct redis *node) {
    const char *view = redis_do(node, "CLUSTER NODES");
    for (int i = 0; i < bus->count; i++)
        if (bus->members[i].node != node && !strstr(view, text("@%d", bus->members[i].port)))
            return false;
    return !strstr(view, "disconnected");
}

struct bus *bus_start(struct topology *cluster) {
    struct bus *bus = shared_memory(sizeof *bus);
    for (; bus->count < cluster->node_count; bus->count++) {
        struct redis *node = cluster->nodes[bus->count];
        bus->members[bus->count] = (struct member){
            .bus = bus, .node = node, .id = redis_do(node, "CLUSTER MYID"), .port = port_reserve()};
    }
    if (!child_fork())
        serve(bus);
    for (int i = 0; i < bus->count; i++) {
        struct redis *node = cluster->nodes[i];
        const char *port = text("%d", bus->members[i].port);
        redis_do(node, "CONFIG SET cluster-announce-bus-port %s", port);
        node->argv = words_join(node->argv, WORDS("--cluster-announce-bus-port", port));
    }
    for (int i = 0; i < bus->count; i++)
        WAIT_UNTIL(knows_every_port(bus, cluster->nodes[i]));
    WAIT_UNTIL(cluster_healthy(cluster));
    return bus;
}

static int index_of(const struct bus *bus, const struct redis *node) {
    int index = 0;
    while (bus->members[index].node != node)
        index++;
    return index;
}

void bus_split_off(struct bus *bus, const struct redis *node) {
    bus->members[index_of(bus, node)].split_off = true;
}

bool bus_is_split_off(const struct bus *bus, const struct redis *node) {
    return bus->members[index_of(bus, node)].split_off;
}

void bus_split_off_next_voter(struct bus *bus) {
    bus->awaits_voter = true;
}

bool bus_awaits_voter(const struct bus *bus) {
    return bus->awaits_voter;
}

void bus_heal(struct bus *bus) {
    bus->awaits_voter = false;
    for (int i = 0; i < bus->count; i++)
        bus->members[i].split_off = false;
}
