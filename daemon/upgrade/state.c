/* The state that an upgrade passes on. */
#include "daemon/upgrade/state.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/core/format1.h"
#include "daemon/server/snapshot.h"
#include "daemon/upgrade/memfile.h"

#include <sys/mman.h>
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

int state_save(struct daemon *daemon, bool with_leases, usec now) {
    int fd = memfd_create(MAGIC, 0);
    if (fd < 0)
        return -1;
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
    if (memfile_write(fd, &serializer))
        return fd;
    close(fd);
    return -1;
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

/* An empty record ends the list. */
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

static bool format1_load(struct serializer *serializer, struct daemon *daemon, const struct state_head *head,
                         usec now) {
    struct serializer writer = {0};
    format1_translate(serializer, &(struct recorder){record_save, .context = &writer});
    record_save(&writer, "", 0);
    struct serializer reader = {.source = buffer_data(&writer.written), .size = writer.written.length};
    bool loaded = !serializer->failed && records_load(&reader, daemon, head, now);
    buffer_free(&writer.written);
    return loaded;
}

bool state_load_body(struct serializer *serializer, const struct state_head *head, struct daemon *daemon,
                     bool adopt, char error[CONF_ERROR_SIZE]) {
    server_load(daemon->server, serializer, head->format, adopt);
    usec now = adopt ? clock_now() : head->saved_at;
    if (head->has_leases && !serializer->failed)
        serializer_require(serializer, head->format == 1 ? format1_load(serializer, daemon, head, now)
                                                         : records_load(serializer, daemon, head, now));
    daemon->keys.bucket_count = core_bucket_count(daemon->core);
    serializer_require(serializer, serializer->position == serializer->size);
    return state_is_valid(serializer, error);
}

bool state_preflight(struct serializer *serializer, struct state_head *head, struct conf *conf,
                     char error[CONF_ERROR_SIZE]) {
    if (!state_load_head(serializer, head, error))
        return false;
    struct daemon daemon;
    bool good = daemon_init(&daemon, conf, head->host_id, error) &&
                state_load_body(serializer, head, &daemon, false, error);
    daemon_close(&daemon);
    return good;
}
