/* What the kernel says about the other end of a socket. */
#include "daemon/server/peer.h"

#include "daemon/base/memory.h"
#include "proto/duration.h"
#include "proto/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { USUAL_OVERFLOW_ID = 65534 };

static bool credentials_read(int fd, struct ucred *credentials) {
    socklen_t size = sizeof *credentials;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, credentials, &size) == 0;
}

bool peer_identify(struct peer *peer, int fd) {
    struct ucred credentials;
    if (!credentials_read(fd, &credentials))
        return false;
    *peer = (struct peer){.pid = credentials.pid, .uid = credentials.uid};
    return true;
}

void peer_describe(struct peer *peer, const char *user_name) {
    snprintf(peer->user, sizeof peer->user, "%s", user_name);
    /* Not cmdline: arguments hold secrets, and reading them waits on the process's memory. */
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/comm", peer->pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t length = read(fd, peer->command, sizeof peer->command);
    peer->command[length > 0 ? length - 1 : 0] = '\0';
    close(fd);
}

static bool peer_has_group(int fd, gid_t gid) {
    socklen_t size = 0;
    getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size); /* fails, and tells the size */
    if (!size)
        return false;
    gid_t *groups = memory_new(size);
    bool found = false;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0)
        for (size_t i = 0; i < size / sizeof *groups && !found; i++)
            found = groups[i] == gid;
    free(groups);
    return found;
}

/* Reads the first numbers of a file in /proc. False if there are not that many. */
static bool numbers_read(const char *path, uint64_t *numbers, size_t count) {
    char text[128] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *rest = fgets(text, sizeof text, file);
    fclose(file);
    text[strcspn(text, "\n")] = '\0';
    for (size_t i = 0; i < count; i++) {
        const char *word = rest ? text_next_word(&rest) : NULL;
        if (!word || !number_parse(word, UINT32_MAX, &numbers[i]))
            return false;
    }
    return true;
}

/* In a user namespace the kernel gives one overflow id for all who have no id there, so it proves nothing. */
static bool id_is_certain(uint32_t id, const char *overflow_path, const char *map_path) {
    uint64_t overflow = USUAL_OVERFLOW_ID, range[3];
    numbers_read(overflow_path, &overflow, 1);
    return id != overflow || (numbers_read(map_path, range, COUNT_OF(range)) && range[2] == UINT32_MAX);
}

bool peer_is_admin(int fd, gid_t admin_gid) {
    struct ucred credentials;
    if (!credentials_read(fd, &credentials))
        return false;
    if ((credentials.uid == 0 || credentials.uid == geteuid()) &&
        id_is_certain(credentials.uid, "/proc/sys/kernel/overflowuid", "/proc/self/uid_map"))
        return true;
    return admin_gid != (gid_t)-1 && (credentials.gid == admin_gid || peer_has_group(fd, admin_gid)) &&
           id_is_certain(admin_gid, "/proc/sys/kernel/overflowgid", "/proc/self/gid_map");
}
