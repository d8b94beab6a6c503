/* Making the folders that a file needs. */
#include "daemon/base/folder.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool folder_make_parents(const char *path, mode_t mode) {
    char folder[PATH_MAX];
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        if (access(folder, F_OK) == 0)
            continue;
        if (mkdir(folder, mode) == 0 ? chmod(folder, mode) != 0 : errno != EEXIST)
            return false;
    }
    return true;
}
