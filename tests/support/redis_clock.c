/* Steers a Redis's wall clock, through the library in tests/preload/. */
#include "tests/support/redis_clock.h"

#include "tests/preload/wall_clock.h"
#include "tests/support/host.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

struct redis *redis_with_clock(struct redis *redis) {
    const char *path = text("%s/wall-clock", redis->folder);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0 || ftruncate(fd, sizeof *redis->clock))
        rig_fail("cannot make %s: %s", path, strerror(errno));
    redis->clock = mmap(NULL, sizeof *redis->clock, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (redis->clock == MAP_FAILED)
        rig_fail("cannot map %s: %s", path, strerror(errno));
    close(fd);
    redis->env = words_join(redis->env, WORDS(text("LD_PRELOAD=%s", program_path("wall_clock.so")),
                                              text(WALL_CLOCK_FILE "=%s", path)));
    return redis;
}

static struct wall_clock *clock_of(const struct redis *redis) {
    if (!redis->clock)
        rig_fail("the Redis on port %d was not prepared by redis_with_clock()", redis->port);
    return redis->clock;
}

void redis_clock_step(struct redis *redis, usec by) {
    clock_of(redis)->offset_us += by;
}

void redis_clock_gain(struct redis *redis, int percent) {
    struct wall_clock *clock = clock_of(redis);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    usec true_now = now.tv_sec * SEC + now.tv_nsec / 1000, gained = wall_clock_gain_us(clock, true_now);
    clock->gain_percent = 0;
    clock->offset_us += gained;
    clock->gaining_since_us = true_now;
    clock->gain_percent = percent;
}
