/* The terminal as a full-screen view. It is put back as it was, however lockctl ends. */
#ifndef LOCKD_REPORT_SCREEN_H
#define LOCKD_REPORT_SCREEN_H

#include "proto/terms.h"

#include <stdbool.h>

struct screen_size {
    size_t columns, lines;
};

/* False, doing nothing, unless stdin and stdout are a terminal that can do it. */
bool screen_open(void);
void screen_close(void);
struct screen_size screen_size(void);
/* What is printed next replaces all that is shown. */
void screen_clear(void);
/* Shows what was printed, and waits. A key or a resize ends the wait early. False if the user has quit. */
bool screen_wait(usec duration);

#endif
