/* Remembers each bucket's session in `state_dir`.
 *
 * The file is JSON, with a list for each bucket and times in microseconds:
 *
 *     {"version": 2, "member": ID, "sessions": [[EPOCH, LONGEST_LEASE, CLOCK, TOKEN], ...]}
 *
 * Format 1 had another name, "markers" for "sessions", and only the first two numbers. */
#include "daemon/redis/session_file.h"

#include "conf/conf.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/redis/state_dir.h"
#include "proto/duration.h"

#include <errno.h>
#include <jansson.h>
#include <unistd.h>

enum { FILE_VERSION = 2 };
#define RETRY (5 * SEC)
/* Changes of the roster are saved no more often than this. */
#define ROSTER_GAP (100 * MSEC)

static bool known_parse(json_t *row, int version, struct session_known *known) {
    json_int_t epoch = 0, longest = 0, clock = 0, token = 0;
    if (version == 1 ? json_unpack(row, "[II]", &epoch, &longest)
                     : json_unpack(row, "[IIII]", &epoch, &longest, &clock, &token))
        return false;
    /* An epoch of format 1 is a time, and means nothing as an epoch now. */
    *known = version == 1 ? (struct session_known){.token = epoch, .longest = longest}
                          : (struct session_known){epoch, clock, token, longest};
    return (uint64_t)(epoch | clock | token) <= TOKEN_MAX && longest >= 0 && longest <= DURATION_MAX;
}

static bool parse(json_t *root, struct session_known *known, struct keys *keys) {
    int version = (int)json_integer_value(json_object_get(root, "version"));
    json_t *list = json_object_get(root, version == 1 ? "markers" : "sessions");
    for (size_t i = 0; i < BUCKETS_MAX; i++)
        if (version > FILE_VERSION || !known_parse(json_array_get(list, i), version, &known[i]))
            return false;
    const char *member = json_string_value(json_object_get(root, "member"));
    if (member && strlen(member) == MEMBER_LENGTH && strcmp(member, keys->member) != 0)
        memcpy(keys->predecessor, member, sizeof keys->predecessor);
    return true;
}

void session_file_open(struct session_file *file, const struct conf *conf, struct keys *keys,
                       struct core *core) {
    *file =
        (struct session_file){.path = state_dir_path(conf, "sessions", "json"), .core = core, .keys = keys};
    char *former = state_dir_format1_path(conf);
    const char *path = access(file->path, F_OK) == 0 ? file->path : former;
    bool exists = access(path, F_OK) == 0;
    json_t *root = exists ? json_load_file(path, 0, NULL) : NULL;
    if (exists && !parse(root, file->saved, keys)) {
        /* That the file exists says enough: this Redis has been used, so an empty one has lost data. */
        log_line(LOG_WARNING, "cannot read %s; it will be written again", path);
        for (size_t i = 0; i < BUCKETS_MAX; i++)
            file->saved[i] = (struct session_known){.longest = conf->lease};
    }
    json_decref(root);
    free(former);
    for (unsigned i = 0; i < BUCKETS_MAX; i++)
        core_restore_session(core, i, file->saved[i]);
}

static bool write_json(FILE *out, void *context) {
    const struct session_file *file = context;
    json_t *list = json_array();
    for (const struct session_known *known = file->saved; known < file->saved + BUCKETS_MAX; known++)
        json_array_append_new(list, json_pack("[IIII]", (json_int_t)known->epoch, (json_int_t)known->longest,
                                              (json_int_t)known->clock, (json_int_t)known->token));
    json_t *root =
        json_pack("{si ss so}", "version", FILE_VERSION, "member", file->keys->member, "sessions", list);
    bool written = json_dumpf(root, out, JSON_COMPACT) == 0;
    json_decref(root);
    return written;
}

void session_file_save(struct session_file *file, bool unused, usec now) {
    for (unsigned i = 0; i < BUCKETS_MAX; i++) {
        const struct session *session = core_session(file->core, i);
        file->saved[i] = session->known;
        file->saved[i].longest = unused ? 0 : session->known.longest;
        file->roster_versions[i] = session->roster_version;
    }
    bool was_failing = file->failing;
    file->failing = !state_dir_replace(file->path, write_json, file);
    file->saved_at = now;
    file->due_at = file->failing ? now + RETRY : NEVER;
    if (file->failing && !was_failing)
        log_line(
            LOG_WARNING,
            "cannot write %s: %s; until that is mended, a restart of this daemon together with Redis may "
            "lose keeps, or wait out too short a lease",
            file->path, strerror(errno));
}

void session_file_update(struct session_file *file, usec now) {
    bool granting = core_counts(file->core).names > 0;
    for (unsigned i = 0; i < file->keys->bucket_count && !file->failing; i++) {
        const struct session *session = core_session(file->core, i);
        if (session_must_save(session, &file->saved[i], granting))
            file->due_at = now;
        else if (session->roster_version != file->roster_versions[i] && file->due_at == NEVER)
            file->due_at = file->saved_at + ROSTER_GAP;
    }
    if (file->due_at <= now)
        session_file_save(file, false, now);
}

void session_file_close(struct session_file *file) {
    free(file->path);
}
