/* A hold that has ended, in the words that history.lua takes. */
#include "daemon/redis/history/past_hold.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "proto/line.h"
#include "proto/words.h"

#include <inttypes.h>
#include <xxhash.h>

static void text_write(struct line *line, const struct client_row *holder, const char *outcome, usec ended) {
    const struct claim_view *claim = &holder->claim;
    line_text(line, "mode", mode_word(claim->mode));
    if (claim->limit)
        line_number(line, "limit", claim->limit);
    line_text(line, "host", holder->host);
    claim_write_who(claim, line);
    line_number(line, "token", claim->token);
    line_ms(line, "started_ms", ended - claim->age);
    line_ms(line, "held_ms", claim->age);
    line_text(line, "outcome", outcome);
}

struct past_hold *past_hold_new(const struct client_row *holder, const struct hold_ending *ending) {
    char name[LINE_BUFFER_SIZE], text[LINE_BUFFER_SIZE], id[32], ended[24];
    struct line name_line = {.text = name, .size = sizeof name - 1},
                line = {.text = text, .size = sizeof text - 1};
    usec wall = clock_wall();
    line_name(&name_line, holder->claim.name);
    if (ending->outcome)
        text_write(&line, holder, ending->outcome, wall);
    name[name_line.length] = text[line.length] = '\0';
    /* Holders on two hosts may share a token. */
    snprintf(id, sizeof id, "%" PRIx64 "%08" PRIx32, holder->claim.token,
             XXH32(holder->host, strlen(holder->host), 0));
    snprintf(ended, sizeof ended, "%" PRId64, wall / MSEC);

    const char *words[PAST_HOLD_WORDS] = {
        name, id,          ended, ending->job ? "1" : "0", ending->first_hand && ending->outcome ? "1" : "0",
        text, ending->more};
    size_t size = 0;
    for (size_t i = 0; i < PAST_HOLD_WORDS; i++)
        size += strlen(words[i]) + 1;
    struct past_hold *hold = memory_new(sizeof *hold + size);
    char *at = hold->words;
    for (size_t i = 0; i < PAST_HOLD_WORDS; i++) {
        const char *copy = at;
        at = stpcpy(at, words[i]) + 1;
        words[i] = copy;
    }
    hold->bucket = bucket_of_name(holder->claim.name, BUCKETS_MAX);
    hold->job = ending->job;
    hold->name = words[0];
    hold->text = words[PAST_HOLD_WORDS - 2];
    hold->more = words[PAST_HOLD_WORDS - 1];
    return hold;
}

void past_holds_free(struct past_holds *holds) {
    for (struct past_hold *hold = TAILQ_FIRST(holds), *next; hold; hold = next) {
        next = TAILQ_NEXT(hold, link);
        free(hold);
    }
    TAILQ_INIT(holds);
}
