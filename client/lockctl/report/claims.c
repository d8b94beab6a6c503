/* Tables of holders and waiters. */
#include "client/lockctl/report/claims.h"

#include "client/lockctl/report/format.h"

static const char *row_state(const struct lockd_row *row) {
    return row_number(row, "lost") ? "stopping" : row_text(row, "state");
}

/* The note, or what there is to say of a row that has no client of its own. */
static const char *row_note(const struct lockd_row *row, struct phrase *room) {
    if (row_number(row, "count") > 1)
        snprintf(room->text, sizeof room->text, "(%s clients)", row_text(row, "count"));
    else if (row_is(row, "state", "kept"))
        snprintf(room->text, sizeof room->text, "(free in %.32s)", row_duration(row, "expires_ms").text);
    else
        return row_text(row, "note");
    return room->text;
}

struct table claims_of_many(void) {
    static const struct column columns[] = {
        {.title = "NAME"},
        {.title = "MODE"},
        {.title = "STATE", .blank = "holding", .optional = true},
        {.title = "HELD", .right = true},
        {.title = "WAITERS", .right = true},
        CLIENT_COLUMNS,
        {.title = "NOTE", .optional = true},
        {0},
    };
    return (struct table){.columns = columns};
}

void claims_of_many_add(struct table *table, const struct lockd_row *row) {
    struct phrase note, mode = row_mode(row), held = row_duration(row, "held_ms");
    bool plain = row_is(row, "state", "holding") && !row_number(row, "lost");
    table_add(table,
              (const char *const[]){row_text(row, "name"), mode.text, plain ? "" : row_state(row), held.text,
                                    row_text(row, "waiters"), CLIENT_CELLS(row), row_note(row, &note)});
}

struct table claims_of_one(void) {
    static const struct column columns[] = {
        {.title = "STATE"},
        {.title = "MODE"},
        CLIENT_COLUMNS,
        {.title = "FOR", .right = true},
        {.title = "TOKEN", .optional = true},
        {.title = "EXPIRES", .right = true, .optional = true},
        {.title = "OWNER", .optional = true},
        {.title = "NOTE", .optional = true},
        {0},
    };
    return (struct table){.columns = columns};
}

void claims_of_one_add(struct table *table, const struct lockd_row *row) {
    bool waiting = row_is(row, "state", "waiting");
    struct phrase note, mode = row_mode(row), age = row_duration(row, waiting ? "waited_ms" : "held_ms");
    struct phrase expires = row_duration(row, "expires_ms");
    /* liblockd makes up owners such as ~1 for threads, and those tell a person nothing. */
    const char *owner = *row_text(row, "owner") == '~' ? "" : row_text(row, "owner");
    table_add(table,
              (const char *const[]){row_state(row), mode.text, CLIENT_CELLS(row), age.text,
                                    row_nonzero(row, "token"), expires.text, owner, row_note(row, &note)});
}
