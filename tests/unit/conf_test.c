/* Settings: the file as people save it, flags, URLs, errors, and the references that describe them. */
#include "conf/conf.h"
#include "conf/settings.h"
#include "daemon/base/memory.h"
#include "tests/support/rig.h"

#include <check.h>
#include <fnmatch.h>
#include <syslog.h>

static struct conf conf;
static char error[CONF_ERROR_SIZE];

#define load(content, ...) load_with(content, WORDS(__VA_ARGS__))
static enum conf_action load_with(const char *content, const char *const *flags) {
    const char *path = scratch_path("lockd.conf");
    file_write(path, content);
    const char *const *argv = words_join(WORDS("lockd", "-c", path), flags);
    int argc = 0;
    while (argv[argc])
        argc++;
    conf_free(&conf);
    return conf_load(&conf, argc, (char *const *)argv, error);
}

#define assert_loads(...) ck_assert_msg(load(__VA_ARGS__) == CONF_RUN, "%s", error)
#define assert_holds(whole, part) ck_assert_msg(strstr(whole, part), "no \"%s\" in: %.300s", part, whole)

START_TEST(empty_file_gives_the_defaults) {
    assert_loads("");
    ck_assert_str_eq(conf.socket, "/run/lockd/lockd.sock");
    ck_assert_str_eq(conf.redis.display, "redis://127.0.0.1:6379");
    ck_assert_str_eq(conf.namespace, "lockd");
    ck_assert_int_eq(conf.lease, 30 * SEC);
    ck_assert_int_eq(conf.log_level, LOG_INFO);
    ck_assert_uint_eq(conf.admin_gid, (gid_t)-1);
    ck_assert(!conf.standalone && !conf.metrics_listen.host && !conf.redis.password);
    ck_assert(*conf.host_name && *conf.state_dir == '/');
}

static const char *const saved_files[] = {
    "lease = 5s\nhost_name = a b#c\n",
    "\xef\xbb\xbflease = 5s\nhost_name = a b#c\n",
    "\xef\xbb\xbf# comment\r\n\r\nlease = 5s\r\nhost_name = a b#c\r\n",
    "# comment\rlease = 5s\rhost_name = a b#c\r",
    "  lease = 5s\n\t  host_name\t=\ta b#c \t\n",
    "LEASE=5s\nHost-Name=a b#c\n",
    "lease = \"5s\"\nhost_name = 'a b#c'\n",
    "lease = 5s # short\nhost_name = \"a b#c\"\t; it's ours\n",
    "lease = 5\nmetrics_listen = # off\n  ; comment\nhost_name = a b#c",
};

START_TEST(file_reads_the_same_however_it_was_saved) {
    assert_loads(saved_files[_i]);
    ck_assert_int_eq(conf.lease, 5 * SEC);
    ck_assert_str_eq(conf.host_name, "a b#c");
}

START_TEST(quotes_keep_what_looks_like_a_comment) {
    assert_loads("host_name = \" a # b ; c \" # d");
    ck_assert_str_eq(conf.host_name, " a # b ; c ");
}

START_TEST(long_url_is_read_whole) {
    const char *password = text("%020000d", 7);
    assert_loads(text("redis = redis://:%s@h\nlease = 2s\n", password));
    ck_assert(strcmp(conf.redis.password, password) == 0);
    ck_assert_int_eq(conf.lease, 2 * SEC);
}

START_TEST(flags_win_over_the_file) {
    assert_loads("lease = 5s\nmetrics_listen = h:1\nnamespace = n", "--lease", "2m", "--metrics-listen=");
    ck_assert_int_eq(conf.lease, 120 * SEC);
    ck_assert_ptr_null(conf.metrics_listen.host);
    ck_assert_str_eq(conf.namespace, "n");
}

START_TEST(variables_win_over_the_file_and_flags_over_them) {
    setenv("LOCKD_LEASE", "7s", true);
    setenv("LOCKD_NAMESPACE", "variable", true);
    setenv("LOCKD_REDIS", "redis://:pw@h\n", true);
    setenv("LOCKD_METRICS_LISTEN", "", true);
    setenv("LOCKD_REDIS_PORT", "tcp://127.0.0.1:6379", true);
    assert_loads("lease = 5s\nmetrics_listen = h:1\nnamespace = file", "--namespace", "flag");
    ck_assert_int_eq(conf.lease, 7 * SEC);
    ck_assert_str_eq(conf.namespace, "flag");
    ck_assert_str_eq(conf.redis.display, "redis://h:6379");
    ck_assert_ptr_null(conf.metrics_listen.host);
    assert_loads("", "--standalone");

    setenv("LOCKD_STANDALONE", "yes", true);
    ck_assert_int_eq(load(""), CONF_ERROR);
    assert_holds(error, "LOCKD_REDIS cannot be used with standalone");
    unsetenv("LOCKD_STANDALONE");
    setenv("LOCKD_REDIS", "", true);
    ck_assert_int_eq(load(""), CONF_ERROR);
    ck_assert_str_eq(error, "LOCKD_REDIS needs a value");
}

