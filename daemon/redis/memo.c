/* Remembers each bucket's marker in `state_dir`.
 *
 * The file is JSON: {"version": 1, "markers": [[EPOCH, LONGEST_LEASE], ...]}, in microseconds, by bucket. */
#include "daemon/redis/memo.h"

#include "conf/conf.h"
#include "daemon/base/folder.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <unistd.h>
#include <xxhash.h>

enum { MEMO_VERSION = 1 };
#define RETRY (5 * SEC)

static bool parse(json_t *root, struct marker_memory *markers) {
    int version = 0;
    json_t *list = NULL;
    if (!root || json_unpack(root, "{si so}", "version", &version, "markers", &list) ||
        version != MEMO_VERSION)
        return false;
    for (size_t i = 0; i < BUCKETS_MAX; i++) {
        json_int_t epoch = 0, lease = 0;
        if (json_unpack(json_array_get(list, i), "[II]", &epoch, &lease) || epoch < 0 || lease < 0 ||
            lease > DURATION_MAX)
            return false;
        markers[i] = (struct marker_memory){.epoch = (uint64_t)epoch, .longest_lease = lease};
    }
    return true;
}

void memo_open(struct memo *memo, const struct conf *conf, struct core *core) {
    char *fleet = memory_format("%s %s", conf->sentinel_name ? conf->sentinel_name : conf->redis.display,
                                conf->namespace);
    *memo = (struct memo){
        .path =
            memory_format("%s/markers-%016" PRIx64 ".json", conf->state_dir, XXH64(fleet, strlen(fleet), 0)),
    };
    free(fleet);
    if (access(memo->path, F_OK) != 0)
        return;
    json_t *root = json_load_file(memo->path, 0, NULL);
    if (!parse(root, memo->saved)) {
        /* That the file exists says enough: this Redis has been used, so an empty one has lost data. */
        log_line(LOG_WARNING, "cannot read %s; it will be written again", memo->path);
        for (size_t i = 0; i < BUCKETS_MAX; i++)
            memo->saved[i] = (struct marker_memory){.epoch = 1};
    }
    json_decref(root);
    for (unsigned i = 0; i < BUCKETS_MAX; i++)
        *core_marker(core, i) = memo->saved[i];
}

static bool save(const struct memo *memo) {
    json_t *list = json_array();
    for (const struct marker_memory *marker = memo->saved; marker < memo->saved + BUCKETS_MAX; marker++)
        json_array_append_new(
            list, json_pack("[II]", (json_int_t)marker->epoch, (json_int_t)marker->longest_lease));
    json_t *root = json_pack("{si so}", "version", MEMO_VERSION, "markers", list);
    char *draft = memory_format("%s.%d", memo->path, (int)getpid());
    bool saved = folder_make_parents(memo->path, 0700) && json_dump_file(root, draft, JSON_COMPACT) == 0 &&
                 rename(draft, memo->path) == 0;
    if (!saved && !memo->retry_at)
        log_line(LOG_WARNING,
                 "cannot write %s: %s; until that is mended, a restart of this daemon together with Redis "
                 "may be taken for a first use",
                 memo->path, strerror(errno));
    if (!saved)
        unlink(draft);
    free(draft);
    json_decref(root);
    return saved;
}

void memo_update(struct memo *memo, struct core *core, usec now) {
    bool changed = false;
    for (unsigned i = 0; i < BUCKETS_MAX; i++) {
        const struct marker_memory *marker = core_marker(core, i);
        changed |=
            marker->epoch != memo->saved[i].epoch || marker->longest_lease != memo->saved[i].longest_lease;
        memo->saved[i] = *marker;
    }
    if (memo->retry_at ? memo->retry_at <= now : changed)
        memo->retry_at = save(memo) ? 0 : now + RETRY;
}

void memo_forget(struct memo *memo) {
    unlink(memo->path);
}

void memo_close(struct memo *memo) {
    free(memo->path);
}
