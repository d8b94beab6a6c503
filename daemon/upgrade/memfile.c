/* Passes bytes through an exec, in memory files whose descriptors are named in the environment. */
#include "daemon/upgrade/memfile.h"

#include "daemon/base/memory.h"
#include "proto/duration.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int memfile_find(const char *variable) {
    const char *number = getenv(variable);
    uint64_t fd;
    return number && number_parse(number, INT_MAX, &fd) ? (int)fd : -1;
}

bool memfile_write(int fd, struct serializer *writer) {
    struct buffer *left = &writer->written;
    errno = ERANGE;
    for (ssize_t count;
         !writer->failed && left->length && (count = write(fd, buffer_data(left), left->length)) > 0;)
        buffer_drop(left, (size_t)count);
    bool complete = !writer->failed && !left->length;
    buffer_free(left);
    return complete;
}

/* Not with setenv(), since a resolver's thread may be reading the environment. */
void memfile_exec(const char *path, char *const argv[], const char *variable, int state_fd, int settings_fd) {
    size_t count = 0;
    while (environ[count])
        count++;
    char entries[2][64], **environment = memory_new((count + 3) * sizeof(char *));
    snprintf(environment[0] = entries[0], sizeof *entries, "%s=%d", variable, state_fd);
    snprintf(environment[1] = entries[1], sizeof *entries, SETTINGS_VARIABLE "=%d", settings_fd);
    memcpy(environment + 2, environ, count * sizeof(char *));
    fcntl(settings_fd, F_SETFD, 0);
    execve(path, argv, environment);
    fcntl(settings_fd, F_SETFD, FD_CLOEXEC);
    free(environment);
}

struct serializer memfile_map(const char *variable) {
    int fd = memfile_find(variable);
    unsetenv(variable);
    struct stat file;
    void *bytes = MAP_FAILED;
    if (fd >= 0 && fstat(fd, &file) == 0) {
        bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
        close(fd);
    }
    if (bytes == MAP_FAILED)
        return (struct serializer){.source = ""};
    return (struct serializer){.source = bytes, .size = (size_t)file.st_size};
}

void memfile_unmap(struct serializer *reader) {
    if (reader->size)
        munmap((void *)reader->source, reader->size);
    *reader = (struct serializer){0};
}
