/* The files in `state_dir`: their names, and replacing one whole. */
#ifndef LOCKD_REDIS_STATE_DIR_H
#define LOCKD_REDIS_STATE_DIR_H

#include <stdbool.h>
#include <stdio.h>

struct conf;

/* There is one of each kind for each Redis, namespace and socket; so no two running daemons share one. Free
 * it. */
char *state_dir_path(const struct conf *conf, const char *kind, const char *extension);
/* The file of `state_dir` format 1, which daemons of one fleet shared. */
char *state_dir_format1_path(const struct conf *conf);

/* `write` returns false if it has failed. So does this, with errno set, and then the old file is as it was.
 */
bool state_dir_replace(const char *path, bool (*write)(FILE *out, void *context), void *context);

#endif