START_TEST(exported_socket_moves_only_a_daemon_that_names_none) {
    setenv("LOCKD_SOCKET", "/exported", true);
    assert_loads("socket = /file");
    ck_assert_str_eq(conf.socket, "/file");
    assert_loads("");
    ck_assert_str_eq(conf.socket, "/exported");
    setenv("LOCKD_SOCKET", "", true);
    assert_loads("");
    ck_assert_str_eq(conf.socket, "/run/lockd/lockd.sock");
}

START_TEST(check_reports_each_setting_with_its_origin_and_no_password) {
    setenv("LOCKD_REDIS", "redis://u@h?password=secret", true);
    ck_assert_int_eq(load("\nlease = 5s", "--check", "--socket-mode=666"), CONF_CHECK);
    for (const char *const *line =
             WORDS("*lease = 5s  *# /*/lockd.conf:2\n*", "*socket_mode = 666  *# --socket-mode\n*",
                   "*redis = redis://u@h:6379  *# LOCKD_REDIS, with a password*",
                   "*namespace = lockd  *# default\n*");
         *line; line++)
        ck_assert_msg(fnmatch(*line, conf.report, 0) == 0, "no %s in: %s", *line, conf.report);
    ck_assert_int_eq(text_count(conf.report, "\n"), SETTINGS);
    ck_assert_ptr_null(strstr(conf.report, "secret"));
}

START_TEST(standalone_flag_sets_aside_the_files_redis) {
    assert_loads("redis = redis://:p@h\nsentinels = a\nsentinel_name = m", "--standalone");
    ck_assert(conf.standalone && !conf.sentinels.count && !conf.redis.password);
}

START_TEST(help_and_version_need_no_valid_file) {
    ck_assert_int_eq(load("rubbish", "--help"), CONF_HELP);
    ck_assert_int_eq(load("rubbish", "--version"), CONF_VERSION);
    ck_assert_int_eq(load("rubbish", "--check"), CONF_ERROR);
    ck_assert_int_eq(load("", "--check"), CONF_CHECK);
}

static const struct {
    const char *url, *display, *password;
} urls[] = {
    {"redis://h", "redis://h:6379", NULL},
    {"REDIS://h:7/", "redis://h:7", NULL},
    {"redis://:p%40:+w@h_1/3", "redis://h_1:6379/3", "p@:+w"},
    {"rediss://u%20v:pw@[::1]:6380", "rediss://u v@[::1]:6380", "pw"},
    {"redis://u:@10.0.0.1", "redis://u@10.0.0.1:6379", ""},
    {"unix:///run/a%20b/r.sock", "unix:///run/a b/r.sock", NULL},
    {"unix:/r.sock", "unix:///r.sock", NULL},
    {"unix://u:pw@/r.sock?db=2", "unix://u@/r.sock?db=2", "pw"},
    {"redis://:a^{b}|[c] \u00e9@d@h", "redis://h:6379", "a^{b}|[c] \u00e9@d"},
    {"rediss://:pw=@h:6380/0?ssl_cert_reqs=required", "rediss://h:6380", "pw="},
    {"rediss://h?ssl_cert_reqs=CERT_REQUIRED&socket_timeout=5&", "rediss://h:6379", NULL},
    {"redis://h/?db=4&ssl=True&username=u&password=p%26+w", "rediss://u@h:6379/4", "p&+w"},
    {"valkeys://default:pw@h", "rediss://default@h:6379", "pw"},
    {"redis+unix:///a@b.sock?db=1&pass=pw", "unix:///a@b.sock?db=1", "pw"},
};

START_TEST(url_is_taken_apart_and_shown_without_its_password) {
    assert_loads("", "--redis", urls[_i].url);
    ck_assert_str_eq(conf.redis.display, urls[_i].display);
    ck_assert_pstr_eq(conf.redis.password, urls[_i].password);
}

