/* Gives any bytes to the readers of a journal's file and of its records. */
#include "daemon/core/batches.h"
#include "daemon/core/saved.h"
#include "daemon/journal/journal_file.h"
#include "tests/fuzz/fuzz.h"

#include <sys/param.h>

static void ignore_event(void *context, const struct lock_event *event) {
    (void)context;
    (void)event;
}

static enum liveness probe(void *context, uint32_t slot) {
    (void)context;
    return (enum liveness)(slot % 3);
}

static void ignore_record(void *context, const char *bytes, size_t size) {
    (void)context;
    (void)bytes;
    (void)size;
}

/* A core that has loaded must be able to save itself, and to let time pass. */
static void load(const struct record_bytes *records, size_t count) {
    static char prefix[] = "r", *const redisson_names[] = {prefix, NULL};
    struct core_config config = {.timing = timing_for(30 * SEC),
                                 .member = "0123456789ab",
                                 .redisson_names = redisson_names,
                                 .key_prefix = "lockd:{"};
    struct core *core = core_new(&config, &(struct core_sink){.event = ignore_event, .probe = probe});
    if (core_load(core, &(struct saved_state){records, count, .slots_known = true, .last_batch = 1}, SEC)) {
        core_finish_leavers(core, SEC);
        core_save_all(core, &(struct recorder){.write = ignore_record});
        core_set_link(core, 0, (struct link_news){0}, SEC);
        for (usec now = SEC; now < INT64_C(1) << 56; now *= 16) {
            core_expire(core, now);
            struct batch *batch = core_next_batch(core, now, now);
            if (batch)
                core_batch_failed(core, batch, "no answer", now);
        }
    }
    core_free(core);
}

int fuzz_journal(const uint8_t *data, size_t size) {
    char *file = fuzz_copy(data, size);
    size_t count;
    free(journal_records((const struct journal_header *)file, size, &count));

    /* No mutation would get past the checksums, so the records are taken without them. */
    struct record_bytes *records = memory_new((size / 8 + 1) * sizeof *records);
    count = 0;
    for (size_t at = sizeof(struct journal_header); at + 8 <= size; at += 8 + records[count++].size) {
        uint32_t length;
        memcpy(&length, file + at, sizeof length);
        records[count] = (struct record_bytes){file + at + 8, MIN(length, size - at - 8)};
    }
    load(records, count);
    free(records);
    free(file);
    return 0;
}
