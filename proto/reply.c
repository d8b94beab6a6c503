/* Reads what the daemon sends: replies, rows and notices. */
#include "proto/reply.h"

#include "proto/duration.h"
#include "proto/text.h"
#include "proto/words.h"

#include <string.h>

static void fields_read(char *rest, struct reply *reply) {
    for (char *word; reply->field_count < REPLY_FIELDS_MAX && (word = text_next_word(&rest));) {
        char *equals = strchr(word, '=');
        if (!equals || !text_unescape(equals + 1))
            continue;
        *equals = '\0';
        reply->fields[reply->field_count++] = (struct reply_field){word, equals + 1};
    }
}

static bool error_read(char *rest, struct reply *reply) {
    const char *code = text_next_word(&rest);
    if (!code)
        return false;
    reply->kind = REPLY_ERROR;
    if (!error_parse(code, &reply->error))
        reply->error = ERROR_UNAVAILABLE;
    if (strncmp(rest, "reason=", strlen("reason=")) == 0)
        reply->reason = text_next_word(&rest) + strlen("reason=");
    reply->message = rest;
    return true;
}

static bool notice_read(char *rest, struct reply *reply) {
    const char *word = text_next_word(&rest);
    reply->kind = word && strcmp(word, "LOST") == 0 ? REPLY_LOST : REPLY_NOTICE;
    if (reply->kind == REPLY_LOST) {
        char *name = text_next_word(&rest);
        if (!name || !text_unescape(name))
            return false;
        reply->name = name;
    }
    fields_read(rest, reply);
    return true;
}

bool reply_parse(char *line, struct reply *reply) {
    reply->tag = reply->reason = reply->message = reply->name = "";
    reply->error = ERROR_NONE;
    reply->field_count = 0;

    const char *word = text_next_word(&line);
    if (word && strcmp(word, "*") == 0)
        return notice_read(line, reply);
    if (word && *word == '@') {
        reply->tag = word + 1;
        word = text_next_word(&line);
    }
    if (!word)
        return false;
    if (strcmp(word, "OK") == 0)
        reply->kind = REPLY_OK;
    else if (strcmp(word, "BUSY") == 0)
        reply->kind = REPLY_BUSY;
    else if (strcmp(word, "ROW") == 0)
        reply->kind = REPLY_ROW;
    else
        return strcmp(word, "ERR") == 0 && error_read(line, reply);
    fields_read(line, reply);
    return true;
}

void reply_parse_fields(char *text, struct reply *reply) {
    reply->field_count = 0;
    fields_read(text, reply);
}

const char *reply_text(const struct reply *reply, const char *key) {
    for (size_t i = 0; i < reply->field_count; i++)
        if (strcmp(reply->fields[i].key, key) == 0)
            return reply->fields[i].value;
    return NULL;
}

bool reply_number(const struct reply *reply, const char *key, uint64_t *number) {
    const char *text = reply_text(reply, key);
    return text && number_parse(text, UINT64_MAX, number);
}

bool reply_ms(const struct reply *reply, const char *key, usec *duration) {
    uint64_t ms;
    if (!reply_number(reply, key, &ms) || ms > DURATION_MAX / MSEC)
        return false;
    *duration = (usec)ms * MSEC;
    return true;
}

size_t reply_tokens(const struct reply *reply, uint64_t *tokens, size_t max) {
    const char *text = reply_text(reply, "token");
    for (size_t count = 0; text && count < max;) {
        char digits[24] = "";
        size_t length = strcspn(text, ",");
        if (length >= sizeof digits)
            return 0;
        memcpy(digits, text, length);
        if (!number_parse(digits, TOKEN_MAX, &tokens[count++]))
            return 0;
        if (!text[length])
            return count;
        text += length + 1;
    }
    return 0;
}