START_TEST(lists_are_split_and_trimmed) {
    assert_loads("sentinels = a:1 , [::1]:2,b\nsentinel_name = m\nredisson_names = x y, z:");
    ck_assert_uint_eq(conf.sentinels.count, 3);
    ck_assert_str_eq(conf.sentinels.items[1].host, "::1");
    ck_assert_int_eq(conf.sentinels.items[1].port, 2);
    ck_assert_int_eq(conf.sentinels.items[2].port, 26379);
    ck_assert_str_eq(conf.redisson_names.items[0], "x y");
    ck_assert_str_eq(conf.redisson_names.items[1], "z:");
    ck_assert_ptr_null(conf.redisson_names.items[2]);
}

START_TEST(password_file_is_one_line_however_it_ends) {
    const char *path = scratch_path("password");
    for (const char *const *saved = WORDS(" p#%w", " p#%w\n", "\xef\xbb\xbf p#%w\r\n\r\n"); *saved; saved++) {
        file_write(path, *saved);
        assert_loads("redis = redis://u@h", "--redis-password-file", path);
        ck_assert_str_eq(conf.redis.password, " p#%w");
    }
    for (const char *const *saved = WORDS("", "\n", "a\nb\n"); *saved; saved++) {
        file_write(path, *saved);
        ck_assert_int_eq(load("", "--redis-password-file", path), CONF_ERROR);
    }
}

static const struct {
    const char *file, *flag, *error;
} mistakes[] = {
    {"\r\n# c\r\nleese = 1", NULL, "lockd.conf:3: unknown key 'leese'"},
    {"a\033[2J = 1", NULL, "unknown key 'a%1B[2J'"},
    {"lease = 1\n\nLease = 1", "--lease=2", "lockd.conf:3: lease is already set on line 1"},
    {"lease = 1\nsecret\nlease = 1", NULL, "lockd.conf:2: expected key = value"},
    {"[lockd]\nlease = 1", NULL, "takes no [section]"},
    {"redis = \"redis://:secret@h", NULL, "lockd.conf:1: redis starts with a quote"},
    {"\nlease = 999ms", NULL, "lockd.conf:2: lease must be 1s at least"},
    {"lease = 1e30", NULL, "lease needs a duration"},
    {"lease =", NULL, "lease needs a value"},
    {"namespace = a{b}", NULL, "namespace may not hold"},
    {"namespace = a*", NULL, "namespace may not hold"},
    {"namespace = a\tb", NULL, "no control characters"},
    {"namespace =\u00a0a", NULL, "lockd.conf:1: namespace has a no-break space"},
    {"namespace = \u201ca\u201d", NULL, "curly quotes"},
    {"max_locks = 0", NULL, "max_locks must be a whole number"},
    {"log_level = loud", NULL, "log_level must be"},
    {"admin_group = no-such-group", NULL, "admin_group names a group that does not exist"},
    {"metrics_listen = 9479", NULL, "metrics_listen must be HOST:PORT"},
    {"redisson_names = a,", NULL, "empty item"},
    {"sentinels = a,A:26379", NULL, "names a sentinel twice"},
    {"sentinels = u:secret@a:1", NULL, "sentinels must be"},
    {"sentinels = a", NULL, "sentinels needs sentinel_name"},
    {"tls_ca_file = /dev/null", NULL, "TLS is off"},
    {"redis_password_file = secret", NULL, "redis_password_file names a file that does not exist"},
    {"redis = redis://:secret@h", "--redis-password-file=/dev/null", "has a password too"},
    {"standalone = yes", "--redis=redis://h", "--redis cannot be used with standalone"},
    {"redis = redis://secret@h", NULL, "has a user but no password"},
    {"redis = redis://u:1#secret@h", NULL, "write them as %2F %3F %23"},
    {"redis = redis://u:1/secret@h", NULL, "write them as %2F %3F %23"},
    {"redis = redis://u:1?secret=1@h", NULL, "write them as %2F %3F %23"},
    {"redis = redis://:secret%00@h", NULL, "a % itself as %25"},
    {"redis = redis://:5%secret@h", NULL, "a % itself as %25"},
    {"redis = redis://h?password=secret%00", NULL, "may not hold %00"},
    {"redis = redis://h?password=a&secret=b", NULL, "write & as %26"},
    {"redis = redis://h?password={secret}", NULL, "write it as %XX"},
    {"redis = redis://:secret@h?password=secret", NULL, "the password twice"},
    {"redis = redis://h:65536", NULL, "has a port that is not"},
    {"redis = redis://u:secret", NULL, "malformed host or port"},
    {"redis = redis://:secret@", NULL, "has no host"},
    {"redis = redis://:secret@a:1,b:2", NULL, "has a list where its host should be"},
    {"redis = redis://h/secret", NULL, "database that is not a number"},
    {"redis = redis://h/1?db=2", NULL, "two databases"},
    {"redis = redis://h?colour=secret", NULL, "has the option colour"},
    {"redis = rediss://h?ssl=false", NULL, "does not fit its scheme"},
    {"redis = rediss://:secret@h?ssl_cert_reqs=none", NULL, "set tls_ca_file and tls_server_name"},
    {"redis = rediss://:secret@h/#insecure", NULL, "set tls_ca_file and tls_server_name"},
    {"redis = rediss://h?ssl_ca_certs=/ca.pem", NULL, "set tls_ca_file instead"},
    {"redis = redis+sentinel://:secret@a:1,b:2/main", NULL, "set sentinels = "},
    {"redis = https://secret.example", NULL, "HTTP scheme"},
    {"redis = h:6380,password=secret,ssl=True", NULL, ".NET connection string"},
    {"", "--redis='redis://:secret@h'", "without quotes"},
    {"redis = h:6379", NULL, "redis must look like"},
    {"redis = redis:6379", NULL, "needs its ://"},
    {"redis = unix://run/r.sock", NULL, "after three slashes"},
    {"socket_mode = 0888", NULL, "three octal digits"},
    {"socket_mode = 4660", NULL, "three octal digits"},
    {"tls_server_name = h", NULL, "TLS is off"},
    {"sentinel_user = u", NULL, "sentinel_user needs sentinels"},
    {"secret\nleese = 1", NULL, "lockd.conf:1: expected key = value"},
    {"redis://:secret@h", NULL, "redis must look like"},
    {"", "--reddis=redis://:secret@h", "cannot use the flag --reddis "},
    {"", "redis://:secret@h", "argument 3 is not a flag"},
    {"", "--lease", "--lease needs a value"},
    {"", "--config=/nowhere/lockd.conf", "cannot read /nowhere/lockd.conf: No such file"},
    {"", "--config=/", "cannot read /: Is a directory"},
    {"", "--config=/dev/zero", "larger than 256 KiB"},
};

