/* A library for LD_PRELOAD that replaces the two calls from which Redis gets the time of day. */
#include "tests/preload/wall_clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { MICROSECONDS = 1000000 };

static const struct wall_clock *steered;

__attribute__((constructor)) static void map_clock(void) {
    const char *path = getenv(WALL_CLOCK_FILE);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    steered = mmap(NULL, sizeof *steered, PROT_READ, MAP_SHARED, fd, 0);
    if (steered == MAP_FAILED)
        abort();
    close(fd);
}

static int64_t now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t true_us = (int64_t)now.tv_sec * MICROSECONDS + now.tv_nsec / 1000;
    /* Another library's constructor may ask before ours has run. */
    return steered ? true_us + steered->offset_us + wall_clock_gain_us(steered, true_us) : true_us;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int gettimeofday(struct timeval *restrict out, void *restrict zone) {
    int64_t now = now_us();
    *out = (struct timeval){now / MICROSECONDS, now % MICROSECONDS};
    if (zone)
        *(struct timezone *)zone = (struct timezone){0};
    return 0;
}

time_t time(time_t *out) {
    time_t now = now_us() / MICROSECONDS;
    if (out)
        *out = now;
    return now;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
