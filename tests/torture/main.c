/* Runs the torture or the soak on each topology, side by side. */
#include "tests/torture/runs.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

static const char usage[] =
    "usage: torture [OPTION]... [single] [sentinel] [cluster]\n"
    "  --seed N        repeats a schedule of faults, though not its exact timing\n"
    "  --faults N      at least this many, over all topologies (1000)\n"
    "  --grants N      likewise (1000000)\n"
    "  --only TEXT     only faults whose name contains this, or one of A|B\n"
    "  --verbose       print each fault\n"
    "  --soak SECONDS  instead, churn and check that memory, descriptors and storage stay flat\n";

static bool parse_options(int argc, char **argv, struct options *options) {
    static const struct option flags[] = {{"seed", required_argument, NULL, 's'},
                                          {"faults", required_argument, NULL, 'f'},
                                          {"grants", required_argument, NULL, 'g'},
                                          {"only", required_argument, NULL, 'o'},
                                          {"verbose", no_argument, NULL, 'v'},
                                          {"soak", required_argument, NULL, 'k'},
                                          {0}};
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) {
        char *end = NULL;
        long long number = strchr("sfgk", flag) ? strtoll(optarg, &end, 10) : 0;
        if (flag == '?' || number < 0 || number > INT32_MAX || (end && *end))
            return false;
        if (flag == 's')
            options->seed = (uint64_t)number;
        else if (flag == 'f')
            options->faults = (int)number;
        else if (flag == 'g')
            options->grants = (size_t)number;
        else if (flag == 'k')
            options->soak = number * SEC;
        else if (flag == 'o')
            options->only = optarg;
        else
            options->verbose = true;
    }
    return true;
}

/* Returns how many are chosen, or 0 for an unknown name. */
static int parse_shapes(char **names, bool chosen[SHAPES]) {
    int count = 0, given = 0;
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        chosen[shape] = !names[0];
        for (given = 0; names[given]; given++)
            chosen[shape] |= !strcmp(names[given], shape_names[shape]);
        count += chosen[shape];
    }
    return count < given ? 0 : count;
}

int main(int argc, char **argv) {
    struct options options = {
        .seed = (uint64_t)rig_now() % 1000000, .faults = 1000, .grants = 1000000, .only = ""};
    bool chosen[SHAPES];
    int count = parse_options(argc, argv, &options) ? parse_shapes(argv + optind, chosen) : 0;
    if (!count) {
        fputs(usage, stderr);
        return EXIT_FAILURE;
    }
    options.faults = (options.faults + count - 1) / count;
    options.grants = (options.grants + (size_t)count - 1) / (size_t)count;
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("seed %llu; for each topology %d daemons, %d clients and a lease of %g s\n",
           (unsigned long long)options.seed, HOSTS, CLIENTS, (double)LEASE / SEC);

    struct child *runs[SHAPES] = {0};
    for (enum shape shape = 0; shape < SHAPES; shape++)
        if (chosen[shape] && !(runs[shape] = child_fork()))
            exit((options.soak ? soak_run : torture_run)(shape, &options) ? EXIT_SUCCESS : EXIT_FAILURE);
    bool passed = true;
    for (enum shape shape = 0; shape < SHAPES; shape++) {
        while (runs[shape] && child_running(runs[shape]))
            rig_sleep(50 * MSEC);
        passed &= !runs[shape] || child_wait(runs[shape]) == 0;
    }
    printf("%s (seed %llu)\n", passed ? "passed" : "FAILED", (unsigned long long)options.seed);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
