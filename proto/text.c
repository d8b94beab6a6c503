/* Users' text: checking it, undoing its %XX escapes, and making it safe to show. */
#include "proto/text.h"

#include <stdint.h>
#include <string.h>

/* Returns the character's length, or 0 if it is not UTF-8. */
static size_t utf8_decode(const char *text, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xC0 || *code >= 0xF8)
        return 0;
    size_t length = 2 + (size_t)(*code >= 0xE0) + (size_t)(*code >= 0xF0);
    *code &= 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = *code >= 0xD800 && *code <= 0xDFFF;
    return *code < least[length] || *code > 0x10FFFF || surrogate ? 0 : length;
}

bool text_is_utf8(const char *text) {
    while (*text) {
        uint32_t code;
        size_t length = utf8_decode(text, &code);
        if (!length)
            return false;
        text += length;
    }
    return true;
}

size_t text_safe_length(const char *text) {
    uint32_t code;
    size_t length = utf8_decode(text, &code);
    bool control = code < 0x20 || (code >= 0x7F && code <= 0x9F);
    bool layout = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return control || layout ? 0 : length;
}

static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static int hex_value(char digit) {
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return lower(digit) >= 'a' && lower(digit) <= 'f' ? lower(digit) - 'a' + 10 : -1;
}

bool text_unescape(char *text) {
    char *out = strchr(text, '%');
    if (!out)
        return true;
    for (const char *in = out; *in;) {
        if (*in != '%') {
            *out++ = *in++;
            continue;
        }
        int high = hex_value(in[1]);
        int low = high < 0 ? -1 : hex_value(in[2]);
        if (low < 0 || high + low == 0)
            return false;
        *out++ = (char)(high * 16 + low);
        in += 3;
    }
    *out = '\0';
    return true;
}

void text_escape_byte(char *out, char byte) {
    static const char digits[] = "0123456789ABCDEF";
    out[0] = '%';
    out[1] = digits[(unsigned char)byte >> 4];
    out[2] = digits[(unsigned char)byte & 15];
}

char *text_printable(char *out, size_t size, const char *text) {
    size_t used = 0;
    while (*text) {
        size_t length = text_safe_length(text);
        if (used + (length ? length : 3) >= size)
            break;
        if (length) {
            memcpy(out + used, text, length);
            used += length;
            text += length;
        } else {
            text_escape_byte(out + used, *text++);
            used += 3;
        }
    }
    out[used] = '\0';
    return out;
}

char *text_next_word(char **rest) {
    char *word = *rest;
    while (*word == ' ' || *word == '\t')
        word++;
    char *end = word;
    while (*end && *end != ' ' && *end != '\t')
        end++;
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return end == word ? NULL : word;
}

size_t text_starts_with(const char *text, const char *word) {
    size_t length = 0;
    for (; word[length]; length++)
        if (lower(text[length]) != lower(word[length]))
            return 0;
    return length;
}

bool text_is(const char *text, const char *word) {
    size_t length = text_starts_with(text, word);
    return length && !text[length];
}
