/* Logs lost locks, but only the first few of a flood. */
#include "daemon/server/loss_log.h"

#include "daemon/base/log.h"
#include "daemon/server/query.h"
#include "proto/words.h"

#include <inttypes.h>

enum { PERIOD_S = 60, LINES_MAX = 20 };

void loss_log_add(struct loss_log *log, const struct lock_event *event, usec now) {
    const struct claim_view *claim = &event->claim;
    struct loss_period *period = &log->periods[event->reason];
    int level = event->reason == LOSS_UNREACHABLE || event->reason == LOSS_TAKEN ? LOG_WARNING : LOG_INFO;
    if (now >= period->ends)
        *period = (struct loss_period){.ends = now + PERIOD_S * SEC};
    if (period->count > LINES_MAX)
        return;
    char who[PEER_PHRASE_SIZE];
    if (period->count++ == LINES_MAX)
        log_line(level, "more locks are lost (%s), and go unlogged for up to %d s", loss_word(event->reason),
                 PERIOD_S);
    else
        log_line(level, "%s lost token %" PRIu64 " (%s) of lock %s", peer_phrase(claim->peer, who),
                 claim->token, loss_word(event->reason), claim->name);
}
