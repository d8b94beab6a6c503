/* The base of the test rig: failing, cleaning up, scratch files, strings and waiting. */
#include "tests/support/rig.h"

#include "daemon/base/clock.h"
#include "tests/support/janitor.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Present only in sanitized builds. */
void __sanitizer_print_stack_trace(void) __attribute__((weak)); /* NOLINT */

struct block {
    struct block *next;
    max_align_t data[];
};

struct chore {
    struct chore *next;
    enum stage stage;
    void (*action)(void *);
    void *subject;
};

static struct block *_Atomic blocks; /* keeps them reachable, for the leak checker */
static struct chore *_Atomic chores;

static void run_stage(enum stage stage) {
    for (struct chore *chore = chores; chore; chore = chore->next)
        if (chore->stage == stage)
            chore->action(chore->subject);
}

static void finish(void) {
    for (enum stage stage = STAGE_CLIENTS; stage < STAGE_REPORT; stage++)
        run_stage(stage);
    janitor_finish();
}

static void forget_parent(void) {
    chores = NULL;
    janitor_disown();
}

__attribute__((constructor)) static void install_handlers(void) {
    atexit(finish);
    pthread_atfork(NULL, NULL, forget_parent);
}

void rig_at_exit(enum stage stage, void (*action)(void *), void *subject) {
    struct chore *chore = rig_alloc(sizeof *chore);
    *chore = (struct chore){.stage = stage, .action = action, .subject = subject};
    chore->next = atomic_exchange(&chores, chore);
}

void rig_fail(const char *format, ...) {
    static atomic_flag failing = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&failing)) {
        rig_sleep(5 * SEC); /* let the first thread to fail finish its report */
        _exit(1);
    }
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fprintf(stderr, "\nFAILED: %s\n", text_from(format, arguments));
    va_end(arguments);
    if (__sanitizer_print_stack_trace)
        __sanitizer_print_stack_trace();
    run_stage(STAGE_REPORT);
    janitor_finish();
    _exit(1);
}

void rig_poll(usec deadline, const char *file, int line, const char *condition) {
    if (rig_now() > deadline)
        rig_fail("%s:%d: gave up waiting until %s", file, line, condition);
    rig_sleep(5 * MSEC);
}

usec rig_now(void) {
    return clock_now();
}

void rig_sleep_until(usec moment) {
    struct timespec until = {moment / SEC, moment % SEC * 1000};
    while (clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

void rig_sleep(usec duration) {
    rig_sleep_until(rig_now() + duration);
}

void *rig_alloc(size_t size) {
    struct block *block = calloc(1, sizeof *block + size);
    if (!block)
        abort();
    block->next = atomic_exchange(&blocks, block);
    return block->data;
}

char *text_from(const char *format, va_list arguments) {
    char *made;
    int length = vasprintf(&made, format, arguments);
    if (length < 0)
        abort();
    char *kept = memcpy(rig_alloc((size_t)length + 1), made, (size_t)length);
    free(made);
    return kept;
}

char *text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *result = text_from(format, arguments);
    va_end(arguments);
    return result;
}

int text_count(const char *whole, const char *part) {
    int count = 0;
    for (const char *at = whole; (at = strstr(at, part)); at += strlen(part))
        count++;
    return count;
}

static size_t words_count(const char *const *words) {
    size_t count = 0;
    while (words && words[count])
        count++;
    return count;
}

const char *const *words_join(const char *const *first, const char *const *second) {
    size_t split = words_count(first), total = split + words_count(second);
    const char **joined = rig_alloc((total + 1) * sizeof *joined);
    for (size_t i = 0; i < total; i++)
        joined[i] = text("%s", i < split ? first[i] : second[i - split]);
    return joined;
}

char *scratch_path(const char *name) {
    return text("%s/%s", janitor_folder(), name);
}

char *scratch_folder(const char *kind) {
    static atomic_int made;
    char *path = scratch_path(text("%s%d", kind, ++made));
    if (mkdir(path, 0755))
        rig_fail("cannot make %s: %s", path, strerror(errno));
    return path;
}

char *file_read(const char *path) {
    char *content = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "re");
    char *kept = text("%s", file && getdelim(&content, &capacity, '\0', file) > 0 ? content : "");
    free(content);
    if (file)
        fclose(file);
    return kept;
}

void file_write(const char *path, const char *content) {
    FILE *file = fopen(path, "we");
    if (!file || fputs(content, file) < 0 || fclose(file))
        rig_fail("cannot write %s: %s", path, strerror(errno));
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}
