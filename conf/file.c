/* The config file, as editors and people save it. */
#include "conf/draft.h"
#include "daemon/base/memory.h"

#include <ctype.h>
#include <ini.h>

#define BLANKS " \t\f\v"

struct reader {
    struct draft *draft;
    const char *rest;
    char *text; /* the line that inih is at */
    int line;
    int first_lines[SETTINGS];
    bool failed;
};

/* Feeds inih lines that end in LF, CR LF or CR. It takes an indented line for more of the last value, and its
 * buffer is short, so it gets each line without the indent and cut to fit. */
static char *next_line(char *out, int size, void *context) {
    struct reader *reader = context;
    if (!*reader->rest || reader->failed)
        return NULL;
    reader->rest += strspn(reader->rest, BLANKS);
    size_t length = strcspn(reader->rest, "\r\n");
    free(reader->text);
    reader->text = must(strndup(reader->rest, length));
    snprintf(out, (size_t)size, "%.*s\n", size - 3, reader->text);
    reader->rest += length;
    reader->rest += *reader->rest == '\r';
    reader->rest += *reader->rest == '\n';
    reader->line++;
    return out;
}

/* The value that inih passes on is cut short, and at a semicolon even between quotes. */
static const char *whole_value(char *line) {
    char *value = strpbrk(line, "=:") + 1;
    for (char *end = value + strlen(value); end > value && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return value + strspn(value, BLANKS);
}

static bool is_comment(char first) {
    return first == '#' || first == ';';
}

/* The value without its quotes or a comment after it; NULL if the quotes are not closed at its end. */
static char *bare_value(const char *value) {
    if (*value == '"' || *value == '\'') {
        const char *close = strchr(value + 1, *value);
        if (!close)
            return NULL;
        char after = close[1 + strspn(close + 1, " \t")];
        return after && !is_comment(after) ? NULL : must(strndup(value + 1, (size_t)(close - value - 1)));
    }
    const char *end = value;
    for (const char *word = value; *word && !is_comment(*word); word = end + strspn(end, " \t"))
        end = word + strcspn(word, " \t");
    return must(strndup(value, (size_t)(end - value)));
}

/* Text from a web page or a word processor looks right, yet as a namespace it would split the fleet. */
static bool is_pasted(const char *text) {
    return strstr(text, "\u00a0") || strstr(text, "\u2018") || strstr(text, "\u201c");
}

static bool add_entry(struct reader *reader, const char *section, const char *key, const char *value) {
    struct draft *draft = reader->draft;
    int index = setting_find(key);
    if (*section)
        return draft_fail(draft, "%s:%d: this file takes no [section]; remove the one above", draft->file,
                          reader->line);
    if (index < 0)
        return draft_fail(draft, "%s:%d: unknown key '%.64s'", draft->file, reader->line, key);
    if (reader->first_lines[index])
        return draft_fail(draft, "%s:%d: %s is already set on line %d", draft->file, reader->line,
                          settings[index].key, reader->first_lines[index]);
    reader->first_lines[index] = reader->line;

    char *text = bare_value(value);
    if (!text)
        return draft_fail(draft, "%s:%d: %s starts with a quote but does not end with one", draft->file,
                          reader->line, settings[index].key);
    bool pasted = is_pasted(text);
    draft_set(draft, index, (struct draft_entry){text, ORIGIN_FILE, reader->line});
    return !pasted || draft_fail(draft, "%s:%d: %s has a no-break space or curly quotes; retype them plain",
                                 draft->file, reader->line, settings[index].key);
}

static int on_entry(void *context, const char *section, const char *key, const char *value) {
    (void)value;
    struct reader *reader = context;
    reader->failed = !add_entry(reader, section, key, whole_value(reader->text));
    return !reader->failed;
}

bool draft_read_file(struct draft *draft, const char *text, size_t size) {
    if (size > DRAFT_FILE_SIZE_MAX)
        return draft_fail(draft, "%s is larger than %d KiB", draft->file, DRAFT_FILE_SIZE_MAX / 1024);
    if (strlen(text) < size)
        return draft_fail(draft, "%s holds NUL bytes; if it is UTF-16, save it as UTF-8", draft->file);
    struct reader reader = {.draft = draft, .rest = text};
    int first_bad_line = ini_parse_stream(next_line, &reader, on_entry, &reader);
    free(reader.text);
    if (first_bad_line && !(reader.failed && first_bad_line == reader.line))
        draft_fail(draft, "%s:%d: expected key = value", draft->file, first_bad_line);
    return !first_bad_line;
}
