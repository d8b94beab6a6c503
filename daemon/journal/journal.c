/* Keeps the core's records in `state_dir`. */
#include "daemon/journal/journal.h"

#include "conf/conf.h"
#include "daemon/base/clock.h"
#include "daemon/base/folder.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/journal/journal_file.h"
#include "daemon/journal/settings_digest.h"
#include "daemon/redis/state_dir.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum { REWRITE_SIZE_MIN = 480 * 1024, REWRITE_FACTOR = 4, ATTEMPTS_MAX = 3 };
#define RETRY_DELAY (5 * SEC)
/* A daemon that has just been killed may still have its files open. */
#define LOCK_TIMEOUT (300 * MSEC)

struct journal {
    const struct conf *conf;
    struct core *core;
    struct journal_origin origin;
    struct journal_file files[2];
    uint64_t identities[2];              /* see identity_of() */
    struct journal_file *current, *next; /* the complete one, and the one being written; either may be NULL */
    struct save_cursor cursor;
    size_t rewrite_at; /* a length of `current` */
    usec retry_at;     /* 0 unless it has failed */

    struct record_bytes *records; /* of the last daemon, until they are loaded */
    size_t record_count;
};

static uint64_t file_digest(const char *path, uint64_t seed) {
    char text[256];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof text);
    if (fd >= 0)
        close(fd);
    return size > 0 ? XXH64(text, (size_t)size, seed) : 0;
}

/* A digest of what must not have changed for the file to be loaded: the boot and the time namespace, which
 * its times count from; the settings; and its inode, which rules out a copy. 0 if the boot is unknown. */
static uint64_t identity_of(const struct journal *journal, const struct journal_file *file) {
    struct stat status;
    if (fstat(file->fd, &status) != 0)
        return 0;
    uint64_t parts[] = {status.st_ino, settings_digest_of_data(journal->conf),
                        file_digest("/proc/self/timens_offsets", 0)};
    return file_digest("/proc/sys/kernel/random/boot_id", XXH64(parts, sizeof parts, 0));
}

static bool file_lock(int fd, usec timeout) {
    for (usec deadline = clock_now() + timeout; flock(fd, LOCK_EX | LOCK_NB) != 0; usleep(5 * MSEC))
        if (errno != EWOULDBLOCK || clock_now() >= deadline)
            return false;
    return true;
}

static void files_close(struct journal *journal) {
    for (struct journal_file *file = journal->files; file < journal->files + 2; file++) {
        journal_file_unmap(file);
        if (file->fd >= 0)
            close(file->fd);
        *file = (struct journal_file){.fd = -1};
    }
    journal->current = journal->next = NULL;
}

static bool files_open(struct journal *journal, usec timeout) {
    bool opened = true;
    for (size_t i = 0; i < 2 && opened; i++) {
        char *path = state_dir_path(journal->conf, "journal", i ? "1" : "0");
        int fd = journal->files[i].fd = folder_make_parents(path, 0700)
                                            ? open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)
                                            : -1;
        opened = fd >= 0 && file_lock(fd, timeout);
        journal->identities[i] = opened ? identity_of(journal, &journal->files[i]) : 0;
        free(path);
    }
    int error = errno;
    if (!opened)
        files_close(journal);
    errno = error;
    return opened;
}

/* Both files are complete if the last daemon ended just as a rewrite finished. The newer then counts. */
static void records_find(struct journal *journal, bool read_records) {
    for (struct journal_file *file = journal->files; file < journal->files + 2; file++)
        if (journal_file_map(file) && file->header->complete &&
            (!journal->current || file->header->origin.sequence > journal->current->header->origin.sequence))
            journal->current = file;
    struct journal_header *header = journal->current ? journal->current->header : NULL;
    if (!header)
        return;
    journal->origin = header->origin;
    if (!read_records)
        return;
    if (header->origin.identity &&
        header->origin.identity == journal->identities[journal->current - journal->files] &&
        header->attempts < ATTEMPTS_MAX && keys_is_host_id(header->origin.host_id))
        journal->records = journal_records(header, journal->current->capacity, &journal->record_count);
    if (!journal->records)
        log_line(LOG_NOTICE,
                 "the journal is damaged, or from another boot or other settings; starting as a new host");
}

struct journal *journal_open(const struct conf *conf, bool read_records) {
    struct journal *journal = memory_new(sizeof *journal);
    *journal = (struct journal){.conf = conf, .files = {{.fd = -1}, {.fd = -1}}};
    if (files_open(journal, LOCK_TIMEOUT))
        records_find(journal, read_records);
    return journal;
}

