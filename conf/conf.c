/* Loads the settings, and frees them. */
#include "conf/conf.h"

#include "conf/draft.h"
#include "daemon/base/memory.h"

#include <errno.h>

static bool read_file(struct draft *draft, struct conf *conf) {
    bool optional = !draft->file;
    if (optional)
        draft->file = CONF_FILE;
    const struct input *file = inputs_get(&conf->inputs, INPUT_FILE, draft->file);
    /* A file that is too large is refused below, with the limit. */
    if (file->failure && file->failure != EFBIG)
        return (optional && file->failure == ENOENT) ||
               draft_fail(draft, "cannot read %s: %s", draft->file, strerror(file->failure));
    conf->file = must(strdup(draft->file));
    return draft_read_file(draft, file->bytes, file->size);
}

static bool read_the_rest(struct draft *draft, struct conf *conf) {
    if (!read_file(draft, conf))
        return false;
    draft_read_environment(draft);
    return draft_apply(draft, conf);
}

enum conf_action conf_load(struct conf *conf, int argc, char *const argv[], char error[CONF_ERROR_SIZE]) {
    return conf_load_from(conf, (struct inputs){0}, argc, argv, error);
}

enum conf_action conf_load_from(struct conf *conf, struct inputs inputs, int argc, char *const argv[],
                                char error[CONF_ERROR_SIZE]) {
    *conf = (struct conf){.inputs = inputs};
    *error = '\0';
    struct draft draft = {.error = error};
    enum conf_action action = draft_read_flags(&draft, argc, argv);
    if ((action == CONF_RUN || action == CONF_CHECK) && !read_the_rest(&draft, conf))
        action = CONF_ERROR;
    if (action == CONF_CHECK)
        conf->report = draft_report(&draft, conf);
    draft_free(&draft);
    return action;
}

static void free_address(struct redis_address *address) {
    free(address->host);
    free(address->path);
    free(address->user);
    free(address->password);
    free(address->display);
}

void conf_use_redis_socket(struct conf *conf, const char *path) {
    free_address(&conf->redis);
    conf->redis = (struct redis_address){.path = must(strdup(path)),
                                         .display = memory_format("standalone:%s", conf->socket)};
}

void conf_free(struct conf *conf) {
    char *const strings[] = {conf->file,
                             conf->report,
                             conf->socket,
                             conf->socket_group,
                             conf->admin_group,
                             conf->namespace,
                             conf->redis_password_file,
                             conf->tls_ca_file,
                             conf->tls_cert_file,
                             conf->tls_key_file,
                             conf->tls_server_name,
                             conf->sentinel_user,
                             conf->sentinel_password_file,
                             conf->sentinel_name,
                             conf->sentinel_password,
                             conf->state_dir,
                             conf->host_name,
                             conf->metrics_listen.host};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        free(strings[i]);
    free_address(&conf->redis);
    for (size_t i = 0; i < conf->sentinels.count; i++)
        free(conf->sentinels.items[i].host);
    free(conf->sentinels.items);
    value_free_list(&conf->redisson_names);
    inputs_free(&conf->inputs);
    *conf = (struct conf){0};
}
