/* The daemon's log: one line an event on stderr. */
#ifndef LOCKD_BASE_LOG_H
#define LOCKD_BASE_LOG_H

#include <syslog.h>

/* Drops events less urgent than this syslog level. */
void log_set_level(int level);
/* `level` is LOG_ERR, LOG_WARNING, LOG_NOTICE, LOG_INFO or LOG_DEBUG. Control characters in the result
 * are escaped, so users' text may be passed as it is. */
void log_line(int level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
