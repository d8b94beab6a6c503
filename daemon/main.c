/* lockd's entry point: reads the settings, and runs the daemon. */
#include "daemon/base/log.h"
#include "daemon/loop.h"
#include "daemon/service.h"
#include "daemon/standalone.h"
#include "daemon/startup.h"
#include "daemon/upgrade/memfile.h"
#include "daemon/upgrade/preflight_child.h"
#include "daemon/upgrade/upgrade.h"

#include <signal.h>
#include <stdlib.h>
#include <sysexits.h>

static int serve(struct conf *conf, char **argv) {
    char error[CONF_ERROR_SIZE];
    struct daemon daemon;
    int status = EXIT_FAILURE;
    log_set_level(conf->log_level);
    signal(SIGPIPE, SIG_IGN);
    service_raise_descriptor_limit();
    struct upgrade *upgrade = upgrade_new(argv, error);
    if (!upgrade) {
        log_line(LOG_ERR, "%s", error);
        return status;
    }
    if (daemon_open(&daemon, conf, upgrade, error))
        status = daemon_run(&daemon);
    else
        log_line(LOG_ERR, "%s", error);
    upgrade_free(upgrade);
    daemon_close(&daemon);
    return status;
}

static enum conf_action settings_load(struct conf *conf, int argc, char **argv, char *error) {
    bool is_preflight = getenv(PREFLIGHT_VARIABLE), is_upgrade = getenv(UPGRADE_VARIABLE);
    /* Started by lockd 1.0, which took no settings from the environment: ignore those that it has there. */
    if ((is_preflight || is_upgrade) && !getenv(SETTINGS_VARIABLE)) {
        standalone_inherit_format_1();
        conf_unset_variables();
    }
    struct inputs inputs = {0};
    if (is_upgrade) {
        struct serializer saved = memfile_map(SETTINGS_VARIABLE);
        inputs_load(&inputs, &saved);
        memfile_unmap(&saved);
    }
    return conf_load_from(conf, inputs, argc, argv, error);
}

int main(int argc, char **argv) {
    char error[CONF_ERROR_SIZE] = "";
    struct conf conf;
    int status = EXIT_SUCCESS;
    enum conf_action action = settings_load(&conf, argc, argv, error);
    if (getenv(PREFLIGHT_VARIABLE)) {
        status = preflight_child_main(action == CONF_RUN ? &conf : NULL, error);
        conf_free(&conf);
        return status;
    }
    switch (action) {
    case CONF_RUN:
        status = serve(&conf, argv);
        break;
    case CONF_CHECK:
        printf("%s%s: the settings are valid\n", conf.report, conf.file ? conf.file : "lockd");
        break;
    case CONF_HELP:
        conf_print_help(stdout);
        break;
    case CONF_VERSION:
        printf("lockd %s\n", LOCKD_VERSION);
        break;
    case CONF_ERROR:
        log_line(LOG_ERR, "%s", error);
        status = EX_CONFIG;
        break;
    }
    conf_free(&conf);
    return status;
}
