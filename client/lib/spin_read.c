/* A brief busy wait for a reply, ahead of a read that blocks.
 *
 * An idle daemon answers sooner than a sleeping core wakes. Each spin that finds nothing doubles the number
 * of calls that do not spin, so that a busy machine pays next to nothing. */
#include "client/lib/spin_read.h"

#include "client/lib/clock.h"
#include "client/lib/descriptor.h"

#include <sys/socket.h>

enum { SPIN_US = 12, SKIP_MAX = 255 };

ssize_t spin_read(struct spin_read *spin, int fd, char *bytes, size_t size) {
    if (spin->skipped++ < spin->to_skip)
        return 0;
    ssize_t count;
    usec until = boot_now() + SPIN_US;
    while (!(count = descriptor_receive(fd, bytes, size, MSG_DONTWAIT)) && boot_now() < until)
        ;
    spin->skipped = 0;
    if (count)
        spin->to_skip /= 2;
    else if (spin->to_skip < SKIP_MAX)
        spin->to_skip = 2 * spin->to_skip + 1;
    return count;
}
