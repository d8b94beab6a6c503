/* The table of settings. */
#include "conf/settings.h"

#include "conf/conf.h"
#include "proto/text.h"

#include <ctype.h>
#include <string.h>

#define FIELD(name) #name, offsetof(struct conf, name)

const struct setting settings[] = {
    {FIELD(socket), value_socket_path, "PATH", "/run/lockd/lockd.sock", "where clients connect"},
    {FIELD(socket_group), value_text, "GROUP", NULL, "who may connect (default: the daemon's group)"},
    {FIELD(socket_mode), value_mode, "MODE", "0660", "0666 lets every user connect"},
    {FIELD(admin_group), value_text, "GROUP", NULL, "who else may break locks and upgrade"},
    {FIELD(redis), value_redis_url, "URL", "redis://127.0.0.1:6379", "redis://, rediss:// or unix://"},
    {FIELD(redis_password_file), value_text, "FILE", NULL, "holds the password for Redis"},
    {FIELD(namespace), value_namespace, "NAME", "lockd", "starts every key and channel"},
    {FIELD(tls_ca_file), value_text, "FILE", NULL, "trusted CAs (default: the system's)"},
    {FIELD(tls_cert_file), value_text, "FILE", NULL, "the client certificate"},
    {FIELD(tls_key_file), value_text, "FILE", NULL, "its private key"},
    {FIELD(tls_server_name), value_label, "NAME", NULL, "the name in the server's certificate"},
    {FIELD(sentinels), value_sentinels, "HOST:PORT,...", NULL, "find the primary through these"},
    {FIELD(sentinel_name), value_text, "NAME", NULL, "the primary's name at the sentinels"},
    {FIELD(sentinel_user), value_text, "USER", NULL, "the sentinels' ACL user"},
    {FIELD(sentinel_password_file), value_text, "FILE", NULL, "holds the password for the sentinels"},
    {FIELD(standalone), value_switch, NULL, "no", "start a private redis-server, for one machine"},
    {FIELD(lease), value_period, "DURATION", "30s", "the longest a dead host keeps a lock"},
    {FIELD(state_dir), value_text, "DIR", NULL, "for the journal, and what it knows of Redis"},
    {FIELD(host_name), value_label, "NAME", NULL, "shown to operators (default: the machine's)"},
    {FIELD(redisson_names), value_prefixes, "PREFIX,...", NULL, "names shared with Redisson"},
    {FIELD(metrics_listen), value_endpoint, "HOST:PORT", NULL, "serve metrics and health checks over HTTP"},
    {FIELD(log_level), value_log_level, "LEVEL", "info", "error, warning, notice, info or debug"},
    {FIELD(history_size), value_count, "N", "50000", "past holds to keep in Redis; 0 for none"},
    {FIELD(history_age), value_period, "DURATION", "30d", "how long to keep them"},
    {FIELD(history_log), value_switch, NULL, "no", "log them too"},
    {FIELD(max_connections), value_limit, "N", "65536", "connections in all"},
    {FIELD(max_user_connections), value_limit, "N", "32768", "connections of one user"},
    {FIELD(max_locks), value_limit, "N", "8000000", "held locks in all"},
    {FIELD(max_user_locks), value_limit, "N", "4000000", "held locks of one user"},
    {FIELD(max_waiters), value_limit, "N", "8000000", "waiting requests in all"},
    {FIELD(max_user_waiters), value_limit, "N", "4000000", "waiting requests of one user"},
};
_Static_assert(sizeof settings / sizeof *settings == SETTINGS, "SETTINGS counts the table's rows");

static char *dashed(const char *key, char out[SETTING_FLAG_SIZE]) {
    snprintf(out, SETTING_FLAG_SIZE, "%s", key);
    for (char *at = out; (at = strchr(at, '_'));)
        *at = '-';
    return out;
}

char *setting_flag(const struct setting *setting, char flag[SETTING_FLAG_SIZE]) {
    return dashed(setting->key, flag);
}

char *setting_variable(const struct setting *setting, char variable[SETTING_VARIABLE_SIZE]) {
    snprintf(variable, SETTING_VARIABLE_SIZE, "LOCKD_%s", setting->key);
    for (char *at = variable; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return variable;
}

int setting_find(const char *key) {
    char wanted[SETTING_FLAG_SIZE], flag[SETTING_FLAG_SIZE];
    dashed(key, wanted);
    for (int i = 0; i < SETTINGS; i++)
        if (text_is(wanted, setting_flag(&settings[i], flag)))
            return i;
    return -1;
}
