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

static void head_fields(struct serializer *serializer, struct state_head *head) {
    SERIALIZE_TIME(serializer, head->saved_at);
    SERIALIZE_TIME(serializer, head->lease);
    SERIALIZE_NUMBER(serializer, head->locks, UINT32_MAX);
    serialize_chars(serializer, head->host_id, sizeof head->host_id);
    serializer_require(serializer, keys_is_host_id(head->host_id));
    SERIALIZE_FLAG(serializer, head->redis_usable);
    SERIALIZE_FLAG(serializer, head->has_leases);
    for (size_t i = 0; i < (head->format > 1 ? GUARDED_SETTINGS : FORMAT_1_GUARDED_SETTINGS); i++)
        SERIALIZE_NUMBER(serializer, head->settings[i], UINT64_MAX);
    if (head->format > 1)
        SERIALIZE_NUMBER(serializer, head->alive_files, UINT64_MAX);
}

static void record_save(void *serializer, const char *bytes, size_t size) {
    serialize_bytes(serializer, bytes, &size);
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

    struct serializer serializer = {0};
    serialize_text(&serializer, MAGIC, sizeof MAGIC);
    serialize_number(&serializer, STATE_FORMAT, UINT32_MAX);
    head_fields(&serializer, &head);
    server_save(daemon->server, &serializer);
    if (with_leases) {
        core_save_all(daemon->core, &(struct recorder){record_save, .context = &serializer});
        record_save(&serializer, "", 0);
    }
    errno = ERANGE;
    int fd = serializer.failed ? -1 : memfd_fill(buffer_data(&serializer.written), serializer.written.length);
    buffer_free(&serializer.written);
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

struct serializer state_map(const char *variable) {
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
        return (struct serializer){.source = ""};
    return (struct serializer){.source = bytes, .size = (size_t)file.st_size};
}

void state_unmap(struct serializer *serializer) {
    if (serializer->size)
        munmap((void *)serializer->source, serializer->size);
    *serializer = (struct serializer){0};
}

static bool state_is_valid(const struct serializer *serializer, char *error) {
    if (serializer->failed)
        snprintf(error, CONF_ERROR_SIZE, "the running daemon's state makes no sense near byte %zu",
                 serializer->position);
    return !serializer->failed;
}

bool state_load_head(struct serializer *serializer, struct state_head *head, char error[CONF_ERROR_SIZE]) {
    *head = (struct state_head){0};
    serializer_require(serializer, strcmp(serialize_text(serializer, NULL, sizeof MAGIC), MAGIC) == 0);
    unsigned format = head->format = (unsigned)serialize_number(serializer, 0, UINT32_MAX);
    if (!serializer->failed && (!format || format > STATE_FORMAT)) {
        snprintf(
            error, CONF_ERROR_SIZE,
            "lockd %s reads state up to format %d, but the running daemon's is of format %u; restart instead",
            LOCKD_VERSION, STATE_FORMAT, format);
        return false;
    }
    head_fields(serializer, head);
    return state_is_valid(serializer, error);
}

/* An empty one follows the last. */
static bool records_load(struct serializer *serializer, struct daemon *daemon, const struct state_head *head,
                         usec now) {
    struct record_bytes *records = NULL;
    size_t count = 0, capacity = 0;
    for (;; count++) {
        if (count == capacity)
            records = must(reallocarray(records, capacity = 2 * capacity + 64, sizeof *records));
        records[count].size = 0;
        records[count].bytes = serialize_bytes(serializer, NULL, &records[count].size);
        if (!records[count].size)
            break;
    }
    struct saved_state state = {records, count, .connected = true,
                                .slots_known = head->alive_files == server_alive_files(daemon->server)};
    bool loaded = !serializer->failed && core_load(daemon->core, &state, now);
    free(records);
    return loaded;
}

bool state_load_body(struct serializer *serializer, const struct state_head *head, struct daemon *daemon,
                     bool adopt, char error[CONF_ERROR_SIZE]) {
    server_load(daemon->server, serializer, head->format, adopt);
    struct serializer translated = {0};
    if (head->has_leases && head->format == 1)
        format1_translate(serializer, &(struct recorder){record_save, .context = &translated});
    record_save(&translated, "", 0);
    struct serializer records = {.source = buffer_data(&translated.written),
                                 .size = translated.written.length};
    if (head->has_leases && !serializer->failed)
        serializer_require(serializer, records_load(head->format == 1 ? &records : serializer, daemon, head,
                                                    adopt ? clock_now() : head->saved_at));
    buffer_free(&translated.written);
    daemon->keys.bucket_count = core_bucket_count(daemon->core);
    serializer_require(serializer, serializer->position == serializer->size);
    return state_is_valid(serializer, error);
}

bool state_rehearse(struct serializer *serializer, struct state_head *head, struct conf *conf,
                    char error[CONF_ERROR_SIZE]) {
    if (!state_load_head(serializer, head, error))
        return false;
    struct daemon daemon;
    bool good = daemon_init(&daemon, conf, head->host_id, error) &&
                state_load_body(serializer, head, &daemon, false, error);
    daemon_close(&daemon);
    return good;
}
