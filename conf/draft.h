/* Settings as they were written, and where, before their values are parsed. */
#ifndef LOCKD_CONF_DRAFT_H
#define LOCKD_CONF_DRAFT_H

#include "conf/conf.h"
#include "conf/settings.h"

enum { DRAFT_FILE_SIZE_MAX = 256 * 1024 };

struct draft_entry {
    char *text; /* NULL if the setting was not given */
    int line;   /* in the file, or 0 for a flag */
};

struct draft {
    const char *file;
    struct draft_entry entries[SETTINGS];
    char *error; /* CONF_ERROR_SIZE bytes */
};

/* Sets `file` too, if -c is given. */
enum conf_action draft_read_flags(struct draft *draft, int argc, char *const argv[]);
/* Adds the file's settings, but for those that flags have given. */
bool draft_read_file(struct draft *draft, FILE *file);
/* Parses and checks every value, into a zeroed `conf`. */
bool draft_apply(struct draft *draft, struct conf *conf);
void draft_free(struct draft *draft);

/* Writes the error, made safe for a terminal, and returns false. */
bool draft_fail(struct draft *draft, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
