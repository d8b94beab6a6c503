/* The daemon's settings, as read from the config file, the environment and the command line. */
#ifndef LOCKD_CONF_CONF_H
#define LOCKD_CONF_CONF_H

#include "conf/inputs.h"
#include "proto/terms.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#define CONF_FILE "/etc/lockd.conf"

enum { CONF_ERROR_SIZE = 1024 };

/* The `redis` setting taken apart, with %XX decoded. */
struct redis_address {
    bool tls;
    char *host; /* an IPv6 address has no brackets; NULL for a Unix socket */
    uint16_t port;
    char *path; /* the Unix socket, else NULL */
    char *user;
    char *password; /* from the URL or from redis_password_file */
    uint32_t db;
    char *display; /* the URL without its password */
};

struct endpoint {
    char *host; /* an IPv6 address has no brackets */
    uint16_t port;
};

struct endpoints {
    struct endpoint *items;
    size_t count;
};

struct string_list {
    char **items; /* ends in NULL, or is NULL when there are none */
    size_t count;
};

/* A string is NULL when its setting is unset and has no default. All are owned by the struct. */
struct conf {
    char *file; /* the config file that was read */
    struct inputs inputs;
    char *report; /* for CONF_CHECK: a line for each setting, with no password */

    char *socket;
    char *socket_group, *admin_group; /* names or numbers, as written */
    gid_t socket_gid, admin_gid;      /* (gid_t)-1 when unset */
    mode_t socket_mode;

    struct redis_address redis;
    char *redis_password_file;
    char *namespace;
    char *tls_ca_file, *tls_cert_file, *tls_key_file;
    const struct input *tls_ca, *tls_cert, *tls_key; /* those files, among `inputs` */
    char *tls_server_name;
    struct endpoints sentinels;
    char *sentinel_name;
    char *sentinel_user;
    char *sentinel_password_file;
    char *sentinel_password; /* that file's content */
    bool standalone;

    usec lease;
    char *state_dir; /* never NULL, but the folder may not exist yet */
    char *host_name; /* never NULL */
    struct string_list redisson_names;

    struct endpoint metrics_listen; /* host is NULL when off */
    int log_level;                  /* LOG_ERR to LOG_DEBUG */

    uint32_t history_size; /* 0 for none */
    usec history_age;
    bool history_log;

    uint32_t max_connections, max_user_connections;
    uint32_t max_locks, max_user_locks;
    uint32_t max_waiters, max_user_waiters;
};

enum conf_action { CONF_RUN, CONF_CHECK, CONF_HELP, CONF_VERSION, CONF_ERROR };

/* Reads the flags, the environment, the config file and the files that they name. It prints nothing, and
 * leaves `argv` as it is. `conf` is filled for CONF_RUN and CONF_CHECK, and safe to pass to conf_free()
 * always. For CONF_ERROR, `error` names the place and the cause, never a password. */
enum conf_action conf_load(struct conf *conf, int argc, char *const argv[], char error[CONF_ERROR_SIZE]);
/* The same, but what is among `inputs` is not read again. `conf` takes them over. */
enum conf_action conf_load_from(struct conf *conf, struct inputs inputs, int argc, char *const argv[],
                                char error[CONF_ERROR_SIZE]);
void conf_free(struct conf *conf);

/* Removes every setting's variable from the environment. */
void conf_unset_variables(void);

/* Points `redis` at a Unix socket: how the standalone server comes to be used. Its `display` names the
 * daemon's own socket instead, and so is the same after a restart. */
void conf_use_redis_socket(struct conf *conf, const char *path);

/* Sets `*password`, for free(), unless `path` is NULL. Returns NULL, or what is wrong with the file. */
const char *conf_read_password(const char *path, char **password);

/* The text for --help. */
void conf_print_help(FILE *out);

#endif
