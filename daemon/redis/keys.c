/* The names of lockd's keys and channels in Redis. */
#include "daemon/redis/keys.h"

#include "daemon/base/memory.h"
#include "daemon/redis/upstream.h"

#include <stdio.h>
#include <uuid/uuid.h>

/* Part of the storage format. The slots of these hash tags are evenly spaced, so that the shards of a
 * Cluster, which mostly own runs of slots, get equal shares. */
static const char *const tags[BUCKETS_MAX] = {"0",   "780", "690", "960", "36",  "406", "516", "627",
                                              "737", "407", "156", "111", "440", "70",  "926", "551"};

bool keys_is_host_id(const char *text) {
    uuid_t id;
    return !text[HOST_ID_SIZE - 1] && uuid_parse(text, id) == 0 && !strpbrk(text, "ABCDEF");
}

void keys_init(struct keys *keys, const char *namespace, const char *host_id, const char *host_name) {
    *keys = (struct keys){.host_name = host_name, .bucket_count = 1};
    if (host_id) {
        snprintf(keys->host_id, sizeof keys->host_id, "%s", host_id);
    } else {
        uuid_t id;
        uuid_generate_random(id);
        uuid_unparse_lower(id, keys->host_id);
    }
    keys->prefix = memory_format("%s:{", namespace);
    keys->member = keys->host_id + HOST_ID_SIZE - 1 - MEMBER_LENGTH;
    keys->channel_base = memory_format("%s:", namespace);
    keys->channel_prefix = memory_format("%s:host:", namespace);
    keys->channel = memory_format("%s%s", keys->channel_prefix, keys->member);
    keys->fleet_channel = memory_format("%s:fleet", namespace);
    for (size_t i = 0; i < BUCKETS_MAX; i++) {
        struct bucket_keys *bucket = &keys->buckets[i];
        bucket->old_marker = memory_format("%s%s}:marker", keys->prefix, tags[i]);
        bucket->state = memory_format("%s%s}:state", keys->prefix, tags[i]);
        bucket->history = memory_format("%s%s}:history", keys->prefix, tags[i]);
        bucket->slot = upstream_slot(bucket->state, strlen(bucket->state));
    }
}

void keys_destroy(struct keys *keys) {
    free(keys->prefix);
    free(keys->channel_base);
    free(keys->channel_prefix);
    free(keys->channel);
    free(keys->fleet_channel);
    for (size_t i = 0; i < BUCKETS_MAX; i++) {
        free(keys->buckets[i].state);
        free(keys->buckets[i].history);
        free(keys->buckets[i].old_marker);
    }
}

char *keys_pattern(const char *head, const char *text) {
    char *pattern = memory_new(strlen(head) + 2 * strlen(text) + 2), *end = stpcpy(pattern, head);
    for (; *text; *end++ = *text++)
        if (strchr("*?[]\\", *text))
            *end++ = '\\';
    *end = '*';
    return pattern;
}
