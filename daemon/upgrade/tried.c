/* Carries the files that a trial has read through the exec. */
#include "daemon/upgrade/tried.h"

#include "daemon/upgrade/state.h"
#include "proto/duration.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Names the descriptor. */
#define TRIED_VARIABLE "LOCKD_TRIED"

int tried_new(void) {
    return memfd_create("lockd settings", MFD_CLOEXEC);
}

void tried_set_inheritable(int fd, bool inheritable) {
    char number[16];
    snprintf(number, sizeof number, "%d", fd);
    fcntl(fd, F_SETFD, inheritable ? 0 : FD_CLOEXEC);
    if (inheritable)
        setenv(TRIED_VARIABLE, number, true);
    else
        unsetenv(TRIED_VARIABLE);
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
    struct tape tape = {0};
    inputs_save(inputs, &tape);
    bool written = fwrite(tape.written, tape.position, 1, file) == 1;
    free(tape.written);
    return fclose(file) == 0 && written;
}

struct inputs tried_load(void) {
    struct inputs inputs = {0};
    struct tape tape = state_map(TRIED_VARIABLE);
    inputs_load(&inputs, &tape);
    state_unmap(&tape);
    return inputs;
}
