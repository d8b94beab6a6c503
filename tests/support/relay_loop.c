/* The relay's process. It uses epoll directly: the benchmark needs microsecond timers at the least cost. */
#include "tests/support/relay_loop.h"

#include "daemon/base/memory.h"
#include "tests/support/port.h"
#include "tests/support/relay.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <unistd.h>

enum { GREETING_SIZE = 512, CHUNK_SIZE = 64 * 1024, EVENTS_MAX = 256 };
#define FULL_SOCKET_RETRY (MSEC / 5)

/* Bytes on their way. An empty one stands for the end of the stream. */
struct chunk {
    STAILQ_ENTRY(chunk) entry;
    usec due;
    size_t size, sent;
    char bytes[];
};

/* One direction of a link. */
struct flow {
    struct link *link;
    int direction, from, to;
    bool finished;
    STAILQ_HEAD(, chunk) chunks;
};

struct link {
    LIST_ENTRY(link) entry;
    struct flow flows[2];
    int held;
    bool forgotten, drops_reply, broken;
    size_t greeting_size;
    char greeting[GREETING_SIZE];
};

struct loop {
    int port, control, listener, poller;
    struct relay_state *state;
    struct relay_rules rules;
    bool reply_dropped;
    LIST_HEAD(, link) links;
};

static void watch(struct loop *loop, int fd, void *subject) {
    epoll_ctl(loop->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = subject}});
}

static void close_with_reset(int fd) {
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(fd);
}