START_TEST(mistake_is_named_and_no_password_shown) {
    ck_assert_int_eq(load(mistakes[_i].file, mistakes[_i].flag), CONF_ERROR);
    assert_holds(error, mistakes[_i].error);
    ck_assert_ptr_null(strstr(error, "secret"));
}

START_TEST(references_list_each_setting_with_its_default) {
    const char *manual = file_read("docs/configuration.md"), *example = file_read("lockd.conf.example");
    for (const struct setting *setting = settings; setting < settings + SETTINGS; setting++) {
        const char *key = setting->key, *preset = setting->preset;
        assert_holds(manual, preset ? text("\n| `%s` | `%s` |", key, preset) : text("\n| `%s` | ", key));
        assert_holds(example, preset ? text("\n#%s = %s\n", key, preset) : text("\n#%s = ", key));
    }
    ck_assert_int_eq(text_count(manual, "\n| `"), SETTINGS);
    ck_assert_int_eq(text_count(example, " = "), SETTINGS);
    assert_loads(example);
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("conf");
    tcase_add_test(tests, empty_file_gives_the_defaults);
    tcase_add_loop_test(tests, file_reads_the_same_however_it_was_saved, 0, COUNT_OF(saved_files));
    tcase_add_test(tests, quotes_keep_what_looks_like_a_comment);
    tcase_add_test(tests, long_url_is_read_whole);
    tcase_add_test(tests, flags_win_over_the_file);
    tcase_add_test(tests, variables_win_over_the_file_and_flags_over_them);
    tcase_add_test(tests, exported_socket_moves_only_a_daemon_that_names_none);
    tcase_add_test(tests, check_reports_each_setting_with_its_origin_and_no_password);
    tcase_add_test(tests, standalone_flag_sets_aside_the_files_redis);
    tcase_add_test(tests, help_and_version_need_no_valid_file);
    tcase_add_loop_test(tests, url_is_taken_apart_and_shown_without_its_password, 0, COUNT_OF(urls));
    tcase_add_test(tests, lists_are_split_and_trimmed);
    tcase_add_test(tests, password_file_is_one_line_however_it_ends);
    tcase_add_loop_test(tests, mistake_is_named_and_no_password_shown, 0, COUNT_OF(mistakes));
    tcase_add_test(tests, references_list_each_setting_with_its_default);
    Suite *suite = suite_create("conf");
    suite_add_tcase(suite, tests);
    return suite;
}
