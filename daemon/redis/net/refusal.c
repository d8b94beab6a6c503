/* Reads Redis's error replies, which each version words and wraps in its own way. */
#include "daemon/redis/net/refusal.h"

#include "daemon/base/memory.h"

#include <assert.h>
#include <stdbool.h>
#include <stdio.h>
#include <strings.h>

#define SCRIPT_CODE "LOCKD " /* starts the errors that lockd's scripts raise themselves */
#define MIGRATING "the lock's slot is moving to another node"
#define LACKS_COMMAND "the ACL lacks the command"
#define NAMELESS_COMMAND "can't run this command"
#define NOT_IN_SCRIPTS "not allowed from script"
#define UNKNOWN_IN_SCRIPTS "command called from"
#define WHY_INFO "lockd needs INFO to notice a restart or failover that loses locks"
#define REPLICA "it has become a replica"

/* The first match wins. A leading ^ matches only at the start of the error. That leaves out an error from
 * inside a script, which may have written by then and so must not be sent again. */
static const struct {
    const char *pattern;
    enum refusal_kind refusal;
    enum failure_kind failure;
    const char *why;
} known[] = {
    {"^NOSCRIPT ", REFUSAL_NO_SCRIPT, FAILURE_OTHER, "it keeps forgetting lockd's scripts"},
    {"^MOVED ", REFUSAL_MOVED, FAILURE_OTHER, "the lock's slot has gone to another node"},
    {"^ASK ", REFUSAL_ASK, FAILURE_OTHER, MIGRATING},
    {"^TRYAGAIN ", REFUSAL_MIGRATING, FAILURE_OTHER, MIGRATING},
    {"non local key", REFUSAL_OTHER, FAILURE_OTHER, MIGRATING},
    {"TRYAGAIN ", REFUSAL_OTHER, FAILURE_OTHER, MIGRATING},
    {"CLUSTERDOWN ", REFUSAL_OTHER, FAILURE_OTHER, "the Cluster is down"},
    {"cluster is down", REFUSAL_OTHER, FAILURE_OTHER, "the Cluster is down"},
    {"READONLY ", REFUSAL_REPLICA, FAILURE_REPLICATION, REPLICA},
    {"MASTERDOWN ", REFUSAL_REPLICA, FAILURE_REPLICATION, REPLICA},
    {"^LOADING ", REFUSAL_UNUSABLE, FAILURE_OTHER, "it is loading its data"},
    {"^NOAUTH ", REFUSAL_UNUSABLE, FAILURE_LOGIN, "it requires a password, and none is set"},
    {"^DENIED ", REFUSAL_UNUSABLE, FAILURE_OTHER,
     "it is in protected mode, and takes no connections from other hosts"},
    {"max number of clients", REFUSAL_UNUSABLE, FAILURE_OTHER, "it has reached maxclients"},
    {"^BUSY ", REFUSAL_OTHER, FAILURE_OTHER, "it is stuck in a long script"},
    {"OOM command", REFUSAL_OTHER, FAILURE_FULL, "it is out of memory (OOM): maxmemory is reached"},
    {"MISCONF ", REFUSAL_OTHER, FAILURE_OTHER, "it cannot save to disk, and so refuses writes (MISCONF)"},
    {"NOREPLICAS ", REFUSAL_OTHER, FAILURE_REPLICATION, "it has fewer replicas than min-replicas-to-write"},
    {NOT_IN_SCRIPTS, REFUSAL_OTHER, FAILURE_NO_INFO,
     "it forbids a command in scripts, probably INFO; " WHY_INFO},
    {UNKNOWN_IN_SCRIPTS, REFUSAL_OTHER, FAILURE_OTHER, "it lacks a command that lockd's scripts call"},
    {"unknown command 'INFO'", REFUSAL_OTHER, FAILURE_NO_INFO, "it has no INFO command; " WHY_INFO},
    {"unknown command `INFO`", REFUSAL_OTHER, FAILURE_NO_INFO, "it has no INFO command; " WHY_INFO},
    {"SELECT is not allowed", REFUSAL_UNUSABLE, FAILURE_OTHER, "a Cluster has only database 0"},
    {"DB index is out of range", REFUSAL_UNUSABLE, FAILURE_OTHER, "it has no database of that number"},
};

enum { QUOTE_MAX = 200 };

/* What an error that is not in that table seems to be about. The first match wins. */
static const struct {
    const char *pattern;
    enum failure_kind failure;
} topics[] = {
    {SCRIPT_CODE, FAILURE_SCRIPT}, {"password", FAILURE_LOGIN},          {"ACL", FAILURE_ACL},
    {"INFO", FAILURE_NO_INFO},     {"certificate", FAILURE_CERTIFICATE}, {"TLS", FAILURE_TLS},
    {"maxmemory", FAILURE_FULL},   {"replica", FAILURE_REPLICATION},     {"sentinel", FAILURE_SENTINEL},
};