static void link_open(struct loop *loop) {
    int near = accept(loop->listener, NULL, NULL);
    if (near < 0)
        return;
    int far = port_connect(loop->rules.target_port);
    if (far < 0) {
        close_with_reset(near);
        return;
    }
    setsockopt(near, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct link *link = memory_new(sizeof *link);
    link->flows[0] = (struct flow){.link = link, .direction = RELAY_REQUESTS, .from = near, .to = far};
    link->flows[1] = (struct flow){.link = link, .direction = RELAY_REPLIES, .from = far, .to = near};
    for (struct flow *flow = link->flows; flow < link->flows + 2; flow++) {
        STAILQ_INIT(&flow->chunks);
        watch(loop, flow->from, flow);
    }
    LIST_INSERT_HEAD(&loop->links, link, entry);
    loop->state->links++;
}

static void drop_first_chunk(struct flow *flow) {
    struct chunk *chunk = STAILQ_FIRST(&flow->chunks);
    STAILQ_REMOVE_HEAD(&flow->chunks, entry);
    free(chunk);
}

static void link_close(struct link *link) {
    for (struct flow *flow = link->flows; flow < link->flows + 2; flow++) {
        while (!STAILQ_EMPTY(&flow->chunks))
            drop_first_chunk(flow);
        if (link->broken)
            close_with_reset(flow->from);
        else
            close(flow->from);
    }
    LIST_REMOVE(link, entry);
    free(link);
}

static bool contains(const char *bytes, size_t size, const char *part) {
    return *part && memmem(bytes, size, part, strlen(part));
}

static void inspect_request(struct loop *loop, struct flow *flow, const char *bytes, size_t size) {
    struct link *link = flow->link;
    size_t room = GREETING_SIZE - link->greeting_size, kept = size < room ? size : room;
    memcpy(link->greeting + link->greeting_size, bytes, kept);
    link->greeting_size += kept;
    if (!contains(bytes, size, loop->rules.part))
        return;
    link->held |= loop->rules.held_from_part;
    if (loop->rules.drop_reply && !loop->reply_dropped)
        link->drops_reply = loop->reply_dropped = true;
    loop->state->matches++;
}

static void flow_read(struct loop *loop, struct flow *flow) {
    static char bytes[CHUNK_SIZE];
    ssize_t got = recv(flow->from, bytes, sizeof bytes, MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN)
        return;
    size_t size = got > 0 ? (size_t)got : 0;
    if (!size)
        epoll_ctl(loop->poller, EPOLL_CTL_DEL, flow->from, NULL);
    if (flow->direction == RELAY_REQUESTS)
        inspect_request(loop, flow, bytes, size);
    else if (flow->link->drops_reply)
        flow->link->broken = true;
    if (flow->link->forgotten)
        return;
    struct chunk *chunk = must(malloc(sizeof *chunk + size));
    *chunk = (struct chunk){.due = rig_now() + loop->rules.delay, .size = size};
    memcpy(chunk->bytes, bytes, size);
    STAILQ_INSERT_TAIL(&flow->chunks, chunk, entry);
}

static bool greeted_with(const struct link *link, const char *part) {
    return contains(link->greeting, link->greeting_size, part);
}

static bool link_targeted(const struct loop *loop, const struct link *link) {
    if (loop->rules.held & RELAY_PEERS_ONLY)
        return greeted_with(link, "\nREPLCONF\r") || greeted_with(link, "\nsentinel-");
    return !loop->rules.singled_out[0] || greeted_with(link, loop->rules.singled_out);
}

static bool flow_stalled(const struct loop *loop, const struct flow *flow) {
    const struct link *link = flow->link;
    return link->broken || link->forgotten || (flow->direction & link->held) ||
           ((flow->direction & loop->rules.held) && link_targeted(loop, link));
}

/* Sends what is due, and returns when there will be more. */
static usec flow_deliver(const struct loop *loop, struct flow *flow, usec now) {
    for (struct chunk *chunk; (chunk = STAILQ_FIRST(&flow->chunks)) && !flow_stalled(loop, flow);) {
        if (chunk->due > now)
            return chunk->due;
        if (chunk->size) {
            ssize_t sent = send(flow->to, chunk->bytes + chunk->sent, chunk->size - chunk->sent,
                                MSG_DONTWAIT | MSG_NOSIGNAL);
            if (sent < 0 && errno != EAGAIN)
                flow->link->broken = true;
            chunk->sent += sent > 0 ? (size_t)sent : 0;
            if (chunk->sent < chunk->size)
                return now + FULL_SOCKET_RETRY;
        } else {
            shutdown(flow->to, SHUT_WR);
            flow->finished = true;
        }
        drop_first_chunk(flow);
    }
    return NEVER;
}

static usec deliver_all(struct loop *loop) {
    usec now = rig_now(), next = NEVER;
    for (struct link *link = LIST_FIRST(&loop->links), *following; link; link = following) {
        following = LIST_NEXT(link, entry);
        for (struct flow *flow = link->flows; flow < link->flows + 2; flow++) {
            usec due = flow_deliver(loop, flow, now);
            next = due < next ? due : next;
        }
        if (link->broken || (link->flows[0].finished && link->flows[1].finished))
            link_close(link);
    }
    return next;
}

static void obey(struct loop *loop) {
    char action;
    if (read(loop->control, &action, 1) != 1)
        _exit(0);
    loop->rules = loop->state->rules;
    if (loop->rules.refusing && loop->listener >= 0) {
        close(loop->listener);
        loop->listener = -1;
    } else if (!loop->rules.refusing && loop->listener < 0) {
        loop->listener = port_listen(loop->port);
        watch(loop, loop->listener, &loop->listener);
    }
    if (action == ACTION_TRAP) {
        loop->state->matches = 0;
        loop->reply_dropped = false;
    }
    struct link *link;
    LIST_FOREACH (link, &loop->links, entry) {
        link->broken |= action == ACTION_CUT && link_targeted(loop, link);
        link->forgotten |= action == ACTION_FORGET && link_targeted(loop, link);
        link->held = action == ACTION_HEAL ? 0 : link->held;
    }
    deliver_all(loop);
    send(loop->control, &action, 1, MSG_NOSIGNAL);
}

void relay_loop(int port, int control, struct relay_state *state) {
    struct loop loop = {
        .port = port, .control = control, .listener = -1, .poller = epoll_create1(0), .state = state};
    prctl(PR_SET_TIMERSLACK, 1);
    watch(&loop, control, &loop.control);
    for (;;) {
        usec next = deliver_all(&loop), left = next - rig_now();
        struct timespec timeout = {0};
        if (left > 0)
            timeout = (struct timespec){left / SEC, left % SEC * 1000};
        struct epoll_event events[EVENTS_MAX];
        int count = epoll_pwait2(loop.poller, events, EVENTS_MAX, next == NEVER ? NULL : &timeout, NULL);
        if (count < 0 && errno != EINTR)
            rig_fail("the relay cannot wait: %s", strerror(errno));
        bool ordered = false;
        for (int i = 0; i < count; i++) {
            void *subject = events[i].data.ptr;
            if (subject == &loop.control)
                ordered = true;
            else if (subject == &loop.listener)
                link_open(&loop);
            else
                flow_read(&loop, subject);
        }
        if (ordered) /* last, as it may free what the other events point to */
            obey(&loop);
    }
}
