/* Answers a client, and ends its request. */
#include "daemon/core/answer.h"

#include "daemon/core/view.h"

void answer_error(struct core *core, struct client *client, const char *tag, enum error_code error,
                  const char *message) {
    core->sink.answer(client->conn, tag,
                      &(struct answer){.kind = ANSWER_ERROR, .error = error, .message = message});
}

struct answer request_error(const struct request *request) {
    return (struct answer){.kind = ANSWER_ERROR,
                           .error = request->error,
                           .reason = request->reason,
                           .message = request->message};
}

struct answer answer_grant(const uint64_t *tokens, size_t count) {
    return (struct answer){ANSWER_GRANT, .tokens = tokens, .token_count = count, .valid = NEVER,
                           .lease = NEVER};
}

void answer_cap_validity(const struct core *core, const struct claim *claim, struct answer *answer,
                         usec now) {
    answer->valid = MIN(answer->valid, claim_valid(core, claim, now));
    if (claim->ends.at != NEVER)
        answer->lease = MIN(answer->lease, claim->ends.at - now);
}

static void drop_claims(struct core *core, struct request *request, usec now) {
    for (size_t i = 0; i < request->part_count; i++) {
        struct claim *claim = request->parts[i].claim;
        if (!claim)
            continue;
        if (!claim->count && claim->state != CLAIM_HELD)
            claim_report(core, claim, EVENT_GIVE_UP, now);
        claim->request = NULL;
        if (!claim->count)
            claim_free(core, claim, now);
    }
}

void request_end(struct core *core, struct request *request, const struct answer *answer, usec now) {
    if (answer && !request->dormant)
        core->sink.answer(request->client->conn, request->tag, answer);
    for (size_t i = 0; i < request->part_count; i++)
        part_set(core, &request->parts[i], PART_IDLE);
    drop_claims(core, request, now);
    request_free(core, request);
}
