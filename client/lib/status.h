/* Statuses, and each thread's latest error. */
#ifndef LOCKD_CLIENT_STATUS_H
#define LOCKD_CLIENT_STATUS_H

#include "client/lib/lockd.h"
#include "proto/terms.h"

/* Sets lockd_error(), clears lockd_reason(), and returns `status`. */
enum lockd_status status_fail(enum lockd_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Sets lockd_reason(), after status_fail(). */
void status_set_reason(const char *word);
enum lockd_status status_from_error(enum error_code error);

#endif
