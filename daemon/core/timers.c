/* The core's deadlines, as a binary heap. */
#include "daemon/core/timers.h"

#include "daemon/base/memory.h"

#include <assert.h>

enum { CAPACITY_MIN = 256 };

static void place(struct timers *timers, struct timer *timer, uint32_t index) {
    timers->heap[index] = timer;
    timer->index = index;
}

/* Moves the timer up or down from `index` to where it belongs. */
static void sift(struct timers *timers, struct timer *timer, uint32_t index) {
    struct timer **heap = timers->heap;
    for (; index > 0 && heap[(index - 1) / 2]->at > timer->at; index = (index - 1) / 2)
        place(timers, heap[(index - 1) / 2], index);
    for (uint32_t child; (child = 2 * index + 1) < timers->count; index = child) {
        if (child + 1 < timers->count && heap[child + 1]->at < heap[child]->at)
            child++;
        if (heap[child]->at >= timer->at)
            break;
        place(timers, heap[child], index);
    }
    place(timers, timer, index);
}

static void resize(struct timers *timers, uint32_t capacity) {
    timers->capacity = capacity;
    timers->heap = must(reallocarray(timers->heap, capacity, sizeof(struct timer *)));
}

void timers_set(struct timers *timers, struct timer *timer, usec at) {
    usec before = timer->at;
    if (at == before)
        return;
    assert(before == NEVER || timers->heap[timer->index] == timer);
    timer->at = at;
    if (before == NEVER) {
        if (timers->count == timers->capacity)
            resize(timers, timers->capacity ? 2 * timers->capacity : CAPACITY_MIN);
        sift(timers, timer, timers->count++);
    } else if (at != NEVER) {
        sift(timers, timer, timer->index);
    } else {
        struct timer *last = timers->heap[--timers->count];
        if (last != timer)
            sift(timers, last, timer->index);
        if (timers->capacity > CAPACITY_MIN && timers->count < timers->capacity / 4)
            resize(timers, timers->capacity / 2);
    }
}

struct timer *timers_first(const struct timers *timers) {
    return timers->count ? timers->heap[0] : NULL;
}
