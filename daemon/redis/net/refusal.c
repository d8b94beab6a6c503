/* Reads Redis's error replies, which each version words and wraps in its own way. */
#include "daemon/redis/net/refusal.h"

#include "daemon/base/memory.h"

#include <stdbool.h>
#include <stdio.h>
#include <strings.h>

#define MIGRATING "the lock's slot is moving to another node"
#define LACKS_COMMAND "the ACL lacks the command"
#define NAMELESS_COMMAND "can't run this command"
#define NOT_IN_SCRIPTS "not allowed from script"
#define UNKNOWN_IN_SCRIPTS "command called from"
#define WHY_INFO "lockd needs INFO to notice a restart or failover that loses locks"
#define REPLICA "it has become a replica"

/* The first match wins. A sign that starts with ^ must start the error, which it doesn't once a script has
 * wrapped it; so the script's earlier writes are never repeated. */
static const struct {
    const char *sign;
    enum refusal_kind refusal;
    const char *why;
} known[] = {
    {"^NOSCRIPT ", REFUSAL_NO_SCRIPT, "it keeps forgetting lockd's scripts"},
    {"^MOVED ", REFUSAL_MOVED, "the lock's slot has gone to another node"},
    {"^ASK ", REFUSAL_ASK, MIGRATING},
    {"^TRYAGAIN ", REFUSAL_MIGRATING, MIGRATING},
    {"non local key", REFUSAL_OTHER, MIGRATING},
    {"TRYAGAIN ", REFUSAL_OTHER, MIGRATING},
    {"CLUSTERDOWN ", REFUSAL_OTHER, "the Cluster is down"},
    {"cluster is down", REFUSAL_OTHER, "the Cluster is down"},
    {"READONLY ", REFUSAL_REPLICA, REPLICA},
    {"MASTERDOWN ", REFUSAL_REPLICA, REPLICA},
    {"^LOADING ", REFUSAL_UNUSABLE, "it is loading its data"},
    {"^NOAUTH ", REFUSAL_UNUSABLE, "it requires a password, and none is set"},
    {"^DENIED ", REFUSAL_UNUSABLE, "it is in protected mode, and takes no connections from other hosts"},
    {"max number of clients", REFUSAL_UNUSABLE, "it has reached maxclients"},
    {"^BUSY ", REFUSAL_OTHER, "it is stuck in a long script"},
    {"OOM command", REFUSAL_OTHER, "it is out of memory (OOM): maxmemory is reached"},
    {"MISCONF ", REFUSAL_OTHER, "it cannot save to disk, and so refuses writes (MISCONF)"},
    {"NOREPLICAS ", REFUSAL_OTHER, "it has fewer replicas than min-replicas-to-write"},
    {NOT_IN_SCRIPTS, REFUSAL_OTHER, "it forbids a command in scripts, probably INFO; " WHY_INFO},
    {UNKNOWN_IN_SCRIPTS, REFUSAL_OTHER, "it lacks a command that lockd's scripts call"},
    {"unknown command 'INFO'", REFUSAL_OTHER, "it has no INFO command; " WHY_INFO},
    {"unknown command `INFO`", REFUSAL_OTHER, "it has no INFO command; " WHY_INFO},
    {"SELECT is not allowed", REFUSAL_UNUSABLE, "a Cluster has only database 0"},
    {"DB index is out of range", REFUSAL_UNUSABLE, "it has no database of that number"},
};

static bool error_shows(const char *error, const char *sign) {
    return *sign == '^' ? strstr(error, sign + 1) == error : strstr(error, sign) != NULL;
}

/* `command` ends at a quote. */
static void command_explain(const char *complaint, const char *command, char *why, size_t size) {
    bool info = strncasecmp(command, "info'", strlen("info'")) == 0;
    snprintf(why, size, "%s %.*s%s", complaint, (int)strcspn(command, "'"), command,
             info ? "; " WHY_INFO : "");
}

static bool acl_explain(const char *error, char *why, size_t size) {
    if (!strstr(error, "NOPERM") && !strstr(error, "no permissions") && !strstr(error, "ACL failure") &&
        !strstr(error, "The user executing the script can't"))
        return false;
    static const char naming[] = "to run the '";
    const char *command = strstr(error, naming);
    if (command) {
        command_explain(LACKS_COMMAND, command + strlen(naming), why, size);
    } else if (strstr(error, NAMELESS_COMMAND)) {
        snprintf(why, size, "the ACL lacks a command that lockd's scripts call (ACL LOG names it)");
    } else if (strstr(error, "channel")) {
        snprintf(why, size, "the ACL lacks a channel pattern (&) for lockd's channels");
    } else if (strstr(error, "key")) {
        snprintf(why, size, "the ACL lacks a key pattern (~) for lockd's keys");
    } else {
        return false;
    }
    return true;
}

enum refusal_kind refusal_explain(const char *error, char *why, size_t size) {
    if (acl_explain(error, why, size))
        return REFUSAL_OTHER;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (error_shows(error, known[i].sign)) {
            snprintf(why, size, "%s", known[i].why);
            return known[i].refusal;
        }
    }
    snprintf(why, size, "it answered: %.200s", error);
    for (char *at = why; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    return REFUSAL_OTHER;
}

void refusal_name_command(const char *error, const char *script, char *why, size_t size) {
    static const char place[] = "@user_script:";
    static const char call[] = "call('";
    const char *number = strstr(error, place);
    const char *complaint = NULL;
    if (strstr(error, NAMELESS_COMMAND))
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
        command_explain(complaint, command + strlen(call), why, size);
}

const char *refusal_explain_login(const char *error) {
    if (error_shows(error, "^WRONGPASS ") || error_shows(error, "invalid password"))
        return "it refuses the login: wrong password, or an unknown or disabled user";
    if (error_shows(error, "without any password configured"))
        return "it was given a password, but has none configured; is the user name missing?";
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].refusal == REFUSAL_UNUSABLE && error_shows(error, known[i].sign))
            return known[i].why;
    return "it refuses the AUTH command that carries the password";
}
