/* The tables of verbs and options. */
#include "proto/verbs.h"

#include "proto/duration.h"
#include "proto/text.h"

#define TAKES(name) OPTION_BIT(OPTION_##name)
#define LOCK_OPTIONS                                                                                         \
    (TAKES(WAIT) | TAKES(LEASE) | TAKES(KEEP) | TAKES(MODE) | TAKES(LIMIT) | TAKES(AND) | TAKES(OWNER) |     \
     TAKES(NOTE) | TAKES(TASK))

static const struct verb_spec verbs[VERBS] = {
    [VERB_LOCK] = {"LOCK", SUBJECT_NAME, LOCK_OPTIONS, false, "take a lock, waiting if need be"},
    [VERB_UNLOCK] = {"UNLOCK", SUBJECT_NAME, TAKES(KEEP) | TAKES(AND) | TAKES(OWNER), false,
                     "release a lock, or one re-entry"},
    [VERB_TRY] = {"TRY", SUBJECT_NAME, LOCK_OPTIONS, false, "take a lock if it is free"},
    [VERB_CHECK] = {"CHECK", SUBJECT_NAME, TAKES(AND) | TAKES(OWNER), false,
                    "ask how long a held lock is certain"},
    [VERB_EXTEND] = {"EXTEND", SUBJECT_NAME, TAKES(LEASE) | TAKES(OWNER), false, "lengthen a fixed lease"},
    [VERB_DOWNGRADE] = {"DOWNGRADE", SUBJECT_NAME, TAKES(OWNER), false, "step down from writer to reader"},
    [VERB_CANCEL] = {"CANCEL", SUBJECT_TAG, 0, false, "end a tagged request"},
    [VERB_RENEW] = {"RENEW", SUBJECT_NONE, 0, false,
                    "ask how long all that this connection holds is certain"},
    [VERB_SESSION] = {"SESSION", SUBJECT_SECRET, TAKES(SLOT), false,
                      "start or resume a session, which outlasts a restart of the daemon"},
    [VERB_HOLD] = {"HOLD", SUBJECT_NAME, TAKES(OWNER) | TAKES(TOKEN) | TAKES(COUNT), false,
                   "list a lock that a resumed session holds"},
    [VERB_RESUMED] = {"RESUMED", SUBJECT_NONE, 0, false, "end that list, and release the rest"},
    [VERB_PING] = {"PING", SUBJECT_NONE, 0, false, "see that the daemon answers"},
    [VERB_HELLO] = {"HELLO", SUBJECT_NONE, TAKES(CLIENT), false,
                    "say who is asking; show the protocol, version and host"},
    [VERB_JOB] = {"JOB", SUBJECT_NONE, TAKES(ID) | TAKES(UNDER) | TAKES(EXIT), false,
                  "say which job is asking, and how it has ended"},
    [VERB_HELP] = {"HELP", SUBJECT_NONE, 0, false, "list the verbs"},
    [VERB_LIST] = {"LIST", SUBJECT_PREFIX, TAKES(LOCAL), false, "list the held locks"},
    [VERB_SHOW] = {"SHOW", SUBJECT_NAME, 0, false, "show a lock's holders and queue"},
    [VERB_HISTORY] = {"HISTORY", SUBJECT_OPTIONAL_NAME, 0, false, "list past holds"},
    [VERB_DEADLOCKS] = {"DEADLOCKS", SUBJECT_NONE, 0, false, "find cycles of waiters"},
    [VERB_STATUS] = {"STATUS", SUBJECT_NONE, 0, false, "show the daemon, its Redis and the fleet"},
    [VERB_BREAK] = {"BREAK", SUBJECT_NAME, TAKES(NOW) | TAKES(TOKEN), true, "tell a lock's holders to stop"},
    [VERB_WATCH] = {"WATCH", SUBJECT_PREFIX, 0, false, "follow this host's events"},
    [VERB_METRICS] = {"METRICS", SUBJECT_NONE, 0, false, "show the metrics"},
    [VERB_DOCTOR] = {"DOCTOR", SUBJECT_NONE, 0, false, "look for faults in the set-up"},
    [VERB_UPGRADE] = {"UPGRADE", SUBJECT_NONE, 0, true, "run the installed binary, keeping every lock"},
    [VERB_INIT] = {"INIT", SUBJECT_NONE, 0, true, "say that this is a first use, and end its wait"},
};

static const struct option_spec options[OPTIONS] = {
    [OPTION_WAIT] = {"wait", DURATION_HINT},
    [OPTION_LEASE] = {"lease", DURATION_HINT ", and above 0"},
    [OPTION_KEEP] = {"keep", DURATION_HINT},
    [OPTION_MODE] = {"mode", "the word exclusive or shared"},
    [OPTION_LIMIT] = {"limit", "a number of places from 1 to 100000"},
    [OPTION_AND] = {"and", "a name"},
    [OPTION_OWNER] = {"owner", "an id"},
    [OPTION_NOTE] = {"note", "text"},
    [OPTION_TASK] = {"task", "an id"},
    [OPTION_ID] = {"id", "an id"},
    [OPTION_UNDER] = {"under", "ids parted by commas"},
    [OPTION_EXIT] = {"exit", "a number from 0 to 255"},
    [OPTION_CLIENT] = {"client", "text"},
    [OPTION_LOCAL] = {"local", "0 or 1"},
    [OPTION_NOW] = {"now", "0 or 1"},
    [OPTION_TOKEN] = {"token", "a token, which is a whole number above 0 and below 2^53"},
    [OPTION_COUNT] = {"count", "a number of entries above 0"},
    [OPTION_SLOT] = {"slot", "a number from 1 to 2147483646"},
};

const char *subject_word(enum subject subject) {
    static const char *const words[] = {
        [SUBJECT_NONE] = "",           [SUBJECT_NAME] = "name", [SUBJECT_OPTIONAL_NAME] = "[name]",
        [SUBJECT_PREFIX] = "[prefix]", [SUBJECT_TAG] = "tag",   [SUBJECT_SECRET] = "secret"};
    return words[subject];
}

bool subject_is_optional(enum subject subject) {
    return subject == SUBJECT_OPTIONAL_NAME || subject == SUBJECT_PREFIX;
}

const struct verb_spec *verb_spec(enum verb verb) {
    return &verbs[verb];
}

const struct option_spec *option_spec(enum option_key option) {
    return &options[option];
}

enum verb verb_find(const char *word) {
    enum verb verb = 0;
    while (verb < VERBS && !text_is(word, verbs[verb].word))
        verb++;
    return verb;
}

enum option_key option_find(const char *word) {
    enum option_key option = 0;
    for (; option < OPTIONS; option++) {
        size_t length = text_starts_with(word, options[option].key);
        if (length && word[length] == '=')
            break;
    }
    return option;
}
