/* The files in `state_dir`. */
#include "daemon/redis/state_dir.h"

#include "conf/conf.h"
#include "daemon/base/folder.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

static uint64_t fleet_digest(const struct conf *conf) {
    char *fleet = memory_format("%s %s", conf->sentinel_name ? conf->sentinel_name : conf->redis.display,
                                conf->namespace);
    uint64_t digest = XXH64(fleet, strlen(fleet), 0);
    free(fleet);
    return digest;
}

char *state_dir_path(const struct conf *conf, const char *kind, const char *extension) {
    uint64_t digest = XXH64(conf->socket, strlen(conf->socket), fleet_digest(conf));
    return memory_format("%s/%s-%016" PRIx64 ".%s", conf->state_dir, kind, digest, extension);
}

char *state_dir_format1_path(const struct conf *conf) {
    return memory_format("%s/markers-%016" PRIx64 ".json", conf->state_dir, fleet_digest(conf));
}

bool state_dir_replace(const char *path, bool (*write)(FILE *out, void *context), void *context) {
    char *draft = memory_format("%s.new", path);
    FILE *out = folder_make_parents(path, 0700) ? fopen(draft, "we") : NULL;
    bool written = out && write(out, context);
    bool replaced = out && fclose(out) == 0 && written && rename(draft, path) == 0;
    int error = errno;
    if (!replaced)
        unlink(draft);
    free(draft);
    errno = error;
    return replaced;
}
