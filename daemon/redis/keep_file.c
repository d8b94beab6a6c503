/* Keeps the ledger in `state_dir`.
 *
 * Each change adds a line of JSON, and the last line for a session and name counts. Ends are in microseconds
 * of Unix time, since the file outlasts a reboot:
 *
 *     [SESSION, NAME, EPOCH, TOKEN, MODE, LIMIT, [[END, PLACES], ...]] */
#include "daemon/redis/keep_file.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/redis/state_dir.h"
#include "proto/duration.h"

#include <errno.h>
#include <jansson.h>

/* The file is written afresh when it has this many more lines than twice the records. */
enum { SPARE_LINES = 256 };
#define RETRY (5 * SEC)

static void ends_parse(json_t *list, struct keep_ends *keeps) {
    usec now = clock_now(), wall = clock_wall();
    for (size_t i = 0; i < json_array_size(list) && keeps->count < KEEP_ENDS_MAX; i++) {
        json_int_t end, places;
        if (json_unpack(json_array_get(list, i), "[II]", &end, &places) == 0 && end > wall &&
            end - wall <= 2 * DURATION_MAX && places > 0 && places <= UINT32_MAX)
            keeps->ends[keeps->count++] = (struct keep_end){now + (end - wall), (uint32_t)places};
    }
}

/* A line that a crash has cut short is left out. Its keep was never granted. */
static void line_load(struct ledger *ledger, const char *line) {
    json_t *root = json_loads(line, 0, NULL), *ends;
    struct ledger_record record = {0};
    json_int_t epoch, token, mode, limit;
    if (root &&
        json_unpack(root, "[ssIIIIo]", &record.session, &record.name, &epoch, &token, &mode, &limit, &ends) ==
            0 &&
        strspn(record.session, "0123456789abcdef") == SESSION_LENGTH && !record.session[SESSION_LENGTH] &&
        *record.name && strlen(record.name) <= NAME_SIZE_MAX && (uint64_t)(epoch | token) <= TOKEN_MAX &&
        (uint64_t)mode <= MODE_SEMAPHORE && (uint64_t)limit <= PLACES_MAX) {
        record.epoch = epoch;
        record.token = (uint64_t)token;
        record.mode = (enum mode)mode;
        record.limit = (uint32_t)limit;
        ends_parse(ends, &record.keeps);
        ledger_put(ledger, &record);
    }
    json_decref(root);
}

static void line_write(void *out, const struct ledger_record *record) {
    usec to_wall = clock_wall() - clock_now();
    json_t *ends = json_array();
    for (const struct keep_end *end = record->keeps.ends; end < record->keeps.ends + record->keeps.count;
         end++)
        json_array_append_new(ends,
                              json_pack("[II]", (json_int_t)end->at + to_wall, (json_int_t)end->places));
    json_t *root =
        json_pack("[ssIIIIo]", record->session, record->name, (json_int_t)record->epoch,
                  (json_int_t)record->token, (json_int_t)record->mode, (json_int_t)record->limit, ends);
    json_dumpf(root, out, JSON_COMPACT);
    fputc('\n', out);
    json_decref(root);
}

static bool all_write(FILE *out, void *ledger) {
    ledger_each(ledger, line_write, out);
    return !ferror(out);
}

static void output_close(struct keep_file *file) {
    if (file->out)
        fclose(file->out);
    file->out = NULL;
}

static void on_change(void *context, const struct ledger_record *record) {
    struct keep_file *file = context;
    size_t records = file->ledger->entries.count;
    if (file->out && ++file->lines <= 2 * records + SPARE_LINES) {
        line_write(file->out, record);
        if (fflush(file->out) == 0)
            return;
    }
    output_close(file);
    usec now = clock_now();
    if (now < file->retry_at)
        return;
    file->out = state_dir_replace(file->path, all_write, file->ledger) ? fopen(file->path, "ae") : NULL;
    file->lines = records;
    if (!file->out && !file->retry_at)
        log_line(LOG_WARNING,
                 "cannot write %s: %s; until that is mended, a restart of this daemon together with "
                 "Redis may lose keeps",
                 file->path, strerror(errno));
    file->retry_at = file->out ? 0 : now + RETRY;
}

void keep_file_open(struct keep_file *file, const struct conf *conf, struct ledger *ledger) {
    *file = (struct keep_file){.path = state_dir_path(conf, "keeps", "jsonl"), .ledger = ledger};
    FILE *in = fopen(file->path, "re");
    char *line = NULL;
    for (size_t size = 0; in && getline(&line, &size, in) > 0;)
        line_load(ledger, line);
    free(line);
    if (in)
        fclose(in);
    ledger->changed = on_change;
    ledger->context = file;
}

void keep_file_close(struct keep_file *file) {
    file->ledger->changed = NULL;
    output_close(file);
    free(file->path);
}
