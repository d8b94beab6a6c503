/* Loopback ports that no other program can be given while this one runs. */
#ifndef LOCKD_TESTS_PORT_H
#define LOCKD_TESTS_PORT_H

enum { CLUSTER_BUS_OFFSET = 10000 };

/* Connections are refused until a server binds the port with SO_REUSEADDR, and again after it stops. */
int port_reserve(void);
/* Also reserves the port CLUSTER_BUS_OFFSET above. */
int port_reserve_with_bus(void);
/* A listening socket on a reserved port. */
int port_listen(int port);
/* A connected socket without Nagle's delay, or -1. */
int port_connect(int port);

#endif
