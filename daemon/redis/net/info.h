/* Reads a server's reply to INFO. */
#ifndef LOCKD_REDIS_NET_INFO_H
#define LOCKD_REDIS_NET_INFO_H

#include "daemon/redis/net/failure.h"
#include "daemon/redis/net/target.h"

#include <stdint.h>

enum { SERVER_ID_SIZE = 41 };

/* Who a server says that it is. */
struct identity {
    char id[SERVER_ID_SIZE]; /* "" if unknown */
    bool replica;
};

/* Writes "" if the field is missing. */
void info_text(const char *info, const char *field, char *text, size_t size);
/* -1 if the field is missing, or no number. */
int64_t info_number(const char *info, const char *field);

/* Its run_id, or failing that its master_replid. False, leaving `id` alone, if this text has neither. */
bool info_identify(const char *info, char id[SERVER_ID_SIZE]);
bool info_is_replica(const char *info);
bool info_is_cluster(const char *info);
bool info_is_loading(const char *info);
/* A replica's primary. The port is 0 if it names none. */
struct target info_primary(const char *info);
/* True, with `why` set, if locks cannot be safe on this server. Missing fields count only in a `whole`
 * reply, which is one to INFO with no section named. */
bool info_is_unusable(const char *info, bool whole, struct failure *why);

#endif