static bool error_matches(const char *error, const char *pattern) {
    return *pattern == '^' ? strstr(error, pattern + 1) == error : strstr(error, pattern) != NULL;
}

/* `command` ends at a quote. */
static void command_explain(enum failure_kind kind, const char *complaint, const char *command,
                            struct failure *why) {
    bool info = strncasecmp(command, "info'", strlen("info'")) == 0;
    failure_set(why, info && kind != FAILURE_ACL ? FAILURE_NO_INFO : kind, "%s %.*s%s", complaint,
                (int)strcspn(command, "'"), command, info ? "; " WHY_INFO : "");
}

static bool acl_explain(const char *error, struct failure *why) {
    if (!strstr(error, "NOPERM") && !strstr(error, "no permissions") && !strstr(error, "ACL failure") &&
        !strstr(error, "The user executing the script can't"))
        return false;
    static const char naming[] = "to run the '";
    const char *command = strstr(error, naming);
    if (command) {
        command_explain(FAILURE_ACL, LACKS_COMMAND, command + strlen(naming), why);
    } else if (strstr(error, NAMELESS_COMMAND)) {
        failure_set(why, FAILURE_ACL, "the ACL lacks a command that lockd's scripts call (ACL LOG names it)");
    } else if (strstr(error, "channel")) {
        failure_set(why, FAILURE_ACL, "the ACL lacks a channel pattern (&) for lockd's channels");
    } else if (strstr(error, "key")) {
        failure_set(why, FAILURE_ACL, "the ACL lacks a key pattern (~) for lockd's keys");
    } else {
        return false;
    }
    return true;
}

/* The start of an error, fit for a log. */
static void error_quote(const char *error, char quote[QUOTE_MAX + 1]) {
    snprintf(quote, QUOTE_MAX + 1, "%s", error);
    for (char *at = quote; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
}

static enum failure_kind error_topic(const char *error) {
    for (size_t i = 0; i < COUNT_OF(topics); i++)
        if (error_matches(error, topics[i].pattern))
            return topics[i].failure;
    return FAILURE_OTHER;
}

enum refusal_kind refusal_explain(const char *error, struct failure *why) {
    if (acl_explain(error, why))
        return REFUSAL_OTHER;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (error_matches(error, known[i].pattern)) {
            failure_set(why, known[i].failure, "%s", known[i].why);
            return known[i].refusal;
        }
    }
    char quote[QUOTE_MAX + 1];
    error_quote(error, quote);
    failure_set(why, error_topic(quote), "it answered: %s", quote);
    return REFUSAL_OTHER;
}

void refusal_script_message(const char *error, char *message, size_t size) {
    char quote[QUOTE_MAX + 1];
    error_quote(error, quote);
    const char *code = strstr(quote, SCRIPT_CODE);
    assert(code);
    snprintf(message, size, "%s", code + strlen(SCRIPT_CODE));
}

void refusal_name_command(const char *error, const char *script, struct failure *why) {
    static const char place[] = "@user_script:";
    static const char call[] = "call('";
    const char *number = strstr(error, place);
    const char *complaint = NULL;
    bool acl = strstr(error, NAMELESS_COMMAND) != NULL;
    if (acl)
        complaint = LACKS_COMMAND;
    else if (strstr(error, NOT_IN_SCRIPTS))
        complaint = "it does not let scripts call";
    else if (strstr(error, UNKNOWN_IN_SCRIPTS))
        complaint = "it gives scripts no command";
    if (!number || !complaint)
        return;
    for (long line = strtol(number + strlen(place), NULL, 10); line > 1 && *script; script++)
        line -= *script == '\n';
    const char *command = memmem(script, strcspn(script, "\n"), call, strlen(call));
    if (command)
        command_explain(acl ? FAILURE_ACL : FAILURE_OTHER, complaint, command + strlen(call), why);
}

void refusal_explain_login(const char *error, struct failure *why) {
    if (error_matches(error, "^WRONGPASS ") || error_matches(error, "invalid password")) {
        failure_set(why, FAILURE_LOGIN,
                    "it refuses the login: wrong password, or an unknown or disabled user");
        return;
    }
    if (error_matches(error, "without any password configured")) {
        failure_set(why, FAILURE_LOGIN,
                    "it was given a password, but has none configured; is the user name missing?");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (known[i].refusal == REFUSAL_UNUSABLE && error_matches(error, known[i].pattern)) {
            failure_set(why, known[i].failure, "%s", known[i].why);
            return;
        }
    }
    failure_set(why, FAILURE_LOGIN, "it refuses the AUTH command that carries the password");
}
