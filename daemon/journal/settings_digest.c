/* Which settings saved state depends on. */
#include "daemon/journal/settings_digest.h"

#include <string.h>
#include <xxhash.h>

enum {
    SOCKET,
    SOCKET_GROUP,
    STANDALONE,
    REDIS,
    SENTINEL_NAME,
    NAMESPACE,
    REDISSON_NAMES,
    METRICS_LISTEN,
    SOCKET_MODE
};
enum { FORMAT_1_SOCKET_MODE = 0660 };

static const struct {
    const char *key;
    enum setting_change change;
} guarded[GUARDED_SETTINGS] = {
    [SOCKET] = {"socket", CHANGE_RESTART},
    [SOCKET_GROUP] = {"socket_group", CHANGE_RESTART},
    [STANDALONE] = {"standalone", CHANGE_RESTART},
    [REDIS] = {"the server or database in redis", CHANGE_IF_IDLE},
    [SENTINEL_NAME] = {"sentinel_name", CHANGE_IF_IDLE},
    [NAMESPACE] = {"namespace", CHANGE_IF_IDLE},
    [REDISSON_NAMES] = {"redisson_names", CHANGE_IF_IDLE},
    [METRICS_LISTEN] = {"metrics_listen", CHANGE_METRICS},
    [SOCKET_MODE] = {"socket_mode", CHANGE_RESTART},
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

void settings_digest(const struct conf *conf, uint64_t digests[GUARDED_SETTINGS]) {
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
    digests[SOCKET_MODE] = conf->socket_mode ^ FORMAT_1_SOCKET_MODE;
}

uint64_t settings_digest_of_data(const struct conf *conf) {
    uint64_t digests[GUARDED_SETTINGS], all = conf->standalone;
    settings_digest(conf, digests);
    for (size_t i = 0; i < GUARDED_SETTINGS; i++)
        if (guarded[i].change == CHANGE_IF_IDLE)
            all = XXH64(&digests[i], sizeof *digests, all);
    return all;
}

const char *settings_changed(const uint64_t saved[GUARDED_SETTINGS], const struct conf *conf,
                             enum setting_change change) {
    uint64_t digests[GUARDED_SETTINGS];
    settings_digest(conf, digests);
    for (size_t i = 0; i < GUARDED_SETTINGS; i++)
        if (guarded[i].change == change && digests[i] != saved[i])
            return guarded[i].key;
    return NULL;
}
