/* Making the folders that a file needs. */
#ifndef LOCKD_BASE_FOLDER_H
#define LOCKD_BASE_FOLDER_H

#include <stdbool.h>
#include <sys/types.h>

/* Makes those above `path` that are missing, with `mode` whatever the umask. Sets errno if it fails. */
bool folder_make_parents(const char *path, mode_t mode);

#endif
