/* Memory that a process shares with those that it forks afterwards. */
#ifndef LOCKD_TESTS_SHARED_MEMORY_H
#define LOCKD_TESTS_SHARED_MEMORY_H

#include "tests/support/rig.h"

#include <sys/mman.h>

/* Zeroed. Only the pages that are touched take up room. */
static inline void *shared_memory(size_t size) {
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        rig_fail("cannot map %zu bytes of shared memory", size);
    return memory;
}

#endif
