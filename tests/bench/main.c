/* The benchmark: lockd beside clients that call Redis directly, as ratios taken in one run. */
#include "tests/bench/bench.h"
#include "tests/bench/report.h"

#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static const char usage[] = "usage: bench [--runs N] [--seconds S] [--svg FILE] [PATTERN]...\n"
                            "Prints Markdown tables; progress goes to stderr.\n"
                            "  --runs N     alternating runs of each side, of which the median counts (5)\n"
                            "  --seconds S  the length of one run (0.4)\n"
                            "  --svg FILE   also draw the ratios\n"
                            "  PATTERN      only rows whose name contains it, such as network/hot or fleet\n";

bool options_select(const struct options *options, const char *row) {
    for (const char *const *filter = options->filters; *filter; filter++)
        if (fnmatch(text("*%s*", *filter), row, 0) == 0)
            return true;
    return !*options->filters;
}

static void start_sites(struct site sites[SITES]) {
    struct redis *redis = redis_start();
    struct relay *relay = relay_start(redis->port);
    relay_delay(relay, NETWORK_DELAY);
    sites[NETWORK] = (struct site){.name = "network", .redis = redis, .port = relay->port};
    sites[LOOPBACK] = (struct site){.name = "loopback", .redis = redis, .port = redis->port};
    for (int i = 0; i < HOSTS; i++) {
        sites[NETWORK].hosts[i] = host_launch(relay->url);
        sites[LOOPBACK].hosts[i] = host_launch(redis->url);
    }
    for (int i = 0; i < SITES * HOSTS; i++)
        host_await_ready(sites[i / HOSTS].hosts[i % HOSTS]);
}

static void lift_limits(void) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

int main(int argc, char **argv) {
    static const struct option flags[] = {{"runs", required_argument, NULL, 'r'},
                                          {"seconds", required_argument, NULL, 's'},
                                          {"svg", required_argument, NULL, 'c'},
                                          {0}};
    struct options options = {.runs = 5, .duration = 400 * MSEC};
    const char *chart_path = NULL;
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        if (flag == 'r')
            options.runs = (int)strtol(optarg, NULL, 10);
        else if (flag == 's')
            options.duration = (usec)(strtod(optarg, NULL) * SEC);
        else if (flag == 'c')
            chart_path = optarg;
        if (flag == '?' || options.runs < 1 || options.duration <= 0) {
            fputs(usage, stderr);
            return EXIT_FAILURE;
        }
    }
    options.filters = (const char *const *)argv + optind;

    lift_limits();
    struct site sites[SITES];
    progress("starting Redis and %d daemons", SITES * HOSTS);
    start_sites(sites);
    report_line("%ld cores, Redis %s. Medians of %d alternating runs of %g s. `network` adds %d µs each way.",
                sysconf(_SC_NPROCESSORS_ONLN), redis_info(sites[0].redis, "redis_version"), options.runs,
                (double)options.duration / SEC, (int)NETWORK_DELAY);
    cycles_run(&options, sites, chart_path);
    latency_run(&options, sites);
    java_run(&options, sites);
    python_run(&options, sites);
    scale_run(&options);
    growth_run(&options);
    fleets_run(&options);
    operators_run(&options);
    eviction_run(&options);
    recovery_run(&options);
    restart_run(&options);
    return report_summary() ? EXIT_SUCCESS : EXIT_FAILURE;
}
