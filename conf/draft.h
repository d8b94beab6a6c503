/* Settings as they were written, and where, before their values are parsed. */
#ifndef LOCKD_CONF_DRAFT_H
#define LOCKD_CONF_DRAFT_H

#include "conf/conf.h"
#include "conf/settings.h"

enum { DRAFT_FILE_SIZE_MAX = 256 * 1024 };

/* A later one wins. */
enum origin { ORIGIN_DEFAULT, ORIGIN_FILE, ORIGIN_VARIABLE, ORIGIN_FLAG };

struct draft_entry {
    char *text; /* NULL if the setting was not given */
    enum origin origin;
    int line; /* in the file */
};

struct draft {
    const char *file;
    struct draft_entry entries[SETTINGS];
    char *error; /* CONF_ERROR_SIZE bytes */
};

/* Sets `file` too, if -c is given. */
enum conf_action draft_read_flags(struct draft *draft, int argc, char *const argv[]);
/* `text` is followed by a NUL. */
bool draft_read_file(struct draft *draft, const char *text, size_t size);
/* After the file. */
void draft_read_environment(struct draft *draft);
/* Takes the entry's text over, and keeps it unless the setting has an origin that wins. */
void draft_set(struct draft *draft, int index, struct draft_entry entry);
/* Parses and checks every value, into a `conf` that has no setting yet. */
bool draft_apply(struct draft *draft, struct conf *conf);
void draft_free(struct draft *draft);

/* Both are for free(). Where a setting was given: "FILE:LINE", a variable, a flag, or "default". */
char *draft_place(const struct draft *draft, int index);
char *draft_report(const struct draft *draft, const struct conf *conf);

/* Writes the error, made safe for a terminal, and returns false. */
bool draft_fail(struct draft *draft, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
