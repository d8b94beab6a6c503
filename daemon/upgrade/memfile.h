/* Passes bytes through an exec, in memory files whose descriptors are named in the environment. */
#ifndef LOCKD_UPGRADE_MEMFILE_H
#define LOCKD_UPGRADE_MEMFILE_H

#include "daemon/base/serializer.h"

/* Other versions of lockd use these names too, so they cannot change. */
#define UPGRADE_VARIABLE "LOCKD_UPGRADE" /* the state, for the new daemon */
#define PREFLIGHT_VARIABLE "LOCKD_TRIAL" /* the state, for a preflight */
/* The files of settings, which the preflight reads and saves here. The new daemon starts on this copy,
 * whatever has become of the files. lockd 1.0 does not pass it. */
#define SETTINGS_VARIABLE "LOCKD_TRIED"

/* The descriptor that the variable names, or -1. */
int memfile_find(const char *variable);
/* Writes what the serializer has gathered, and frees that. False, with errno, if either has failed. */
bool memfile_write(int fd, struct serializer *writer);
/* Runs the program with `state_fd` in `variable`. Returns only if that fails, with errno. */
void memfile_exec(const char *path, char *const argv[], const char *variable, int state_fd, int settings_fd);
/* Maps the file, closes it and unsets the variable. If there is none, the reader is empty. */
struct serializer memfile_map(const char *variable);
void memfile_unmap(struct serializer *reader);

#endif
