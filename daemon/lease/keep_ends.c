/* When a lease's keeps end. */
#include "daemon/lease/keep_ends.h"

#include <string.h>

static void erase(struct keep_ends *keeps, size_t index) {
    keeps->count--;
    memmove(&keeps->ends[index], &keeps->ends[index + 1], (keeps->count - index) * sizeof *keeps->ends);
}

static size_t first_from(const struct keep_ends *keeps, usec at) {
    size_t index = 0;
    while (index < keeps->count && keeps->ends[index].at < at)
        index++;
    return index;
}

/* How much longer places would stay taken, in all, if this end moved to the next. */
static double merge_cost(const struct keep_end *end) {
    return (double)(end[1].at - end->at) * end->places;
}

void keep_ends_add(struct keep_ends *keeps, usec at) {
    struct keep_end *ends = keeps->ends;
    size_t index = first_from(keeps, at);
    memmove(&ends[index + 1], &ends[index], (keeps->count - index) * sizeof *ends);
    ends[index] = (struct keep_end){at, 1};
    if (++keeps->count <= KEEP_ENDS_MAX)
        return;
    size_t cheapest = 0;
    for (size_t i = 1; i + 1 < keeps->count; i++)
        if (merge_cost(&ends[i]) < merge_cost(&ends[cheapest]))
            cheapest = i;
    ends[cheapest + 1].places += ends[cheapest].places;
    erase(keeps, cheapest);
}

/* It may have been merged into a later end. Taking the earliest that could be it never shortens another. */
void keep_ends_remove(struct keep_ends *keeps, usec at) {
    size_t index = first_from(keeps, at);
    if (index < keeps->count && --keeps->ends[index].places == 0)
        erase(keeps, index);
}

void keep_ends_prune(struct keep_ends *keeps, usec now) {
    while (keeps->count && keeps->ends[0].at <= now)
        erase(keeps, 0);
}

usec keep_ends_last(const struct keep_ends *keeps) {
    return keeps->count ? keeps->ends[keeps->count - 1].at : 0;
}
