/* The wire format: examples of each rule, and seeded round trips. */
#include "daemon/base/memory.h"
#include "proto/duration.h"
#include "proto/reply.h"
#include "proto/request.h"
#include "proto/text.h"
#include "proto/words.h"

#include <check.h>
#include <stdio.h>

static char buffer[2 * LINE_BUFFER_SIZE];
static struct request_line request;
static struct refusal refusal;
static struct reply reply;

static bool parse(const char *line) {
    snprintf(buffer, sizeof buffer, "%s", line);
    return request_parse(buffer, strlen(buffer), &request, &refusal);
}

static bool parse_reply(const char *line) {
    snprintf(buffer, sizeof buffer, "%s", line);
    return reply_parse(buffer, &reply);
}

/* `start`, then `count` times `filler`. */
static const char *padded(const char *start, const char *filler, size_t count) {
    static char line[sizeof buffer];
    char *end = stpcpy(line, start);
    while (count--)
        end = stpcpy(end, filler);
    return line;
}

START_TEST(durations_are_honoured_to_the_millisecond) {
    static const struct {
        const char *text;
        int64_t ms;
    } cases[] = {
        {"250ms", 250},
        {"1.5s", 1500},
        {"5m", 300000},
        {"2h", 7200000},
        {"1d", 86400000},
        {"7", 7000},
        {"0.5", 500},
        {".5", 500},
        {"0.0001", 1},
        {"0", 0},
        {"0.000ms", 0},
        {"1.001", 1001},
        {"0.1m", 6000},
        {"1.5ms", 2},
        {"007s", 7000},
        {"3650d", DURATION_MAX / MSEC},
        {"1.000000000000000000000000000001", 1001},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        usec duration = -1;
        ck_assert_msg(duration_parse(cases[i].text, &duration), "%s", cases[i].text);
        ck_assert_int_eq(duration, cases[i].ms * MSEC);
    }
}
END_TEST

START_TEST(other_durations_are_errors) {
    static const char *const cases[] = {
        "",   ".",   "s",   "-1", "-0", "+1",    "nan",   "inf",   "1e30",       "0x10",
        " 1", "1 s", "1,5", "1M", "1w", "1.2.3", "1m30s", "3651d", "3650.0001d", "18446744073709551617ms",
    };
    usec duration;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_msg(!duration_parse(cases[i], &duration), "%s", cases[i]);
}
END_TEST

START_TEST(numbers_stop_at_their_bound) {
    uint64_t number;
    ck_assert(number_parse("18446744073709551615", UINT64_MAX, &number) && number == UINT64_MAX);
    ck_assert(!number_parse("18446744073709551616", UINT64_MAX, &number));
    ck_assert(!number_parse("2", 1, &number));
    ck_assert(!number_parse("", 1, &number));
    ck_assert(!number_parse("1x", 1, &number));
}
END_TEST

