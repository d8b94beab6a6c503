/* Helpers for file descriptors. */
#include "client/lib/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

int descriptor_raise(int fd) {
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    /* In the place of a closed standard stream, the program's output would be taken for requests. */
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

void descriptor_close(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

ssize_t descriptor_receive(int fd, char *bytes, size_t size, int flags) {
    ssize_t count = recv(fd, bytes, size, flags);
    if (count < 0 && (errno == EAGAIN || errno == EINTR || errno == ENOMEM))
        return 0;
    return count > 0 ? count : -1;
}
