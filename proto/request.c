/* Reads a request from a line, or says what is wrong with it. */
#include "proto/request.h"

#include "proto/duration.h"
#include "proto/text.h"
#include "proto/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The start of a client's word, to quote in a sentence. */
#define QUOTE(word) text_printable((char[48]){0}, 48, word)

__attribute__((format(printf, 3, 4))) static bool refuse(struct refusal *refusal, enum error_code error,
                                                         const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(refusal->sentence, sizeof refusal->sentence, format, arguments);
    va_end(arguments);
    refusal->error = error;
    return false;
}

void request_init(struct request_line *request, enum verb verb) {
    /* Field by field, to spare each request the clearing of 64 names. */
    struct lock_args *args = &request->args;
    args->tag = args->names[0] = args->owner = args->note = args->task = "";
    args->name_count = 0;
    args->mode = MODE_EXCLUSIVE;
    args->limit = 0;
    args->wait = verb == VERB_TRY ? 0 : NEVER;
    args->lease = 0;
    args->keep = -1;
    request->verb = verb;
    request->local = request->now = false;
    request->token = request->count = request->slot = 0;
    request->client = NULL;
    request->job = (struct job_args){.id = "", .under = "", .exit = -1};
}

bool request_is_blank(const char *line, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (line[i] != ' ' && line[i] != '\t')
            return false;
    return true;
}

static bool has_control_byte(const char *line, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (((unsigned char)line[i] < ' ' && line[i] != '\t') || line[i] == 0x7F)
            return true;
    return false;
}

/* A tag is echoed as it came, so it must be safe as it is. */
static bool tag_check(const char *tag, struct refusal *refusal) {
    if (strlen(tag) > TAG_SIZE_MAX)
        return refuse(refusal, ERROR_TOO_LONG, "a tag is %d bytes at most", TAG_SIZE_MAX);
    const char *end = tag;
    for (size_t length; (length = text_safe_length(end));)
        end += length;
    if (*end || end == tag || *tag == '@')
        return refuse(refusal, ERROR_BAD_REQUEST, "a tag is one @ and then printable characters, as in @7");
    return true;
}

static bool text_read(char *text, const char *what, size_t size_max, struct refusal *refusal) {
    if (!text_unescape(text))
        return refuse(refusal, ERROR_BAD_REQUEST,
                      "in %s, %% must be followed by two hex digits other than 00; write %% itself as %%25",
                      what);
    if (strlen(text) > size_max)
        return refuse(refusal, ERROR_TOO_LONG, "%s is %zu bytes at most", what, size_max);
    return text_is_utf8(text) || refuse(refusal, ERROR_BAD_REQUEST, "%s must be UTF-8", what);
}

static bool name_add(struct lock_args *args, char *name, struct refusal *refusal) {
    if (args->name_count == NAMES_MAX)
        return refuse(refusal, ERROR_TOO_LONG, "a request has %d names at most", NAMES_MAX);
    if (!text_read(name, "a name", NAME_SIZE_MAX, refusal))
        return false;
    for (size_t i = 0; i < args->name_count; i++)
        if (strcmp(args->names[i], name) == 0)
            return refuse(refusal, ERROR_BAD_REQUEST, "the name '%s' is given twice", QUOTE(name));
    args->names[args->name_count++] = name;
    return true;
}

static bool flag_parse(const char *value, bool *flag) {
    *flag = strcmp(value, "1") == 0;
    return *flag || strcmp(value, "0") == 0;
}

static bool option_read(struct request_line *request, enum option_key option, char *value,
                        struct refusal *refusal) {
    struct lock_args *args = &request->args;
    uint64_t number = 0;
    bool good = false;
    switch (option) {
    case OPTION_WAIT:
        good = duration_parse(value, &args->wait);
        break;
    case OPTION_LEASE:
        good = duration_parse(value, &args->lease) && args->lease;
        break;
    case OPTION_KEEP:
        good = duration_parse(value, &args->keep);
        break;
    case OPTION_MODE:
        good = mode_parse(value, &args->mode) && args->mode != MODE_SEMAPHORE;
        break;
    case OPTION_LIMIT:
        good = number_parse(value, PLACES_MAX, &number) && number;
        args->limit = (uint32_t)number;
        break;
    case OPTION_AND:
        if (*value)
            return name_add(args, value, refusal);
        break;
    case OPTION_OWNER:
        /* An empty one, from an unset variable, would let two tasks pass for one. */
        args->owner = value;
        if (*value)
            return text_read(value, "an owner", OWNER_SIZE_MAX, refusal);
        break;
    case OPTION_NOTE:
        args->note = value;
        return text_read(value, "a note", NOTE_SIZE_MAX, refusal);
    case OPTION_TASK:
        args->task = value;
        return text_read(value, "a task", OWNER_SIZE_MAX, refusal);
    case OPTION_ID:
        request->job.id = value;
        return text_read(value, "an id", JOB_SIZE_MAX, refusal);
    case OPTION_UNDER:
        request->job.under = value;
        return text_read(value, "a list of jobs", JOB_SIZE_MAX, refusal);
    case OPTION_EXIT:
        good = number_parse(value, UINT8_MAX, &number);
        request->job.exit = (int)number;
        break;
    case OPTION_CLIENT:
        request->client = value;
        return text_read(value, "a client", LINE_SIZE_MAX, refusal);
    case OPTION_LOCAL:
        good = flag_parse(value, &request->local);
        break;
    case OPTION_NOW:
        good = flag_parse(value, &request->now);
        break;
    case OPTION_TOKEN:
        good = number_parse(value, TOKEN_MAX, &request->token) && request->token;
        break;
    case OPTION_COUNT:
        good = number_parse(value, UINT32_MAX, &request->count) && request->count;
        break;
    case OPTION_SLOT:
        good = number_parse(value, SLOT_MAX, &request->slot) && request->slot;
        break;
    case OPTIONS:
        break;
    }
    const struct option_spec *spec = option_spec(option);
    return good ||
           refuse(refusal, ERROR_BAD_REQUEST, "%s= needs %s; got '%s'", spec->key, spec->needs, QUOTE(value));
}