START_TEST(only_strict_utf8_passes) {
    ck_assert(text_is_utf8("a\x01\xC3\xA9\xE2\x82\xAC\xF4\x8F\xBF\xBF"));
    static const char *const cases[] = {
        "\x80",         "\xC0\x80",         "\xC3", "\xE0\x9F\xBF",    "\xED\xA0\x80",
        "\xE2\x82\x61", "\xF4\x90\x80\x80", "\xFF", "\xF0\x8F\xBF\xBF"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_msg(!text_is_utf8(cases[i]), "case %zu", i);
}
END_TEST

START_TEST(printable_text_cannot_steer_a_terminal) {
    char out[64];
    ck_assert_str_eq(text_printable(out, sizeof out, "a b%\xC3\xA9"), "a b%\xC3\xA9");
    ck_assert_str_eq(text_printable(out, sizeof out, "\x1B[2J\n\x7F\xC2\x9B\xE2\x80\xA8\xFF"),
                     "%1B[2J%0A%7F%C2%9B%E2%80%A8%FF");
    ck_assert_str_eq(text_printable(out, 3, "a\xC3\xA9"), "a");
    ck_assert_str_eq(text_printable(out, 4, "a\n"), "a");
}
END_TEST

START_TEST(words_read_back_as_their_values) {
    enum mode mode;
    enum loss loss;
    enum error_code error;
    for (enum mode each = 0; each <= MODE_SEMAPHORE; each++)
        ck_assert(mode_parse(mode_word(each), &mode) && mode == each);
    for (enum loss each = 0; each < LOSSES; each++)
        ck_assert(loss_parse(loss_word(each), &loss) && loss == each);
    for (enum error_code each = 1; each < ERROR_CODES; each++)
        ck_assert(error_parse(error_word(each), &error) && error == each);
    ck_assert(!error_parse("", &error));
    ck_assert(!loss_parse("takenx", &loss));
}
END_TEST

START_TEST(request_takes_any_case_and_spacing) {
    ck_assert(
        parse(" @t\tlOcK  a%20b=c Wait=5s LEASE=1 keep=0 Mode=shared and=%3d and=z owner=o note=x%0Ay "));
    ck_assert_int_eq(request.verb, VERB_LOCK);
    ck_assert_str_eq(request.args.tag, "t");
    ck_assert_int_eq(request.args.name_count, 3);
    ck_assert_str_eq(request.args.names[0], "a b=c");
    ck_assert_str_eq(request.args.names[1], "=");
    ck_assert(request.args.wait == 5 * SEC && request.args.lease == SEC && request.args.keep == 0);
    ck_assert_int_eq(request.args.mode, MODE_SHARED);
    ck_assert_str_eq(request.args.owner, "o");
    ck_assert_str_eq(request.args.note, "x\ny");
}
END_TEST

START_TEST(absent_options_have_their_defaults) {
    ck_assert(parse("LOCK a"));
    ck_assert(request.args.wait == NEVER && request.args.lease == 0 && request.args.keep == -1);
    ck_assert(parse("TRY a limit=3"));
    ck_assert(request.args.wait == 0 && request.args.mode == MODE_SEMAPHORE && request.args.limit == 3);
    ck_assert(parse("LIST local=1") && request.local && !*request.args.names[0]);
    ck_assert(parse("CANCEL @7") && strcmp(request.args.names[0], "7") == 0);
}
END_TEST

START_TEST(name_may_look_like_an_option_only_if_escaped) {
    ck_assert(!parse("LOCK wait=5s"));
    ck_assert(!parse("UNLOCK Note=x"));
    ck_assert(!parse("BREAK now=1"));
    ck_assert(parse("LOCK wait%3D5s") && strcmp(request.args.names[0], "wait=5s") == 0);
    ck_assert(parse("LOCK waiting=5s"));
    ck_assert(parse("LOCK token=5"));
}
END_TEST

START_TEST(malformed_request_names_its_fault) {
    static const char *const cases[][2] = {
        {"FROB", "unknown verb 'FROB'"},
        {"@7", "verb is missing"},
        {"@ PING", "a tag is"},
        {"LOCK", "needs a name"},
        {"CANCEL", "needs a tag"},
        {"PING a", "unexpected word 'a'"},
        {"LOCK a b", "%20"},
        {"LOCK a frob=1", "no option frob="},
        {"CHECK a wait=1", "no option wait="},
        {"LOCK a wait=1 WAIT=2", "wait= is given twice"},
        {"LOCK a wait=-1", "wait= needs a duration"},
        {"LOCK a lease=0", "above 0"},
        {"LOCK a mode=semaphore", "mode= needs"},
        {"LOCK a limit=0", "limit= needs"},
        {"LOCK a limit=100001", "limit= needs"},
        {"LOCK a limit=2 mode=shared", "cannot be combined"},
        {"LOCK a and=", "and= needs a name"},
        {"LOCK a and=%61", "'a' is given twice"},
        {"LOCK a owner=", "owner= needs"},
        {"LOCK 100%", "hex digits"},
        {"LOCK a%0", "hex digits"},
        {"LOCK a%00b", "hex digits"},
        {"LOCK %FF", "UTF-8"},
        {"LOCK a note=\xC3", "UTF-8"},
        {"LOCK a\rb", "control byte"},
        {"TRY a wait=1", "never waits"},
        {"EXTEND a", "needs lease="},
        {"UNLOCK a keep=1", "keep=0 only"},
        {"BREAK a token=9007199254740992", "token= needs"},
        {"BREAK a now=yes", "0 or 1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_msg(!parse(cases[i][0]), "%s", cases[i][0]);
        ck_assert_int_eq(refusal.error, ERROR_BAD_REQUEST);
        ck_assert_msg(strstr(refusal.sentence, cases[i][1]), "%s: %s", cases[i][0], refusal.sentence);
    }
}
END_TEST

START_TEST(nul_does_not_shorten_a_name) {
    char line[] = "@1 LOCK a\0b";
    ck_assert(!request_parse(line, sizeof line - 1, &request, &refusal));
    ck_assert_str_eq(request.args.tag, "1");
}
END_TEST

static void assert_bound(const char *start, const char *filler, size_t count) {
    ck_assert_msg(parse(padded(start, filler, count)), "%s", refusal.sentence);
    ck_assert(!parse(padded(start, filler, count + 1)));
    ck_assert_int_eq(refusal.error, ERROR_TOO_LONG);
}

START_TEST(limits_are_exact_and_count_decoded_bytes) {
    assert_bound("LOCK ", "%20", NAME_SIZE_MAX);
    assert_bound("LOCK a note=", "%20", NOTE_SIZE_MAX);
    assert_bound("LOCK a owner=", "o", OWNER_SIZE_MAX);
    assert_bound("CANCEL ", "t", TAG_SIZE_MAX);
    assert_bound("@1 PING", " ", LINE_SIZE_MAX - strlen("@1 PING"));
    ck_assert_str_eq(request.args.tag, "1");

    char line[1024] = "LOCK 0";
    for (int count = 2; count <= NAMES_MAX + 1; count++) {
        sprintf(line + strlen(line), " and=%d", count);
        ck_assert_int_eq(parse(line), count <= NAMES_MAX);
    }
    ck_assert_int_eq(refusal.error, ERROR_TOO_LONG);
}
END_TEST

START_TEST(replies_are_read_with_their_fields) {
    uint64_t tokens[2];
    usec valid;
    ck_assert(parse_reply("@7 OK token=5,6 later count=1 bad=% valid_ms=20 note=a%20b"));
    ck_assert(reply.kind == REPLY_OK && strcmp(reply.tag, "7") == 0);
    ck_assert(reply_tokens(&reply, tokens, 2) == 2 && tokens[0] == 5 && tokens[1] == 6);
    ck_assert_int_eq(reply_tokens(&reply, tokens, 1), 0);
    ck_assert(reply_ms(&reply, "valid_ms", &valid) && valid == 20 * MSEC);
    ck_assert_str_eq(reply_text(&reply, "note"), "a b");
    ck_assert_ptr_null(reply_text(&reply, "bad"));

    ck_assert(parse_reply("ERR not-held you do not hold a=b"));
    ck_assert(reply.kind == REPLY_ERROR && reply.error == ERROR_NOT_HELD);
    ck_assert_str_eq(reply.message, "you do not hold a=b");
    ck_assert(parse_reply("* LOST token%3D1 token=2 reason=taken"));
    ck_assert(reply.kind == REPLY_LOST && strcmp(reply.name, "token=1") == 0);
    ck_assert_str_eq(reply_text(&reply, "token"), "2");
}
END_TEST

START_TEST(later_versions_are_tolerated_and_other_protocols_are_not) {
    ck_assert(parse_reply("* NEWS 100% of it") && reply.kind == REPLY_NOTICE);
    ck_assert(parse_reply("ERR novel trouble") && reply.error == ERROR_UNAVAILABLE);
    static const char *const cases[] = {"", "@1", "+OK", "OKAY", "ERR", "* LOST", "HTTP/1.1 400"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        ck_assert_msg(!parse_reply(cases[i]), "%s", cases[i]);
}
END_TEST

START_TEST(line_that_does_not_fit_is_not_sent_short) {
    for (size_t size = 0; size <= 12; size++) {
        char *exact = must(malloc(size + !size));
        struct line line = line_begin(exact, size, "1", "OK");
        line_text(&line, "k", " ");
        ck_assert_int_eq(line_end(&line), size == 12 ? 12 : 0);
        free(exact);
    }
}
END_TEST

START_TEST(validity_rounds_down_and_options_round_up) {
    struct line line = line_begin(buffer, sizeof buffer, NULL, "OK");
    line_ms(&line, "a", 1999);
    line_ms(&line, "b", -5 * SEC);
    line_duration(&line, "c", 1001);
    line_duration(&line, "d", 0);
    buffer[line_end(&line)] = '\0';
    ck_assert_str_eq(buffer, "OK a=1 b=0 c=2ms d=0ms\n");
}
END_TEST

static unsigned short seed[3] = {1, 2, 3};

static size_t pick(size_t count) {
    return (size_t)nrand48(seed) % count;
}

static void text_invent(char *out, size_t least) {
    static const char *const pieces[] = {"a",     " ",    "%",        "%41",      "=",
                                         "wait=", "now=", "@",        "\n",       "\t",
                                         "\x7F",  "*",    "\xC3\xA9", "\xC2\x85", "\xE2\x80\xA8"};
    *out = '\0';
    for (size_t count = least + pick(6); count; count--)
        out = stpcpy(out, pieces[pick(COUNT_OF(pieces))]);
}

static void assert_safe(const char *line) {
    char shown[TEXT_ESCAPED_SIZE(1024)];
    ck_assert_str_eq(text_printable(shown, sizeof shown, line), line);
}

START_TEST(any_request_reads_back_as_written) {
    for (int round = 0; round < 3000; round++) {
        char texts[4][64];
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            text_invent(texts[i], i < 2);
        struct request_line sent;
        request_init(&sent, VERB_LOCK);
        sent.args = (struct lock_args){
            .task = "",
            .tag = pick(2) ? "t%1" : "",
            .names = {texts[0], texts[1]},
            .name_count = 1 + (strcmp(texts[0], texts[1]) != 0),
            .owner = texts[2],
            .note = texts[3],
            .mode = (enum mode)pick(3),
            .wait = pick(2) ? NEVER : (usec)pick(3) * MSEC,
            .lease = (usec)pick(3) * SEC,
            .keep = pick(2) ? -1 : (usec)pick(3) * SEC,
        };
        sent.args.limit = sent.args.mode == MODE_SEMAPHORE ? 1 + pick(PLACES_MAX) : 0;
        size_t length = request_write(&sent, buffer, sizeof buffer);
        buffer[--length] = '\0';
        assert_safe(buffer);
        ck_assert_msg(request_parse(buffer, length, &request, &refusal), "%s", refusal.sentence);

        const struct lock_args *a = &sent.args;
        const struct lock_args *b = &request.args;
        ck_assert(a->name_count == b->name_count && a->mode == b->mode && a->limit == b->limit &&
                  a->wait == b->wait && a->lease == b->lease && a->keep == b->keep);
        ck_assert(!strcmp(a->tag, b->tag) && !strcmp(a->owner, b->owner) && !strcmp(a->note, b->note));
        for (size_t i = 0; i < a->name_count; i++)
            ck_assert_str_eq(a->names[i], b->names[i]);
    }
}
END_TEST

START_TEST(any_bytes_travel_safely_in_a_notice) {
    for (int round = 0; round < 3000; round++) {
        char name[9] = "";
        for (size_t i = 0, length = 1 + pick(8); i < length; i++)
            name[i] = (char)(1 + pick(255));
        struct line line = line_begin(buffer, sizeof buffer, NULL, "* LOST");
        line_name(&line, name);
        line_text(&line, "owner", name);
        buffer[line_end(&line) - 1] = '\0';
        assert_safe(buffer);
        ck_assert(reply_parse(buffer, &reply));
        ck_assert(!strcmp(reply.name, name) && !strcmp(reply_text(&reply, "owner"), name));
    }
}
END_TEST

START_TEST(damaged_request_is_refused_in_safe_words) {
    for (int round = 0; round < 3000; round++) {
        char line[] = "@7 LOCK a%20b wait=1.5s and=c note=hi limit=2";
        for (int i = 0; i < 3; i++)
            line[pick(sizeof line - 1)] = (char)pick(256);
        if (!request_parse(line, sizeof line - 1, &request, &refusal))
            assert_safe(refusal.sentence);
        assert_safe(request.args.tag);
    }
}
END_TEST

static void assert_documented(const char *page, const char *format_start, const char *word, const char *end) {
    char row[64];
    snprintf(row, sizeof row, "%s%s%s", format_start, word, end);
    ck_assert_msg(strstr(page, row), "docs/protocol.md lacks \"%s\"", row);
}

START_TEST(manual_agrees_with_the_tables) {
    static char page[64 * 1024];
    FILE *file = fopen("docs/protocol.md", "r");
    ck_assert(file && fread(page, 1, sizeof page - 1, file));
    fclose(file);
    for (enum verb verb = 0; verb < VERBS; verb++) {
        const struct verb_spec *spec = verb_spec(verb);
        static const char *const subjects[] = {"", " name", " [name]", " [prefix]", " tag", " secret"};
        char row[256];
        char *end = row + sprintf(row, "\n| `%s%s` |", spec->word, subjects[spec->subject]);
        for (enum option_key option = 0; option < OPTIONS; option++)
            if (spec->options & OPTION_BIT(option))
                end += sprintf(end, " `%s`", option_spec(option)->key);
        memcpy(end, " |", sizeof " |");
        ck_assert_msg(strstr(page, row), "docs/protocol.md lacks the row %s", row);
    }
    for (enum option_key option = 0; option < OPTIONS; option++)
        assert_documented(page, "\n| `", option_spec(option)->key, "=");
    for (enum error_code error = 1; error < ERROR_CODES; error++)
        assert_documented(page, "\n| `", error_word(error), "` |");
    for (enum loss loss = 0; loss < LOSSES; loss++)
        assert_documented(page, "\n| `", loss_word(loss), "` |");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("proto");
    TCase *tests = tcase_create("proto");
    tcase_add_test(tests, durations_are_honoured_to_the_millisecond);
    tcase_add_test(tests, other_durations_are_errors);
    tcase_add_test(tests, numbers_stop_at_their_bound);
    tcase_add_test(tests, only_strict_utf8_passes);
    tcase_add_test(tests, printable_text_cannot_steer_a_terminal);
    tcase_add_test(tests, words_read_back_as_their_values);
    tcase_add_test(tests, request_takes_any_case_and_spacing);
    tcase_add_test(tests, absent_options_have_their_defaults);
    tcase_add_test(tests, name_may_look_like_an_option_only_if_escaped);
    tcase_add_test(tests, malformed_request_names_its_fault);
    tcase_add_test(tests, nul_does_not_shorten_a_name);
    tcase_add_test(tests, limits_are_exact_and_count_decoded_bytes);
    tcase_add_test(tests, replies_are_read_with_their_fields);
    tcase_add_test(tests, later_versions_are_tolerated_and_other_protocols_are_not);
    tcase_add_test(tests, line_that_does_not_fit_is_not_sent_short);
    tcase_add_test(tests, validity_rounds_down_and_options_round_up);
    tcase_add_test(tests, any_request_reads_back_as_written);
    tcase_add_test(tests, any_bytes_travel_safely_in_a_notice);
    tcase_add_test(tests, damaged_request_is_refused_in_safe_words);
    tcase_add_test(tests, manual_agrees_with_the_tables);
    suite_add_tcase(suite, tests);
    return suite;
}
