/* A brief busy wait for a reply, ahead of a read that blocks. */
#ifndef LOCKD_CLIENT_SPIN_READ_H
#define LOCKD_CLIENT_SPIN_READ_H

#include <sys/types.h>

/* The back-off. It starts zeroed. */
struct spin_read {
    unsigned to_skip; /* how many calls return at once between two that spin */
    unsigned skipped; /* how many have, since the last spin */
};

/* Returns as descriptor_receive() does. On 0 the caller goes on to block. */
ssize_t spin_read(struct spin_read *spin, int fd, char *bytes, size_t size);

#endif
