/* The table of settings, from which come the file's keys, flags, variables, --help and the manual's checks.
 */
#ifndef LOCKD_CONF_SETTINGS_H
#define LOCKD_CONF_SETTINGS_H

#include "conf/values.h"

#include <stddef.h>

enum { SETTINGS = 31 };

struct setting {
    const char *key;
    size_t offset; /* of its field in struct conf */
    value_parser *parse;
    const char *placeholder; /* what --help calls the value; NULL for a switch */
    const char *preset;      /* the default, as a user would write it; NULL if none is fixed */
    const char *help;
};

extern const struct setting settings[];

/* The setting's place in the table, or -1. Takes any letter case, and - for _. */
int setting_find(const char *key);

enum { SETTING_FLAG_SIZE = 32, SETTING_VARIABLE_SIZE = 40 };
/* The flag's name without its dashes. Returns `flag`. */
char *setting_flag(const struct setting *setting, char flag[SETTING_FLAG_SIZE]);
/* The environment variable's name. Returns `variable`. */
char *setting_variable(const struct setting *setting, char variable[SETTING_VARIABLE_SIZE]);

#endif
