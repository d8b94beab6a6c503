/* The base of the test rig: failing, cleaning up, scratch files, strings and waiting.
 *
 * The rig does not use check, so the demo, benchmark and torture run share it. A forked process starts with
 * a clean slate: it may use what its parent made, and cleans up only what it makes itself. */
#ifndef LOCKD_TESTS_RIG_H
#define LOCKD_TESTS_RIG_H

#include "proto/terms.h"

#include <stdarg.h>
#include <stdbool.h>

/* How long to wait for what must happen. Only a failing test waits this long. */
#define PATIENCE (20 * SEC)

/* A list of strings ended by NULL, which may be empty. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__ __VA_OPT__(, ) NULL})

/* Polls until the condition holds, and fails after PATIENCE. */
#define WAIT_UNTIL(condition)                                                                                \
    for (usec rig_deadline = rig_now() + PATIENCE; !(condition);)                                            \
    rig_poll(rig_deadline, __FILE__, __LINE__, #condition)

/* Prints the message, a stack trace and the daemons' logs, and exits with status 1. */
_Noreturn void rig_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
void rig_poll(usec deadline, const char *file, int line, const char *condition);

/* CLOCK_BOOTTIME, like the daemon's. */
usec rig_now(void);
void rig_sleep(usec duration);
void rig_sleep_until(usec moment);

/* Stages run in this order. A failure skips to STAGE_REPORT, which a normal exit leaves out. */
enum stage { STAGE_CLIENTS, STAGE_SIGNAL, STAGE_VERIFY, STAGE_REPORT };
void rig_at_exit(enum stage stage, void (*action)(void *), void *subject);

/* Zeroed memory that lasts until exit, as do all strings that the rig returns. */
void *rig_alloc(size_t size);
char *text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *text_from(const char *format, va_list arguments) __attribute__((format(printf, 1, 0), returns_nonnull));
/* How often `part` occurs in `whole`. */
int text_count(const char *whole, const char *part);
/* One list after the other. Either may be NULL. */
const char *const *words_join(const char *const *first, const char *const *second);

/* A path inside this process's temporary folder. */
char *scratch_path(const char *name);
/* Makes a new folder there, named `kind` and a number. */
char *scratch_folder(const char *kind);

/* The file's text, or "" if there is no such file. */
char *file_read(const char *path);
void file_write(const char *path, const char *content);
bool file_exists(const char *path);

#endif