/* Reads `word` and all words after it. */
static bool options_read(struct request_line *request, char *word, char *rest, struct refusal *refusal) {
    const struct verb_spec *verb = verb_spec(request->verb);
    unsigned seen = 0;
    for (; word; word = text_next_word(&rest)) {
        char *equals = strchr(word, '=');
        if (!equals)
            return refuse(refusal, ERROR_BAD_REQUEST, "unexpected word '%s' after %s%s", QUOTE(word),
                          verb->word,
                          verb->subject == SUBJECT_NAME ? "; write a space in a name as %20" : "");
        enum option_key option = option_find(word);
        *equals = '\0';
        if (!(verb->options & OPTION_BIT(option)))
            return refuse(refusal, ERROR_BAD_REQUEST, "%s has no option %s=; HELP lists its options",
                          verb->word, QUOTE(word));
        if (seen & OPTION_BIT(option) && option != OPTION_AND)
            return refuse(refusal, ERROR_BAD_REQUEST, "%s= is given twice", option_spec(option)->key);
        seen |= OPTION_BIT(option);
        if (!option_read(request, option, equals + 1, refusal))
            return false;
    }
    return true;
}

static bool options_agree(struct request_line *request, struct refusal *refusal) {
    struct lock_args *args = &request->args;
    const char *fault = NULL;
    if (args->limit && args->mode == MODE_SHARED)
        fault = "limit= cannot be combined with mode=shared";
    else if (request->verb == VERB_TRY && args->wait)
        fault = "TRY never waits; use LOCK with wait=";
    else if (request->verb == VERB_EXTEND && !args->lease)
        fault = "EXTEND needs lease=";
    else if (request->verb == VERB_HOLD && (!request->token || !request->count))
        fault = "HOLD needs token= and count=";
    else if (request->verb == VERB_UNLOCK && args->keep > 0)
        fault = "UNLOCK takes keep=0 only; give any other keep= to LOCK";
    if (args->limit)
        args->mode = MODE_SEMAPHORE;
    return !fault || refuse(refusal, ERROR_BAD_REQUEST, "%s", fault);
}

static bool looks_like_option(const char *word, const struct verb_spec *verb) {
    return (verb->options | verb_spec(VERB_LOCK)->options) & OPTION_BIT(option_find(word));
}

static bool subject_read(struct request_line *request, char *word, struct refusal *refusal) {
    const struct verb_spec *verb = verb_spec(request->verb);
    if (!word)
        return refuse(refusal, ERROR_BAD_REQUEST, "%s needs a %s", verb->word, subject_word(verb->subject));
    if (verb->subject == SUBJECT_SECRET) {
        size_t size = strspn(word, "0123456789abcdefABCDEF");
        request->args.names[request->args.name_count++] = word;
        return (!word[size] && size >= SECRET_SIZE_MIN && size <= SECRET_SIZE_MAX) ||
               refuse(refusal, ERROR_BAD_REQUEST, "a secret is %d to %d random hex digits", SECRET_SIZE_MIN,
                      SECRET_SIZE_MAX);
    }
    if (verb->subject == SUBJECT_TAG) {
        request->args.names[request->args.name_count++] = word + (*word == '@');
        return tag_check(request->args.names[0], refusal);
    }
    if (looks_like_option(word, verb))
        return refuse(refusal, ERROR_BAD_REQUEST,
                      "%s needs a name before '%s'; if that is the name, write its = as %%3D", verb->word,
                      QUOTE(word));
    return name_add(&request->args, word, refusal);
}

static bool words_read(struct request_line *request, const char *first, char *rest, struct refusal *refusal) {
    if (!first)
        return refuse(refusal, ERROR_BAD_REQUEST, "a verb is missing; HELP lists them");
    request->verb = verb_find(first);
    if (request->verb == VERBS)
        return refuse(refusal, ERROR_BAD_REQUEST, "unknown verb '%s'; HELP lists them", QUOTE(first));
    if (request->verb == VERB_TRY)
        request->args.wait = 0;

    const struct verb_spec *verb = verb_spec(request->verb);
    char *word = text_next_word(&rest);
    bool has_subject = subject_is_optional(verb->subject) ? word && !looks_like_option(word, verb)
                                                          : verb->subject != SUBJECT_NONE;
    if (has_subject) {
        if (!subject_read(request, word, refusal))
            return false;
        word = text_next_word(&rest);
    }
    return options_read(request, word, rest, refusal) && options_agree(request, refusal);
}

bool request_parse(char *line, size_t length, struct request_line *request, struct refusal *refusal) {
    request_init(request, VERB_PING);
    bool has_control = has_control_byte(line, length);
    line[length] = '\0';

    /* The tag comes first, so that any refusal can carry it. */
    char *rest = line;
    char *word = text_next_word(&rest);
    if (word && *word == '@') {
        if (!tag_check(word + 1, refusal))
            return false;
        request->args.tag = word + 1;
        word = text_next_word(&rest);
    }
    if (length > LINE_SIZE_MAX)
        return refuse(refusal, ERROR_TOO_LONG, "a line is %d bytes at most", LINE_SIZE_MAX);
    if (has_control)
        return refuse(refusal, ERROR_BAD_REQUEST, "the line holds a control byte; write it as %%XX");
    return words_read(request, word, rest, refusal);
}
