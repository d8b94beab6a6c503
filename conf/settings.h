/* The table of settings, from which come the file's keys, the flags, --help and the checks of the manual. */
#ifndef LOCKD_CONF_SETTINGS_H
#define LOCKD_CONF_SETTINGS_H

#include "conf/values.h"

#include <stddef.h>

enum { SETTINGS = 25 };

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

enum { SETTING_FLAG_SIZE = 32 };
/* The flag's name without its dashes. Returns `flag`. */
char *setting_flag(const struct setting *setting, char flag[SETTING_FLAG_SIZE]);

#endif
