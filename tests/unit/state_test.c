/* The state that an upgrade passes on, as a stored sample of each format. */
#include "daemon/core/claim.h"
#include "daemon/core/records.h"
#include "daemon/server/query.h"
#include "daemon/upgrade/state.h"
#include "tests/fuzz/fuzz.h"

#include <check.h>

static char sample[4096];
static size_t sample_size;
static char error[CONF_ERROR_SIZE];
static struct conf conf = {.namespace = (char[]){"lockd"}, .lease = 30 * SEC};

static void sample_read(int format) {
    char path[64];
    snprintf(path, sizeof path, "tests/fuzz/corpus/state/format-%d", format);
    FILE *file = fopen(path, "r");
    ck_assert_ptr_nonnull(file);
    sample_size = fread(sample, 1, sizeof sample, file);
    fclose(file);
}

static bool preflight(size_t size) {
    struct state_head head;
    return state_preflight(&(struct serializer){.source = sample, .size = size}, &head, &conf, error);
}

static void claim_describe(void *description, const struct claim_view *claim) {
    sprintf(strchr(description, '\0'), "[%s owner=%s note=%s]", claim->waiting ? "waits" : "holds",
            claim->owner, claim->note);
}

START_TEST(each_format_is_read) {
    sample_read(_i);
    struct serializer serializer = {.source = sample, .size = sample_size};
    struct state_head head;
    struct daemon daemon;
    ck_assert_msg(state_load_head(&serializer, &head, error), "%s", error);
    ck_assert(daemon_init(&daemon, &conf, head.host_id, error));
    ck_assert_msg(state_load_body(&serializer, &head, &daemon, false, error), "%s", error);

    ck_assert_int_eq(server_counts(daemon.server)->connections, 4);
    ck_assert_int_eq(server_counts(daemon.server)->watchers, 1);
    ck_assert_int_eq(core_counts(daemon.core).holders, 7);
    char description[256] = "";
    core_visit(daemon.core, "x", (struct visit_limits){9, 9}, claim_describe, description, head.saved_at);
    ck_assert_str_eq(description, "[holds owner= note=hello][waits owner= note=][waits owner=2 note=]");
    daemon_close(&daemon);
}
END_TEST

START_TEST(later_format_is_refused_by_its_number) {
    sample_read(STATE_FORMAT);
    sample[1 + sizeof "lockd state"] = STATE_FORMAT + 1;
    ck_assert(!preflight(sample_size));
    ck_assert_msg(strstr(error, "format"), "%s", error);
}
END_TEST

START_TEST(state_of_any_other_length_is_refused) {
    sample_read(_i);
    for (size_t size = 0; size < sample_size + 3; size++)
        ck_assert_int_eq(preflight(size), size == sample_size);
}
END_TEST

START_TEST(damaged_state_is_loaded_or_refused_without_harm) {
    sample_read(_i);
    for (size_t i = 0; i < sample_size; i++)
        for (int bit = 1; bit <= 2; bit++) {
            sample[i] ^= (char)bit;
            fuzz_state((const uint8_t *)sample, sample_size);
            sample[i] ^= (char)bit;
        }
}
END_TEST

static struct record_bytes record_make(char *bytes, enum record_kind kind, uint64_t id, const char *owner) {
    static const uint64_t numbers[TAGS] = {[TAG_CLIENT] = 100,
                                           [TAG_MODE] = MODE_SEMAPHORE,
                                           [TAG_LIMIT] = 2,
                                           [TAG_STATE] = CLAIM_HELD,
                                           [TAG_TOKEN] = 7,
                                           [TAG_COUNT] = 1,
                                           [TAG_LEASE_ID] = 7,
                                           [TAG_ENDS] = 9 * SEC,
                                           [TAG_RECORDED_UNTIL] = 9 * SEC,
                                           [TAG_VALID_UNTIL] = 9 * SEC};
    char *at = record_put(bytes + 1, TAG_ID, id);
    *bytes = (char)kind;
    for (unsigned tag = 0; tag < TAGS; tag++)
        at = record_put(at, tag, numbers[tag]);
    at = record_put_text(record_put_text(at, TAG_NAME, "x"), TAG_OWNER, owner);
    return (struct record_bytes){bytes, (size_t)(at - bytes)};
}

START_TEST(keep_with_two_holders_is_refused) {
    static const enum record_kind kinds[] = {RECORD_CLIENT, RECORD_SESSION, RECORD_KEEP, RECORD_CLAIM,
                                             RECORD_CLAIM};
    char bytes[COUNT_OF(kinds)][256];
    struct record_bytes records[COUNT_OF(kinds)];
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        records[i] = record_make(bytes[i], kinds[i], 100 + i, i % 2 ? "a" : "b");
    struct daemon daemon;
    ck_assert(daemon_init(&daemon, &conf, NULL, error));
    ck_assert_int_eq(
        core_load(daemon.core, &(struct saved_state){records, .count = COUNT_OF(kinds) - (size_t)_i}, SEC),
        _i);
    daemon_close(&daemon);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("state");
    TCase *tests = tcase_create("state");
    tcase_add_loop_test(tests, each_format_is_read, 1, STATE_FORMAT + 1);
    tcase_add_test(tests, later_format_is_refused_by_its_number);
    tcase_add_loop_test(tests, state_of_any_other_length_is_refused, 1, STATE_FORMAT + 1);
    tcase_add_loop_test(tests, damaged_state_is_loaded_or_refused_without_harm, 1, STATE_FORMAT + 1);
    tcase_add_loop_test(tests, keep_with_two_holders_is_refused, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
