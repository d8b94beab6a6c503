/* Completes each script with what daemon/lease/wire.h declares: constants, readers and writers. */
#include "daemon/redis/script.h"

#include "daemon/base/memory.h"
#include "daemon/lease/timing.h"
#include "daemon/lease/wire.h"

#include <sys/param.h>

static const char sync_body[] = {
#include "lua/sync.inc"
    0};
static const char break_body[] = {
#include "lua/break.inc"
    0};
static const char inspect_body[] = {
#include "lua/inspect.inc"
    0};

#define CONSTANT(name) {#name, name},
/* clang-format off */
static const struct {
    const char *name;
    long long value;
} constants[] = {
    OP_KINDS(CONSTANT) VERDICTS(CONSTANT) HINT_KINDS(CONSTANT) STAGES(CONSTANT) STANDINGS(CONSTANT)
    GRACE_CAUSES(CONSTANT)
    CONSTANT(MODE_EXCLUSIVE) CONSTANT(MODE_SHARED) CONSTANT(MODE_SEMAPHORE)
    CONSTANT(PUBLISHING_UNTRIED) CONSTANT(PUBLISHING_ALLOWED) CONSTANT(PUBLISHING_REFUSED)
    CONSTANT(STORAGE_FORMAT) CONSTANT(MEMBER_LENGTH) CONSTANT(SESSION_LENGTH)
    CONSTANT(DRIFT_PERCENT) CONSTANT(DEAD_PERMILLE) CONSTANT(TOKEN_LEAD) CONSTANT(ANSWER_AGE_MAX) CONSTANT(RECALL_TIMEOUT)
};

#define NAME(name) #name ", "
#define PATTERN(name) "(%d+) "
#define ASSIGNMENT(name) #name " = " #name " + 0, "
#define FORMAT(name) " %.0f"
#define ARGUMENT(name) ", t." #name " or 0"
#define ELEMENT(name) "t." #name " or 0, "

/* Reads numbers that each end in a space. Returns a table and the position after them, or nothing. */
#define READER(record, FIELDS)                                                                               \
    "local function " record "_read(text, from) local " FIELDS(NAME) "after = "                              \
    "match(text, '^" FIELDS(PATTERN) "()', from) "                                                           \
    "if after then return {" FIELDS(ASSIGNMENT) "}, after end end\n"
/* Writes a space before each number. What the table lacks is 0. */
#define TEXT_WRITER(record, FIELDS)                                                                          \
    "local function " record "_write(t) return string.format('" FIELDS(FORMAT) "'" FIELDS(ARGUMENT) ") end\n"
#define LIST_WRITER(record, FIELDS) "local function " record "_write(t) return {" FIELDS(ELEMENT) "} end\n"

static const char *const functions[] = {
    "local match = string.match\n",
    READER("header", HEADER_FIELDS),
    READER("hold", HOLD_FIELDS),
    READER("want", WANT_FIELDS),
    READER("hint", HINT_FIELDS),
    TEXT_WRITER("hold", HOLD_FIELDS),
    TEXT_WRITER("hint", HINT_FIELDS),
    LIST_WRITER("status", STATUS_FIELDS),
    LIST_WRITER("result", RESULT_FIELDS),
};
/* clang-format on */

/* Numbers take the constants' places, in strings too. As variables, each would be captured by the functions
 * that use it, at every call of the script. */
static void body_write(FILE *out, const char *text) {
    while (*text) {
        size_t size = MAX(strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"), 1), i = 0;
        while (i < COUNT_OF(constants) &&
               (strncmp(constants[i].name, text, size) != 0 || constants[i].name[size]))
            i++;
        if (i < COUNT_OF(constants))
            fprintf(out, "%lld", constants[i].value);
        else
            fwrite(text, 1, size, out);
        text += size;
    }
}

const char *script_source(enum script script) {
    static const char *const bodies[SCRIPTS] = {sync_body, break_body, inspect_body};
    static char *sources[SCRIPTS];
    if (sources[script])
        return sources[script];
    size_t size;
    FILE *out = must(open_memstream(&sources[script], &size));
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        fputs(functions[i], out);
    body_write(out, bodies[script]);
    fclose(out);
    return sources[script];
}
