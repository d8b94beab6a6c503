/* The config file, as editors and people save it. */
#include "conf/draft.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <ini.h>

struct reader {
    struct draft *draft;
    const char *rest;
    int line;
    int first_lines[SETTINGS];
    bool failed;
};

/* Feeds inih, which does not tell its handler the line's number. Lines end in LF, CR LF or CR. */
static char *next_line(char *out, int size, void *context) {
    struct reader *reader = context;
    if (!*reader->rest)
        return NULL;
    size_t length = strcspn(reader->rest, "\r\n");
    snprintf(out, (size_t)size, "%.*s\n", (int)length, reader->rest);
    reader->rest += length;
    reader->rest += *reader->rest == '\r';
    reader->rest += *reader->rest == '\n';
    reader->line++;
    return out;
}

static bool is_comment(char first) {
    return first == '#' || first == ';';
}

/* The value without its quotes or a comment after it; NULL if the quotes are not closed at its end.
 * inih knows nothing of quotes, and so would find comments inside them. */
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
    if (pasted || draft->entries[index].text)
        free(text);
    else
        draft->entries[index] = (struct draft_entry){text, reader->line};
    return !pasted || draft_fail(draft, "%s:%d: %s has a no-break space or curly quotes; retype them plain",
                                 draft->file, reader->line, settings[index].key);
}

static int on_entry(void *context, const char *section, const char *key, const char *value) {
    struct reader *reader = context;
    reader->failed = !add_entry(reader, section, key, value);
    return !reader->failed;
}

static bool read_text(struct draft *draft, const char *text) {
    ini_allow_multiline = false;
    ini_allow_inline_comments = false;
    ini_stop_on_first_error = true;
    ini_use_stack = false;
    ini_max_line = ini_initial_alloc = DRAFT_FILE_SIZE_MAX + 3;

    struct reader reader = {.draft = draft, .rest = text};
    if (ini_parse_stream(next_line, &reader, on_entry, &reader) == 0)
        return true;
    if (!reader.failed)
        draft_fail(draft, "%s:%d: expected key = value", draft->file, reader.line);
    return false;
}

bool draft_read_file(struct draft *draft, FILE *file) {
    char *text = memory_new(DRAFT_FILE_SIZE_MAX + 1);
    size_t size = fread(text, 1, DRAFT_FILE_SIZE_MAX + 1, file);
    bool read = false;
    if (ferror(file))
        draft_fail(draft, "cannot read %s: %s", draft->file, strerror(errno));
    else if (size > DRAFT_FILE_SIZE_MAX)
        draft_fail(draft, "%s is larger than %d KiB", draft->file, DRAFT_FILE_SIZE_MAX / 1024);
    else if (strlen(text) < size)
        draft_fail(draft, "%s holds NUL bytes; if it is UTF-16, save it as UTF-8", draft->file);
    else
        read = read_text(draft, text);
    free(text);
    return read;
}
