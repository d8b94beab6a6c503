/* Parsers for plain values: text, numbers, switches and lists. */
#include "conf/values.h"

#include "conf/conf.h"
#include "daemon/base/memory.h"
#include "proto/duration.h"
#include "proto/text.h"

#include <sys/un.h>
#include <syslog.h>

enum { LABEL_SIZE_MAX = 255 };

const char *value_text(const char *text, void *field) {
    *(char **)field = must(strdup(text));
    return NULL;
}

const char *value_label(const char *text, void *field) {
    if (strlen(text) > LABEL_SIZE_MAX)
        return "is longer than 255 bytes";
    for (const char *at = text; *at; at += text_safe_length(at))
        if (!text_safe_length(at))
            return "must be UTF-8 with no control characters";
    return value_text(text, field);
}

/* Braces would move keys to another Cluster slot, and the rest is special in SCAN, PSUBSCRIBE and ACLs. */
const char *value_namespace(const char *text, void *field) {
    if (strpbrk(text, "{}*?[]\\ "))
        return "may not hold spaces or any of { } * ? [ ] \\";
    return value_label(text, field);
}

const char *value_socket_path(const char *text, void *field) {
    if (strlen(text) >= sizeof((struct sockaddr_un){0}.sun_path))
        return "is too long: the path of a Unix socket holds 107 bytes";
    return value_text(text, field);
}

const char *value_mode(const char *text, void *field) {
    size_t digits = strspn(text, "01234567");
    if (text[digits] || !(digits == 3 || (digits == 4 && *text == '0')))
        return "must be three octal digits, such as 0660 or 0666";
    *(mode_t *)field = (mode_t)strtoul(text, NULL, 8);
    return NULL;
}

struct word {
    const char *text;
    int value;
};

/* -1 if `text` is none of the words, which end in NULL. */
static int word_value(const struct word *words, const char *text) {
    for (; words->text; words++)
        if (text_is(text, words->text))
            return words->value;
    return -1;
}

const char *value_switch(const char *text, void *field) {
    static const struct word words[] = {{"yes", 1},   {"true", 1}, {"on", 1}, {"1", 1}, {"no", 0},
                                        {"false", 0}, {"off", 0},  {"0", 0},  {NULL, 0}};
    int value = word_value(words, text);
    *(bool *)field = value > 0;
    return value < 0 ? "must be yes or no" : NULL;
}

const char *value_log_level(const char *text, void *field) {
    static const struct word words[] = {{"error", LOG_ERR}, {"warning", LOG_WARNING}, {"notice", LOG_NOTICE},
                                        {"info", LOG_INFO}, {"debug", LOG_DEBUG},     {NULL, 0}};
    int level = word_value(words, text);
    *(int *)field = level;
    return level < 0 ? "must be error, warning, notice, info or debug" : NULL;
}

const char *value_period(const char *text, void *field) {
    usec *period = field;
    if (!duration_parse(text, period))
        return "needs " DURATION_HINT;
    return *period < SEC ? "must be 1s at least" : NULL;
}

const char *value_count(const char *text, void *field) {
    uint64_t count;
    if (!number_parse(text, 1000000000, &count))
        return "must be a whole number from 0 to 1000000000, in digits alone";
    *(uint32_t *)field = (uint32_t)count;
    return NULL;
}

const char *value_limit(const char *text, void *field) {
    uint64_t limit;
    if (!number_parse(text, 1000000000, &limit) || limit == 0)
        return "must be a whole number from 1 to 1000000000, in digits alone";
    *(uint32_t *)field = (uint32_t)limit;
    return NULL;
}

const char *value_prefixes(const char *text, void *field) {
    return text_is_utf8(text) ? value_split(text, field) : "must be UTF-8";
}

const char *value_split(const char *text, struct string_list *list) {
    /* An item and its comma take two bytes at least. */
    list->items = memory_new((strlen(text) / 2 + 2) * sizeof *list->items);
    do {
        text += strspn(text, " \t");
        const char *next = strchrnul(text, ',');
        const char *end = next;
        while (end > text && strchr(" \t", end[-1]))
            end--;
        if (end == text)
            return "has an empty item: look for a stray comma";
        list->items[list->count++] = must(strndup(text, (size_t)(end - text)));
        text = next;
    } while (*text++);
    return NULL;
}

void value_free_list(struct string_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}
