/* The state that an upgrade passes on: a head, the server's part, and the core's. */
#include "daemon/upgrade/state.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/server/snapshot.h"
#include "proto/duration.h"

#include <errno.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define MAGIC "lockd state"

enum { SOCKET, SOCKET_GROUP, STANDALONE, REDIS, SENTINEL_NAME, NAMESPACE, REDISSON_NAMES, METRICS_LISTEN };

static const struct {
    const char *key;
    enum change change;
} guarded[STATE_SETTINGS] = {
    [SOCKET] = {"socket", CHANGE_RESTART},
    [SOCKET_GROUP] = {"socket_group", CHANGE_RESTART},
    [STANDALONE] = {"standalone", CHANGE_RESTART},
    [REDIS] = {"the server or database in redis", CHANGE_IF_IDLE},
    [SENTINEL_NAME] = {"sentinel_name", CHANGE_IF_IDLE},
    [NAMESPACE] = {"namespace", CHANGE_IF_IDLE},
    [REDISSON_NAMES] = {"redisson_names", CHANGE_IF_IDLE},
    [METRICS_LISTEN] = {"metrics_listen", CHANGE_METRICS},
};

static uint64_t digest(const char *text, uint64_t seed) {
    return text ? XXH64(text, strlen(text), seed) : seed;
}

/* Which data it is, not how to log in. Under Sentinel the URL's address is not used. */
static uint64_t redis_digest(const struct conf *conf) {
    const struct redis_address *redis = &conf->redis;
    if (conf->standalone)
        return 0;
    if (conf->sentinel_name)
        return redis->db;
    return digest(redis->path ? redis->path : redis->host, (uint64_t)redis->db << 16 | redis->port);
}

static void settings_digest(const struct conf *conf, uint64_t digests[STATE_SETTINGS]) {
    digests[SOCKET] = digest(conf->socket, 0);
    digests[SOCKET_GROUP] = conf->socket_gid;
    digests[STANDALONE] = conf->standalone;
    digests[REDIS] = redis_digest(conf);
    digests[SENTINEL_NAME] = digest(conf->sentinel_name, 0);
    digests[NAMESPACE] = digest(conf->namespace, 0);
    digests[REDISSON_NAMES] = 0;
    for (size_t i = 0; i < conf->redisson_names.count; i++)
        digests[REDISSON_NAMES] += digest(conf->redisson_names.items[i], 0);
    digests[METRICS_LISTEN] = digest(conf->metrics_listen.host, conf->metrics_listen.port);
}

const char *state_changed_setting(const struct state_head *head, const struct conf *conf,
                                  enum change change) {
    uint64_t digests[STATE_SETTINGS];
    settings_digest(conf, digests);
    for (size_t i = 0; i < STATE_SETTINGS; i++)
        if (guarded[i].change == change && digests[i] != head->settings[i])
            return guarded[i].key;
    return NULL;
}

static void head_fields(struct tape *tape, struct state_head *head) {
    TAPE_TIME(tape, head->saved_at);
    TAPE_TIME(tape, head->lease);
    TAPE_NUMBER(tape, head->locks, UINT32_MAX);
    tape_chars(tape, head->host_id, sizeof head->host_id);
    tape_require(tape, strspn(head->host_id, "0123456789abcdef-") == HOST_ID_SIZE - 1 &&
                           !strchr(head->host_id + HOST_ID_SIZE - 1 - MEMBER_LENGTH, '-'));
    TAPE_FLAG(tape, head->redis_usable);
    TAPE_FLAG(tape, head->has_leases);
    for (size_t i = 0; i < STATE_SETTINGS; i++)
        TAPE_NUMBER(tape, head->settings[i], UINT64_MAX);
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

int state_save(struct daemon *daemon, bool with_leases, usec now, const char *variable) {
    core_tidy(daemon->core, now);
    struct state_head head = {
        .saved_at = now,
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
    if (with_leases)
        core_save(daemon->core, &tape, now);
    errno = ERANGE;
    int fd = tape.failed ? -1 : memfd_fill(tape.written, tape.position);
    free(tape.written);
    char number[16];
    snprintf(number, sizeof number, "%d", fd);
    if (fd >= 0)
        setenv(variable, number, true);
    return fd;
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

bool state_load_body(struct tape *tape, const struct state_head *head, struct daemon *daemon, bool adopt,
                     char error[CONF_ERROR_SIZE]) {
    server_load(daemon->server, tape, adopt);
    if (head->has_leases)
        core_load(daemon->core, tape, head->format, adopt ? clock_now() : head->saved_at);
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
