/* A process between one client and its daemon. */
#include "tests/e2e/meddler.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void pass_reply(int client, const char *line, bool noisy) {
    if (!noisy) {
        dprintf(client, "%s\n", line);
        return;
    }
    dprintf(client,
            "* NEWS x token=1 valid_ms=0\n* LOSTISH x\n* LOST stranger token=1 reason=taken valid_ms=0\n"
            "@987654321 OK token=1 count=1 valid_ms=99999 waited_ms=0\n");
    int half = (int)strlen(line) / 2;
    dprintf(client, "%.*s", half, line);
    rig_sleep(MSEC);
    bool has_fields = strstr(line, " OK") || *line == '*';
    dprintf(client, "%s%s\n", line + half, has_fields ? " next_token=7 max_valid_ms=0 colour=%20" : "");
}

static void serve(const struct meddler *meddler, int client, struct talk *daemon, bool noisy) {
    for (;;) {
        struct pollfd ends[] = {{.fd = client, .events = POLLIN},
                                {.fd = daemon->fd, .events = *meddler->holding ? 0 : POLLIN}};
        poll(ends, 2, 5);
        if (ends[0].revents) {
            char bytes[4096];
            ssize_t size = read(client, bytes, sizeof bytes);
            if (size <= 0 || write(daemon->fd, bytes, (size_t)size) != size)
                return;
        }
        for (const char *line; !*meddler->holding && (line = talk_read(daemon, 0));)
            pass_reply(client, line, noisy);
        if (ends[1].revents & POLLHUP)
            return;
    }
}

struct meddler meddler_start(const struct host *host, bool noisy) {
    struct meddler meddler = {
        .socket = text("%s/sock", scratch_folder("meddler")),
        .holding = mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
    };
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", meddler.socket);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 8))
        rig_fail("cannot listen on %s", meddler.socket);
    if (child_fork()) {
        close(listener);
        return meddler;
    }
    dup2(listener, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    signal(SIGPIPE, SIG_IGN);
    for (int client; (client = accept(STDIN_FILENO, NULL, NULL)) >= 0; close(client)) {
        struct talk daemon = {.fd = unix_connect(host->socket)};
        if (daemon.fd >= 0)
            serve(&meddler, client, &daemon, noisy);
        talk_close(&daemon);
    }
    _exit(1);
}

void meddler_hold(const struct meddler *meddler, bool holding) {
    *meddler->holding = holding;
}
