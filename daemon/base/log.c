/* The daemon's log: one line an event on stderr. */
#include "daemon/base/log.h"

#include "proto/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MESSAGE_SIZE = 4096, PREFIX_SIZE = 64 };

static int threshold = LOG_INFO;

void log_set_level(int level) {
    threshold = level;
}

/* JOURNAL_STREAM is inherited even where stderr was redirected, so it must name this very stream. */
static bool stderr_is_journal(void) {
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat stream;
    if (!journal || fstat(STDERR_FILENO, &stream) != 0)
        return false;
    char identity[PREFIX_SIZE];
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
    return strcmp(identity, journal) == 0;
}

/* The journal keeps the time itself, and reads the level from "<N>". */
static size_t write_prefix(char *line, int level) {
    static const char *const names[] = {[LOG_ERR] = "error",
                                        [LOG_WARNING] = "warning",
                                        [LOG_NOTICE] = "notice",
                                        [LOG_INFO] = "info",
                                        [LOG_DEBUG] = "debug"};
    if (stderr_is_journal())
        return (size_t)snprintf(line, PREFIX_SIZE, "<%d>", level);
    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t size = strftime(line, PREFIX_SIZE, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    return size + (size_t)snprintf(line + size, PREFIX_SIZE - size, ".%03ldZ %s: ", now.tv_nsec / 1000000,
                                   names[level]);
}

void log_line(int level, const char *format, ...) {
    if (level > threshold)
        return;
    int saved_errno = errno;
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[PREFIX_SIZE + TEXT_ESCAPED_SIZE(MESSAGE_SIZE)];
    size_t size = write_prefix(line, level);
    size += strlen(text_printable(line + size, sizeof line - size, message));
    line[size++] = '\n';
    fwrite(line, 1, size, stderr);
    errno = saved_errno;
}
