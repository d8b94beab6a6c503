/* Reads a server's reply to INFO. */
#include "daemon/redis/net/info.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `label` runs from the line break before a field's name to the colon after it. */
static void info_field(const char *info, const char *label, char value[HOST_SIZE]) {
    const char *found = strstr(info, label);
    found = found ? found + strlen(label) : "";
    snprintf(value, HOST_SIZE, "%.*s", (int)strcspn(found, "\r\n"), found);
}

static bool id_read(const char *info, const char *label, char id[SERVER_ID_SIZE]) {
    char value[HOST_SIZE];
    info_field(info, label, value);
    if (!value[strspn(value, "0")]) /* all zeros stands for none */
        return false;
    snprintf(id, SERVER_ID_SIZE, "%.*s", SERVER_ID_SIZE - 1, value);
    return true;
}

bool info_identify(const char *info, char id[SERVER_ID_SIZE]) {
    return id_read(info, "\nrun_id:", id) || id_read(info, "\nmaster_replid:", id);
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
    info_field(info, "\nmaster_host:", host);
    info_field(info, "\nmaster_port:", port);
    struct target target = {0};
    target_parse(&target, host, strtoll(port, NULL, 10));
    return target;
}

const char *info_objection(const char *info, bool whole) {
    char id[SERVER_ID_SIZE];
    if (strstr(info, "\ngarnet_version:"))
        return "it is Garnet, whose scripts are not atomic by default, so two hosts could take one lock";
    if (strstr(info, "\nrole:active-replica"))
        return "it is an active replica: another server takes writes too, and could grant the same lock";
    if (!whole)
        return NULL;
    if (!strstr(info, "# "))
        return "it sent nonsense (a reply to INFO with no section); is this a Redis port?";
    if (strstr(info, "_mode:sentinel"))
        return "it is a sentinel: name it in sentinels, and set sentinel_name";
    if (!info_identify(info, id))
        return "its INFO has neither run_id nor master_replid, so lockd could not notice a restart or "
               "failover that loses locks";
    return NULL;
}
