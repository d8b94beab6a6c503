/* Reads a server's reply to INFO. */
#include "daemon/redis/net/info.h"

#include "proto/duration.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void info_text(const char *info, const char *field, char *text, size_t size) {
    char label[64];
    int label_size = snprintf(label, sizeof label, "\n%s:", field);
    assert((size_t)label_size < sizeof label);
    const char *found = strstr(info, label);
    const char *value = found ? found + label_size : "";
    snprintf(text, size, "%.*s", (int)strcspn(value, "\r\n"), value);
}

int64_t info_number(const char *info, const char *field) {
    char text[32];
    uint64_t number;
    info_text(info, field, text, sizeof text);
    return number_parse(text, TOKEN_MAX, &number) ? (int64_t)number : -1;
}

static bool id_read(const char *info, const char *field, char id[SERVER_ID_SIZE]) {
    char value[HOST_SIZE];
    info_text(info, field, value, sizeof value);
    if (!value[strspn(value, "0")]) /* all zeros stands for none */
        return false;
    snprintf(id, SERVER_ID_SIZE, "%.*s", SERVER_ID_SIZE - 1, value);
    return true;
}

bool info_identify(const char *info, char id[SERVER_ID_SIZE]) {
    return id_read(info, "run_id", id) || id_read(info, "master_replid", id);
}

bool info_is_replica(const char *info) {
    return strstr(info, "\nrole:slave") || strstr(info, "\nrole:replica");
}

bool info_is_cluster(const char *info) {
    return strstr(info, "\ncluster_enabled:1") != NULL;
}

bool info_is_loading(const char *info) {
    return strstr(info, "\nloading:1") != NULL;
}

struct target info_primary(const char *info) {
    char host[HOST_SIZE];
    char port[HOST_SIZE];
    info_text(info, "master_host", host, sizeof host);
    info_text(info, "master_port", port, sizeof port);
    struct target target = {0};
    target_parse(&target, host, strtoll(port, NULL, 10));
    return target;
}

bool info_is_unusable(const char *info, bool whole, struct failure *why) {
    char id[SERVER_ID_SIZE];
    if (strstr(info, "\ngarnet_version:"))
        failure_set(
            why, FAILURE_OTHER,
            "it is Garnet, whose scripts are not atomic by default, so two hosts could take one lock");
    else if (strstr(info, "\nrole:active-replica"))
        failure_set(
            why, FAILURE_REPLICATION,
            "it is an active replica: another server takes writes too, and could grant the same lock");
    else if (whole && !strstr(info, "# "))
        failure_set(why, FAILURE_NO_INFO,
                    "it sent nonsense (a reply to INFO with no section); is this a Redis port?");
    else if (whole && strstr(info, "_mode:sentinel"))
        failure_set(why, FAILURE_SENTINEL, "it is a sentinel: name it in sentinels, and set sentinel_name");
    else if (whole && !info_identify(info, id))
        failure_set(why, FAILURE_NO_INFO,
                    "its INFO has neither run_id nor master_replid, so lockd could not notice a restart or "
                    "failover that loses locks");
    else
        return false;
    return true;
}
