/* The state that an upgrade passes on. */
#include "daemon/upgrade/state.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/core/format1.h"
#include "daemon/server/snapshot.h"
#include "daemon/upgrade/tried.h"
#include "proto/duration.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "lockd state"

static void head_fields(struct tape *tape, struct state_head *head) {
    TAPE_TIME(tape, head->saved_at);
    TAPE_TIME(tape, head->lease);
    TAPE_NUMBER(tape, head->locks, UINT32_MAX);
    tape_chars(tape, head->host_id, sizeof head->host_id);
    tape_require(tape, keys_is_host_id(head->host_id));
    TAPE_FLAG(tape, head->redis_usable);
    TAPE_FLAG(tape, head->has_leases);
    for (size_t i = 0; i < (head->format > 1 ? GUARDED_SETTINGS : FORMAT_1_GUARDED_SETTINGS); i++)
        TAPE_NUMBER(tape, head->settings[i], UINT64_MAX);
    if (head->format > 1)
        TAPE_NUMBER(tape, head->alive_files, UINT64_MAX);
}

static void record_save(void *tape, const char *bytes, size_t size) {
    tape_bytes(tape, bytes, &size);
}

static int memfd_fill(const char *bytes, size_t size) {
    int fd = memfd_create(MAGIC, 0);
    for (size_t done = 0; fd >= 0 && done < size;) {
        ssize_t count = write(fd, bytes + done, size - done);
        if (count < 0) {
            close(fd);
            return -1;
        }
        done += (size_t)count;
    }
    return fd;
}

int state_save(struct daemon *daemon, bool with_leases, usec now) {
    core_finish_leavers(daemon->core, now);
    struct state_head head = {
        .format = STATE_FORMAT,
        .saved_at = now,
        .alive_files = server_alive_files(daemon->server),
        .lease = daemon->conf->lease,
        .locks = core_counts(daemon->core).holders,
        .redis_usable = !core_trouble(daemon->core, now) || core_grace_left(daemon->core, now),
        .has_leases = with_leases,
    };
    memcpy(head.host_id, daemon->keys.host_id, sizeof head.host_id);
    settings_digest(daemon->conf, head.settings);

    struct tape tape = {0};
    tape_text(&tape, MAGIC, sizeof MAGIC);
    tape_number(&tape, STATE_FORMAT, UINT32_MAX);
    head_fields(&tape, &head);
    server_save(daemon->server, &tape);
    if (with_leases) {
        core_save_all(daemon->core, &(struct recorder){record_save, .context = &tape});
        record_save(&tape, "", 0);
    }
    errno = ERANGE;
    int fd = tape.failed ? -1 : memfd_fill(tape.written, tape.position);
    free(tape.written);
    return fd;
}

/* Not with setenv(), since a resolver's thread may be reading the environment. */
void state_exec(int fd, const char *variable, int tried, const char *path, char *const argv[]) {
    size_t count = 0;
    while (environ[count])
        count++;
    char entries[2][64], **environment = memory_new((count + 3) * sizeof(char *));
    snprintf(environment[0] = entries[0], sizeof *entries, "%s=%d", variable, fd);
    snprintf(environment[1] = entries[1], sizeof *entries, TRIED_VARIABLE "=%d", tried);
    memcpy(environment + 2, environ, count * sizeof(char *));
    fcntl(tried, F_SETFD, 0);
    execve(path, argv, environment);
    fcntl(tried, F_SETFD, FD_CLOEXEC);
    free(environment);
}

struct tape state_map(const char *variable) {
    const char *number = getenv(variable);
    uint64_t fd;
    struct stat file;
    void *bytes = MAP_FAILED;
    if (number && number_parse(number, INT_MAX, &fd) && fstat((int)fd, &file) == 0) {
        bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, (int)fd, 0);
        close((int)fd);
    }
    unsetenv(variable);
    if (bytes == MAP_FAILED)
        return (struct tape){.source = ""};
    return (struct tape){.source = bytes, .size = (size_t)file.st_size};
}

void state_unmap(struct tape *tape) {
    if (tape->size)
        munmap((void *)tape->source, tape->size);
    *tape = (struct tape){0};
}

static bool tape_judge(const struct tape *tape, char *error) {
    if (tape->failed)
        snprintf(error, CONF_ERROR_SIZE, "the running daemon's state makes no sense near byte %zu",
                 tape->position);
    return !tape->failed;
}

bool state_load_head(struct tape *tape, struct state_head *head, char error[CONF_ERROR_SIZE]) {
    *head = (struct state_head){0};
    tape_require(tape, strcmp(tape_text(tape, NULL, sizeof MAGIC), MAGIC) == 0);
    unsigned format = head->format = (unsigned)tape_number(tape, 0, UINT32_MAX);
    if (!tape->failed && (!format || format > STATE_FORMAT)) {
        snprintf(
            error, CONF_ERROR_SIZE,
            "lockd %s reads state up to format %d, but the running daemon's is of format %u; restart instead",
            LOCKD_VERSION, STATE_FORMAT, format);
        return false;
    }
    head_fields(tape, head);
    return tape_judge(tape, error);
}

/* An empty one follows the last. */
static bool records_load(struct tape *tape, struct daemon *daemon, const struct state_head *head, usec now) {
    struct record_bytes *records = NULL;
    size_t count = 0, capacity = 0;
    for (;; count++) {
        if (count == capacity)
            records = must(reallocarray(records, capacity = 2 * capacity + 64, sizeof *records));
        records[count].size = 0;
        records[count].bytes = tape_bytes(tape, NULL, &records[count].size);
        if (!records[count].size)
            break;
    }
    struct saved_state state = {records, count, .connected = true,
                                .slots_known = head->alive_files == server_alive_files(daemon->server)};
    bool loaded = !tape->failed && core_load(daemon->core, &state, now);
    free(records);
    return loaded;
}

bool state_load_body(struct tape *tape, const struct state_head *head, struct daemon *daemon, bool adopt,
                     char error[CONF_ERROR_SIZE]) {
    server_load(daemon->server, tape, head->format, adopt);
    struct tape translated = {0};
    if (head->has_leases && head->format == 1)
        format1_translate(tape, &(struct recorder){record_save, .context = &translated});
    record_save(&translated, "", 0);
    struct tape records = {.source = translated.written, .size = translated.position};
    if (head->has_leases && !tape->failed)
        tape_require(tape, records_load(head->format == 1 ? &records : tape, daemon, head,
                                        adopt ? clock_now() : head->saved_at));
    free(translated.written);
    daemon->keys.bucket_count = core_bucket_count(daemon->core);
    tape_require(tape, tape->position == tape->size);
    return tape_judge(tape, error);
}

bool state_rehearse(struct tape *tape, struct state_head *head, struct conf *conf,
                    char error[CONF_ERROR_SIZE]) {
    if (!state_load_head(tape, head, error))
        return false;
    struct daemon daemon;
    bool good = daemon_init(&daemon, conf, head->host_id, error) &&
                state_load_body(tape, head, &daemon, false, error);
    daemon_close(&daemon);
    return good;
}
