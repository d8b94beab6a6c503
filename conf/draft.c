/* Turns settings as they were written into a struct conf, checking them alone and together. */
#include "conf/draft.h"

#include "daemon/base/memory.h"
#include "proto/duration.h"
#include "proto/text.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <unistd.h>

enum { PASSWORD_SIZE_MAX = 4096 };

bool draft_fail(struct draft *draft, const char *format, ...) {
    char message[CONF_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_printable(draft->error, CONF_ERROR_SIZE, message);
    return false;
}

void draft_free(struct draft *draft) {
    for (int i = 0; i < SETTINGS; i++)
        free(draft->entries[i].text);
}

static struct draft_entry *entry_of(struct draft *draft, const char *key) {
    return &draft->entries[setting_find(key)];
}

void draft_set(struct draft *draft, int index, struct draft_entry entry) {
    struct draft_entry *old = &draft->entries[index];
    if (old->origin > entry.origin) {
        free(entry.text);
        return;
    }
    free(old->text);
    *old = entry;
}

char *draft_place(const struct draft *draft, int index) {
    const struct draft_entry *entry = &draft->entries[index];
    char name[SETTING_VARIABLE_SIZE];
    switch (entry->origin) {
    case ORIGIN_FILE:
        return memory_format("%s:%d", draft->file, entry->line);
    case ORIGIN_VARIABLE:
        return must(strdup(setting_variable(&settings[index], name)));
    case ORIGIN_FLAG:
        return memory_format("--%s", setting_flag(&settings[index], name));
    default:
        return must(strdup("default"));
    }
}

/* Passes if `problem` is NULL; else names the place where the setting was given. */
static bool check_setting(struct draft *draft, const char *key, const char *problem) {
    if (!problem)
        return true;
    char *place = draft_place(draft, setting_find(key));
    if (entry_of(draft, key)->origin <= ORIGIN_FILE)
        draft_fail(draft, "%s: %s %s", place, key, problem);
    else
        draft_fail(draft, "%s %s", place, problem);
    free(place);
    return false;
}

static bool parse_values(struct draft *draft, struct conf *conf) {
    for (int i = 0; i < SETTINGS; i++) {
        const struct setting *setting = &settings[i];
        const char *text = draft->entries[i].text ? draft->entries[i].text : setting->preset;
        /* An empty value unsets, but never stands for a default: it may come from an empty variable. */
        const char *problem = setting->preset ? "needs a value" : NULL;
        if (text && *text)
            problem = setting->parse(text, (char *)conf + setting->offset);
        if (!check_setting(draft, setting->key, problem))
            return false;
    }
    return true;
}

static const char *find_group(struct conf *conf, const char *name, gid_t *gid) {
    *gid = (gid_t)-1;
    if (!name)
        return NULL;
    const struct input *group = inputs_get(&conf->inputs, INPUT_GROUP, name);
    uint64_t number;
    if (!number_parse(group->failure ? name : group->bytes, (gid_t)-2, &number))
        return "names a group that does not exist";
    *gid = (gid_t)number;
    return NULL;
}

/* Sets `*file` unless `path` is NULL. */
static const char *read_file(struct inputs *inputs, const char *path, const struct input **file) {
    *file = path ? inputs_get(inputs, INPUT_FILE, path) : NULL;
    switch (path ? (*file)->failure : 0) {
    case 0:
        return NULL;
    case ENOENT:
        return "names a file that does not exist";
    case EISDIR:
        return "names a folder, not a file";
    case EFBIG:
        return "names a file that is too large";
    default:
        return "names a file that this user cannot read";
    }
}

static const char *read_password(struct inputs *inputs, const char *path, char **password) {
    const struct input *file;
    const char *problem = read_file(inputs, path, &file);
    if (problem || !file)
        return problem;
    const char *start = file->bytes + text_starts_with(file->bytes, "\xef\xbb\xbf");
    const char *end = start + strcspn(start, "\r\n");
    if (file->size > PASSWORD_SIZE_MAX || end == start ||
        end + strspn(end, "\r\n") != file->bytes + file->size)
        return "must name a file with the password as its only line, of 4096 bytes at most";
    *password = must(strndup(start, (size_t)(end - start)));
    return NULL;
}

const char *conf_read_password(const char *path, char **password) {
    struct inputs inputs = {0};
    const char *problem = read_password(&inputs, path, password);
    inputs_free(&inputs);
    return problem;
}

static bool read_tls_files(struct draft *draft, struct conf *conf) {
    return check_setting(draft, "tls_ca_file", read_file(&conf->inputs, conf->tls_ca_file, &conf->tls_ca)) &&
           check_setting(draft, "tls_cert_file",
                         read_file(&conf->inputs, conf->tls_cert_file, &conf->tls_cert)) &&
           check_setting(draft, "tls_key_file", read_file(&conf->inputs, conf->tls_key_file, &conf->tls_key));
}

static bool read_credentials(struct draft *draft, struct conf *conf) {
    struct redis_address *redis = &conf->redis;
    if (conf->redis_password_file && redis->password) {
        if (*redis->password)
            return check_setting(draft, "redis_password_file",
                                 "is set, but the redis URL has a password too");
        free(redis->password);
        redis->password = NULL;
    }
    /* Some tools read the lone word in redis://WORD@host as a password, and a user's name is shown. */
    if (redis->user && !redis->password && !conf->redis_password_file)
        return check_setting(
            draft, "redis",
            "has a user but no password: write USER:PASSWORD@ or :PASSWORD@, or set redis_password_file");
    return check_setting(draft, "redis_password_file",
                         read_password(&conf->inputs, conf->redis_password_file, &redis->password)) &&
           check_setting(
               draft, "sentinel_password_file",
               read_password(&conf->inputs, conf->sentinel_password_file, &conf->sentinel_password));
}

/* A setting that would silently do nothing is refused. */
static bool check_together(struct draft *draft, const struct conf *conf) {
    static const char needs_tls[] = "is set, but redis is not a rediss:// URL, so TLS is off";
    bool sentinels = conf->sentinels.count > 0;
    const struct {
        bool broken;
        const char *key, *problem;
    } rules[] = {
        {conf->tls_ca_file && !conf->redis.tls, "tls_ca_file", needs_tls},
        {conf->tls_cert_file && !conf->redis.tls, "tls_cert_file", needs_tls},
        {conf->tls_server_name && !conf->redis.tls, "tls_server_name", needs_tls},
        {conf->tls_cert_file && !conf->tls_key_file, "tls_cert_file", "needs tls_key_file"},
        {conf->tls_key_file && !conf->tls_cert_file, "tls_key_file", "needs tls_cert_file"},
        {sentinels && !conf->sentinel_name, "sentinels", "needs sentinel_name, the primary's name"},
        {sentinels && conf->redis.path, "sentinels", "cannot be used with a unix:// URL"},
        {conf->sentinel_name && !sentinels, "sentinel_name", "needs sentinels"},
        {conf->sentinel_user && !sentinels, "sentinel_user", "needs sentinels"},
        {conf->sentinel_password_file && !sentinels, "sentinel_password_file", "needs sentinels"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (rules[i].broken)
            return check_setting(draft, rules[i].key, rules[i].problem);
    return true;
}

/* The flag --standalone overrides the file's or the environment's way to Redis. Any other mix is refused,
 * since locks that were meant for a fleet would hold on this machine alone. */
static bool apply_standalone(struct draft *draft) {
    static const char *const keys[] = {
        "redis",     "redis_password_file", "tls_ca_file",   "tls_cert_file", "tls_key_file",
        "sentinels", "tls_server_name",     "sentinel_name", "sentinel_user", "sentinel_password_file"};
    const struct draft_entry *standalone = entry_of(draft, "standalone");
    bool on = false;
    if (!standalone->text || value_switch(standalone->text, &on) || !on)
        return true;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct draft_entry *entry = entry_of(draft, keys[i]);
        if (entry->text && *entry->text &&
            (standalone->origin != ORIGIN_FLAG || entry->origin == ORIGIN_FLAG))
            return check_setting(draft, keys[i],
                                 "cannot be used with standalone, which starts its own Redis");
        free(entry->text);
        *entry = (struct draft_entry){0};
    }
    return true;
}

static char *default_state_dir(void) {
    const char *systemd = getenv("STATE_DIRECTORY");
    const char *xdg = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (systemd && *systemd == '/')
        return must(strndup(systemd, strcspn(systemd, ":")));
    if (geteuid() != 0 && xdg && *xdg == '/')
        return memory_format("%s/lockd", xdg);
    if (geteuid() != 0 && home && *home == '/')
        return memory_format("%s/.local/state/lockd", home);
    return must(strdup("/var/lib/lockd"));
}

bool draft_apply(struct draft *draft, struct conf *conf) {
    if (!apply_standalone(draft) || !parse_values(draft, conf) || !check_together(draft, conf) ||
        !read_credentials(draft, conf) || !read_tls_files(draft, conf) ||
        !check_setting(draft, "socket_group", find_group(conf, conf->socket_group, &conf->socket_gid)) ||
        !check_setting(draft, "admin_group", find_group(conf, conf->admin_group, &conf->admin_gid)))
        return false;
    if (!conf->state_dir)
        conf->state_dir = default_state_dir();
    if (!conf->host_name) {
        conf->host_name = memory_new(HOST_NAME_MAX + 1);
        gethostname(conf->host_name, HOST_NAME_MAX + 1);
    }
    return true;
}