void journal_close(struct journal *journal) {
    if (!journal)
        return;
    if (journal->core)
        core_set_journal(journal->core, NULL);
    files_close(journal);
    free(journal->records);
    free(journal);
}

const char *journal_host_id(const struct journal *journal) {
    return journal->records ? journal->origin.host_id : NULL;
}

bool journal_load(struct journal *journal, struct core *core, uint64_t alive_files) {
    assert(journal->records);
    struct journal_header *header = journal->current->header;
    struct saved_state state = {
        .records = journal->records,
        .count = journal->record_count,
        .slots_known = alive_files && alive_files == header->origin.alive_files,
        .last_batch = (int64_t)MIN(MAX(header->last_batch, 1), UINT64_C(1) << 52),
    };
    header->attempts++;
    bool loaded = core_load(core, &state, clock_now());
    header->attempts = loaded ? 0 : ATTEMPTS_MAX;
    if (!loaded)
        log_line(LOG_WARNING, "the journal makes no sense; starting as a new host");
    return loaded;
}

void journal_discard(struct journal *journal) {
    for (struct journal_file *file = journal->files; file < journal->files + 2; file++)
        if (file->fd >= 0)
            journal_file_invalidate(file);
    files_close(journal);
}

/* Discards both files, since a journal that lacks a change must never be loaded. */
static void on_write_error(struct journal *journal) {
    if (!journal->retry_at)
        log_line(LOG_WARNING,
                 "cannot keep a journal in %s: %s; until that is mended, a restart of lockd ends its locks",
                 journal->conf->state_dir, errno == EWOULDBLOCK ? "another daemon has it" : strerror(errno));
    journal_discard(journal);
    journal->retry_at = clock_now() + RETRY_DELAY;
}

static void write_next(void *context, const char *bytes, size_t size) {
    struct journal *journal = context;
    if (journal->next && !journal_file_append(journal->next, bytes, size))
        on_write_error(journal);
}

static void write_change(void *context, const char *bytes, size_t size) {
    struct journal *journal = context;
    if (journal->current && !journal_file_append(journal->current, bytes, size))
        on_write_error(journal);
    write_next(journal, bytes, size);
}

static void note_batch(void *context, int64_t number) {
    struct journal *journal = context;
    if (journal->current)
        journal->current->header->last_batch = (uint64_t)number;
}

static void rewrite_begin(struct journal *journal) {
    assert(!journal->next);
    bool opened = journal->files[0].fd >= 0 || files_open(journal, 0);
    struct journal_file *next = &journal->files[journal->current == &journal->files[0]];
    journal->origin.identity = journal->identities[next - journal->files];
    journal->origin.sequence++;
    journal->cursor = (struct save_cursor){0};
    if (opened && journal_file_reset(next, &journal->origin))
        journal->next = next;
    else
        on_write_error(journal);
}

static void rewrite_step(struct journal *journal) {
    if (!core_save_some(journal->core, &journal->cursor,
                        &(struct recorder){write_next, .context = journal}) ||
        !journal->next)
        return;
    journal->next->header->last_batch = (uint64_t)core_last_batch(journal->core);
    atomic_signal_fence(memory_order_seq_cst);
    journal->next->header->complete = 1;
    journal_file_invalidate(&journal->files[journal->next == &journal->files[0]]);
    journal->current = journal->next;
    journal->next = NULL;
    journal->rewrite_at = MAX(REWRITE_SIZE_MIN, REWRITE_FACTOR * journal->current->length);
    journal->retry_at = 0;
}

void journal_start(struct journal *journal, struct core *core, const char *host_id, uint64_t alive_files) {
    free(journal->records);
    journal->records = NULL;
    journal->core = core;
    journal->origin =
        (struct journal_origin){.sequence = journal->origin.sequence, .alive_files = alive_files};
    snprintf(journal->origin.host_id, sizeof journal->origin.host_id, "%s", host_id);
    /* Rewritten in full now: the last daemon's records have other ids, so changes cannot be added to them. */
    for (rewrite_begin(journal); journal->next;)
        rewrite_step(journal);
    core_set_journal(core, &(struct recorder){write_change, note_batch, journal});
}

usec journal_turn(struct journal *journal, usec now) {
    bool due = journal->current ? journal->current->length >= journal->rewrite_at : now >= journal->retry_at;
    if (due && !journal->next)
        rewrite_begin(journal);
    if (journal->next)
        rewrite_step(journal);
    return journal->next ? 0 : journal->current ? NEVER : journal->retry_at;
}

bool journal_is_kept(const struct journal *journal) {
    return !journal->retry_at;
}
