/* Reads Redis's error replies, which each version words and wraps in its own way. */
#ifndef LOCKD_REDIS_NET_REFUSAL_H
#define LOCKD_REDIS_NET_REFUSAL_H

#include "daemon/redis/net/failure.h"

#include <stddef.h>

/* What an error reply means for the command and its connection. */
enum refusal_kind {
    REFUSAL_OTHER, /* the command failed, perhaps halfway */
    /* After these, Redis has run nothing, so the command may be sent again. */
    REFUSAL_NO_SCRIPT,
    REFUSAL_MOVED,
    REFUSAL_ASK,
    REFUSAL_MIGRATING,
    /* After these, the connection is of no use. */
    REFUSAL_REPLICA,
    REFUSAL_UNUSABLE,
};

/* Classifies an error, and puts it in words that can follow "Redis at ADDRESS: ". */
enum refusal_kind refusal_explain(const char *error, struct failure *why);
/* Often Redis gives only the line at which it stopped a script. This looks the command up there,
 * and improves `why` if it finds one. */
void refusal_name_command(const char *error, const char *script, struct failure *why);
/* For an error of kind FAILURE_SCRIPT: the script's own words. */
void refusal_script_message(const char *error, char *message, size_t size);
/* As refusal_explain(), for an answer to AUTH. It never quotes the error, which may quote the password. */
void refusal_explain_login(const char *error, struct failure *why);

#endif
