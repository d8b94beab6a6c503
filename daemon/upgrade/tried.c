/* Carries the files that a trial has read through the exec. */
#include "daemon/upgrade/tried.h"

#include "daemon/upgrade/state.h"
#include "proto/duration.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

int tried_new(void) {
    return memfd_create("lockd settings", MFD_CLOEXEC);
}

bool tried_is_passed(void) {
    return getenv(TRIED_VARIABLE) != NULL;
}

bool tried_save(const struct inputs *inputs) {
    const char *number = getenv(TRIED_VARIABLE);
    uint64_t fd;
    if (!number)
        return true;
    FILE *file = number_parse(number, INT_MAX, &fd) ? fdopen((int)fd, "w") : NULL;
    if (!file)
        return false;
    struct serializer serializer = {0};
    inputs_save(inputs, &serializer);
    bool written = fwrite(buffer_data(&serializer.written), serializer.written.length, 1, file) == 1;
    buffer_free(&serializer.written);
    return fclose(file) == 0 && written;
}

struct inputs tried_load(void) {
    struct inputs inputs = {0};
    struct serializer serializer = state_map(TRIED_VARIABLE);
    inputs_load(&inputs, &serializer);
    state_unmap(&serializer);
    return inputs;
}
