/* A private network in which the test decides what names resolve to. */
#include "tests/support/resolver.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/dns.h>
#include <event2/dns_struct.h>
#include <event2/event.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DNS_PORT = 53, ANSWERS_MAX = 8 };
#define LIVE_SERVER "nameserver 127.0.0.1\noptions timeout:1 attempts:1\n"

static const char *zone_path, *queries_path;

/* In place, since a mount follows the file and not its name. */
static bool file_overwrite(const char *path, const char *content) {
    int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool written = write(fd, content, strlen(content)) >= 0;
    close(fd);
    return written;
}

static bool namespaces_enter(void) {
    const char *user = text("0 %u 1", geteuid());
    const char *group = text("0 %u 1", getegid());
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET) != 0 ||
        !file_overwrite("/proc/self/setgroups", "deny") || !file_overwrite("/proc/self/uid_map", user) ||
        !file_overwrite("/proc/self/gid_map", group) || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL))
        return false;
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool up = ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0;
    close(fd);
    return up;
}

bool resolver_is_possible(void) {
    pid_t pid = fork();
    if (pid == 0)
        _exit(!namespaces_enter());
    int status = 1;
    waitpid(pid, &status, 0);
    return status == 0;
}

static void etc_replace(const char *name, const char *content) {
    const char *path = scratch_path(name);
    const char *original = text("/etc/%s", name);
    file_write(path, content);
    if (mount(path, original, NULL, MS_BIND, NULL) != 0)
        rig_fail("cannot mount over %s: %s", original, strerror(errno));
}

static int server_bind(const char *ip) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(DNS_PORT)};
    inet_pton(AF_INET, ip, &address.sin_addr);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) != 0)
        rig_fail("cannot start a name server: %s", strerror(errno));
    return fd;
}

static void on_query(struct evdns_server_request *request, void *context) {
    (void)context;
    static int queries;
    file_write(queries_path, text("%d", ++queries));
    struct in_addr addresses[ANSWERS_MAX];
    int count = 0;
    char *rest = file_read(zone_path);
    while (rest && count < ANSWERS_MAX && inet_pton(AF_INET, strsep(&rest, " "), &addresses[count]) == 1)
        count++;
    if (count == 0) {
        evdns_server_request_drop(request);
        return;
    }
    if (request->questions[0]->type == EVDNS_TYPE_A)
        for (int i = 0; i < count; i++)
            evdns_server_request_add_a_reply(request, request->questions[0]->name, 1, &addresses[i], 3600);
    evdns_server_request_respond(request, 0);
}

void resolver_start(void) {
    if (!namespaces_enter())
        rig_fail("cannot enter new namespaces: %s", strerror(errno));
    etc_replace("resolv.conf", LIVE_SERVER);
    etc_replace("hosts", "");
    if (file_exists("/etc/nsswitch.conf"))
        etc_replace("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n");
    zone_path = scratch_path("zone");
    queries_path = scratch_path("queries");
    resolver_answer("127.0.0.1");
    int fd = server_bind("127.0.0.1");
    if (child_fork()) {
        close(fd);
        return;
    }
    struct event_base *base = event_base_new();
    evdns_add_server_port_with_base(base, fd, 0, on_query, NULL);
    event_base_dispatch(base);
    _exit(0);
}

void resolver_answer(const char *addresses) {
    file_write(zone_path, addresses);
}

int resolver_queries(void) {
    return (int)strtol(file_read(queries_path), NULL, 10);
}

void resolver_add_dead_server(void) {
    server_bind("127.0.0.9");
    file_overwrite(scratch_path("resolv.conf"), "nameserver 127.0.0.9\n" LIVE_SERVER);
}

void resolver_set_hosts(const char *content) {
    file_overwrite(scratch_path("hosts"), content);
}

struct redis *redis_start_twin(const struct redis *redis) {
    return redis_start("--bind", "127.0.0.2", "--port", text("%d", redis->port));
}
