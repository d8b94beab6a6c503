/* Where a server listens. */
#include "daemon/redis/net/target.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

void target_set(struct target *target, const char *host, unsigned port) {
    *target = (struct target){.port = port};
    snprintf(target->host, sizeof target->host, "%s", host);
    if (port == 0)
        snprintf(target->text, sizeof target->text, "%s", target->host);
    else if (strchr(host, ':'))
        snprintf(target->text, sizeof target->text, "[%s]:%u", target->host, port);
    else
        snprintf(target->text, sizeof target->text, "%s:%u", target->host, port);
}

bool target_parse(struct target *target, const char *host, long long port) {
    size_t size = strspn(host, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%");
    if (size == 0 || size >= HOST_SIZE || host[size] || port < 1 || port > UINT16_MAX)
        return false;
    target_set(target, host, (unsigned)port);
    return true;
}

bool target_equal(const struct target *a, const struct target *b) {
    return strcmp(a->text, b->text) == 0;
}
