/* Helpers for file descriptors. */
#ifndef LOCKD_CLIENT_DESCRIPTOR_H
#define LOCKD_CLIENT_DESCRIPTOR_H

#include <sys/types.h>

/* Returns `fd`, or a copy in its place if it has the number of a standard stream. */
int descriptor_raise(int fd);
/* Leaves -1, and takes that too. */
void descriptor_close(int *fd);
/* recv() that returns the count of bytes, 0 if none came, or -1 if the connection has ended. */
ssize_t descriptor_receive(int fd, char *bytes, size_t size, int flags);

#endif
