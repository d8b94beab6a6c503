/* Reads Redis's error replies, which each version words and wraps in its own way. */
#ifndef LOCKD_REDIS_NET_REFUSAL_H
#define LOCKD_REDIS_NET_REFUSAL_H

#include <stddef.h>

enum refusal_kind {
    REFUSAL_OTHER,
    /* After these, Redis has run nothing. */
    REFUSAL_NO_SCRIPT,
    REFUSAL_MOVED,
    REFUSAL_ASK,
    REFUSAL_MIGRATING,
    /* These concern the server or the connection, not the command. */
    REFUSAL_REPLICA,
    REFUSAL_UNUSABLE,
};

/* Sorts an error, and puts it in words that can follow "Redis at ADDRESS: ". */
enum refusal_kind refusal_explain(const char *error, char *why, size_t size);
/* Often Redis gives only the line at which it stopped a script. This looks the command up there,
 * and improves `why` if it finds one. */
void refusal_name_command(const char *error, const char *script, char *why, size_t size);
/* The same words for an answer to AUTH. They never quote it, since it may quote the password. */
const char *refusal_explain_login(const char *error);

#endif
