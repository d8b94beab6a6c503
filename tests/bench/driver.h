/* The ways to take a lock that the benchmark compares. Every call blocks, and fails the run on an error. */
#ifndef LOCKD_BENCH_DRIVER_H
#define LOCKD_BENCH_DRIVER_H

#include "tests/bench/bench.h"

enum kind {
    KIND_EXCLUSIVE,
    KIND_SHARED,
    KIND_SEMAPHORE, /* of PLACES */
    KIND_SEVERAL,   /* SEVERAL names, all or none */
    KIND_PIPELINED, /* PIPELINE_DEPTH separate locks, asked for in one write */
    KINDS
};

enum { PLACES = 4, SEVERAL = 3, PIPELINE_DEPTH = 32, BENCH_NAME_SIZE = 48 };

struct want {
    enum kind kind;
    bool only_try;
    int count;
    char names[PIPELINE_DEPTH][BENCH_NAME_SIZE];
};

struct driver {
    const char *name;
    void *(*open)(const struct site *site, int host);
    /* False if busy. Sets the first name's token, where there are tokens. */
    bool (*take)(void *link, const struct want *want, int64_t *token);
    void (*release)(void *link, const struct want *want);
    void (*close)(void *link);
};

extern const struct driver socket_driver, library_driver, direct_driver;

#endif
