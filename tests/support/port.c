/* Loopback ports that no other program can be given while this one runs. */
#include "tests/support/port.h"

#include "tests/support/rig.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

static struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static int socket_new(void) {
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        rig_fail("cannot make a socket: %s", strerror(errno));
    return fd;
}

static void allow_reuse(int fd) {
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
}

/* The kernel gives nobody a port that a socket is bound to, so that socket is left open for good. Reuse is
 * allowed only after the bind, which therefore fails on another program's reservation. Returns 0 then. */
static int claim(int port) {
    struct sockaddr_in address = loopback(port);
    int fd = socket_new();
    if (bind(fd, (struct sockaddr *)&address, sizeof address) ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address})) {
        close(fd);
        return 0;
    }
    allow_reuse(fd);
    return ntohs(address.sin_port);
}

int port_reserve(void) {
    int port = claim(0);
    if (!port)
        rig_fail("no loopback port is free");
    return port;
}

int port_reserve_with_bus(void) {
    for (;;) {
        int port = port_reserve();
        if (port + CLUSTER_BUS_OFFSET <= UINT16_MAX && claim(port + CLUSTER_BUS_OFFSET))
            return port;
    }
}

int port_listen(int port) {
    struct sockaddr_in address = loopback(port);
    int fd = socket_new();
    allow_reuse(fd);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, SOMAXCONN))
        rig_fail("cannot listen on port %d: %s", port, strerror(errno));
    return fd;
}

int port_connect(int port) {
    struct sockaddr_in address = loopback(port);
    int fd = socket_new();
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    close(fd);
    return -1;
}
