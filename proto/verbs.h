/* The tables of verbs and options, from which come parsing, HELP and the check of the manual. */
#ifndef LOCKD_PROTO_VERBS_H
#define LOCKD_PROTO_VERBS_H

#include <stdbool.h>

enum verb {
    VERB_LOCK,
    VERB_UNLOCK,
    VERB_TRY,
    VERB_CHECK,
    VERB_EXTEND,
    VERB_DOWNGRADE,
    VERB_CANCEL,
    VERB_RENEW,
    VERB_SESSION,
    VERB_HOLD,
    VERB_RESUMED,
    VERB_PING,
    VERB_HELLO,
    VERB_JOB,
    VERB_HELP,
    VERB_LIST,
    VERB_SHOW,
    VERB_HISTORY,
    VERB_DEADLOCKS,
    VERB_STATUS,
    VERB_BREAK,
    VERB_WATCH,
    VERB_METRICS,
    VERB_DOCTOR,
    VERB_UPGRADE,
    VERB_INIT,
    VERBS
};

/* Not `enum option`: <getopt.h> has that tag. */
enum option_key {
    OPTION_WAIT,
    OPTION_LEASE,
    OPTION_KEEP,
    OPTION_MODE,
    OPTION_LIMIT,
    OPTION_AND,
    OPTION_OWNER,
    OPTION_NOTE,
    OPTION_TASK,
    OPTION_LOCAL,
    OPTION_NOW,
    OPTION_TOKEN,
    OPTION_COUNT,
    OPTION_SLOT,
    OPTION_CLIENT,
    OPTION_ID,
    OPTION_UNDER,
    OPTION_EXIT,
    OPTIONS
};

#define OPTION_BIT(option) (1U << (option))

/* What the word after the verb is. */
enum subject {
    SUBJECT_NONE,
    SUBJECT_NAME,
    SUBJECT_OPTIONAL_NAME,
    SUBJECT_PREFIX,
    SUBJECT_TAG,
    SUBJECT_SECRET
};

struct verb_spec {
    const char *word;
    enum subject subject;
    unsigned options; /* OPTION_BITs */
    bool admin;       /* only for root, the daemon's user and the admin group */
    const char *help;
};

struct option_spec {
    const char *key;
    const char *needs; /* ends the sentence "KEY= needs ..." */
};

/* "" for SUBJECT_NONE. */
const char *subject_word(enum subject subject);
bool subject_is_optional(enum subject subject);
const struct verb_spec *verb_spec(enum verb verb);
const struct option_spec *option_spec(enum option_key option);

/* VERBS if there is no such verb. */
enum verb verb_find(const char *word);
/* The option whose KEY= starts this word, or OPTIONS. */
enum option_key option_find(const char *word);

#endif
