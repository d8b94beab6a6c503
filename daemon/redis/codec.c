/* Writes a batch as the arguments of sync.lua, and reads the script's reply and hints. */
#include "daemon/redis/codec.h"

#include "daemon/base/memory.h"
#include "proto/duration.h"
#include "proto/line.h"
#include "proto/words.h"

#include <sys/param.h>

const char sync_script[] = {
#include "lua/base.inc"
/**/
#include "lua/marker.inc"
/**/
#include "lua/sync.inc"
/**/
#include "lua/record.inc"
/**/
#include "lua/queue.inc"
/**/
#include "lua/op.inc"
/**/
#include "lua/sync_rest.inc"
    0};

enum { WAITERS_DESCRIBED = 64, ROW_SIZE = 4096, HEADER_FIELDS = 8, RESULT_FIELDS = 8 };

/* A keep starts a little after the script runs, when the grant reaches its client. */
#define KEEP_SLACK (20 * MSEC)

static const char mode_letters[] = {[MODE_EXCLUSIVE] = 'x', [MODE_SHARED] = 's', [MODE_SEMAPHORE] = 'n'};

void codec_destroy(struct codec *codec) {
    free(codec->text);
    free((void *)codec->words);
    free(codec->sizes);
}

static char *reserve(struct codec *codec, size_t size) {
    if (codec->length + size > codec->text_capacity) {
        codec->text_capacity = 2 * (codec->length + size);
        codec->text = must(realloc(codec->text, codec->text_capacity));
    }
    return codec->text + codec->length;
}

static void put(struct codec *codec, const char *text, size_t size) {
    memcpy(reserve(codec, size), text, size);
    codec->length += size;
}

static void put_char(struct codec *codec, char letter) {
    put(codec, &letter, 1);
}

static void put_text(struct codec *codec, const char *text) {
    put(codec, text, strlen(text));
}

/* Each is followed by `separator`. */
static void put_numbers(struct codec *codec, const uint64_t *numbers, size_t count, char separator) {
    for (size_t i = 0; i < count; i++) {
        char digits[NUMBER_DIGITS_MAX + 1], *first = number_write(digits + NUMBER_DIGITS_MAX, numbers[i]);
        digits[NUMBER_DIGITS_MAX] = separator;
        put(codec, first, (size_t)(digits + sizeof digits - first));
    }
}
#define PUT_NUMBERS(codec, separator, ...)                                                                   \
    put_numbers(codec, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t),      \
                separator)

static void put_mode(struct codec *codec, enum mode mode, char separator) {
    put(codec, (char[]){mode_letters[mode], separator}, 2);
}

/* Until codec_write() ends, `sizes` holds where each word ends. */
static void end_word(struct codec *codec) {
    codec->sizes[codec->count++] = codec->length;
}

struct description {
    struct codec *codec;
    bool begun;
};

static void put_row(struct codec *codec, struct line *row) {
    codec->length += row->length;
}

static void describe(void *context, const struct claim_view *claim) {
    struct description *description = context;
    struct codec *codec = description->codec;
    if (!description->begun) {
        description->begun = true;
        put_char(codec, '\n');
        struct line head = {.text = reserve(codec, ROW_SIZE), .size = ROW_SIZE};
        line_text(&head, "host", codec->keys->host_name);
        line_number(&head, "waiters", claim->waiters);
        put_row(codec, &head);
    }
    put_char(codec, '\t');
    struct line row = line_begin(reserve(codec, ROW_SIZE), ROW_SIZE, NULL,
                                 claim->waiting ? "state=waiting" : "state=holding");
    if (!claim->waiting)
        line_number(&row, "token", claim->token);
    line_ms(&row, "age_ms", claim->age);
    if (claim->mode != MODE_EXCLUSIVE)
        line_text(&row, "mode", mode_word(claim->mode));
    if (claim->limit)
        line_number(&row, "limit", claim->limit);
    claim_write_who(claim, &row);
    if (claim->lost)
        line_number(&row, "lost", 1);
    put_row(codec, &row);
}

/* Leaves out one that has just been waived, and a reader's that another reader here outlasts. */
static void put_keeps(struct codec *codec, const struct keep *keep, usec now) {
    for (usec readers_until = now; keep; keep = keep->next) {
        bool reader = keep->attached && keep->mode == MODE_SHARED;
        if (keep->until <= (reader ? readers_until : now))
            continue;
        if (reader)
            readers_until = keep->until;
        PUT_NUMBERS(codec, ':', keep->token, (uint64_t)(keep->until - now));
        put_mode(codec, keep->mode, ':');
        PUT_NUMBERS(codec, ':', keep->limit, keep->attached);
    }
    put_char(codec, '-');
}

/* The fields are those of op_parse() in op.lua. */
static void put_spec(struct codec *codec, const struct op *op, usec now) {
    bool wants = op->want.count > 0;
    PUT_NUMBERS(codec, ' ', (uint64_t)(op->want.ttl / MSEC));
    put_mode(codec, op->want.mode, ' ');
    PUT_NUMBERS(codec, ' ', op->want.limit, op->want.count, op->strict, (uint64_t)op->arrival % 1000000000,
                (uint64_t)(wants ? now - op->arrival : 0),
                (uint64_t)(op->barrier ? MAX(op->barrier - op->arrival, 1) : 0),
                (uint64_t)(op->keep ? op->keep + KEEP_SLACK : 0), op->patient, op->hasty, op->offer, op->peek,
                op->token);
    put_mode(codec, op->hold.mode, ' ');
    PUT_NUMBERS(codec, ' ', op->hold.limit, op->hold.count, (uint64_t)(op->hold.ttl / MSEC));
    put_keeps(codec, op->keeps, now);
    if (op->describe)
        core_visit(codec->core, op->name, WAITERS_DESCRIBED, describe, &(struct description){codec, false},
                   now);
    end_word(codec);
}

/* Sorts by kind in place, and counts each kind. */
static void group_ops(struct batch *batch, uint64_t counts[OP_RENEW]) {
    size_t placed = 0;
    for (enum op_kind kind = OP_DROP; kind < OP_RENEW; kind++)
        for (size_t i = placed; i < batch->count; i++) {
            if (batch->ops[i].kind != kind)
                continue;
            if (i != placed) {
                struct op op = batch->ops[i];
                batch->ops[i] = batch->ops[placed];
                batch->ops[placed] = op;
            }
            placed++;
            counts[kind]++;
        }
}

struct command codec_write(struct codec *codec, struct batch *batch) {
    const struct keys *keys = codec->keys;
    const struct bucket_keys *bucket = &keys->buckets[batch->bucket];
    codec->length = codec->count = 0;
    if (codec->word_capacity < 2 * batch->count + 2) {
        codec->word_capacity = 2 * batch->count + 2;
        codec->words = must(reallocarray((void *)codec->words, codec->word_capacity, sizeof(char *)));
        codec->sizes = must(reallocarray(codec->sizes, codec->word_capacity, sizeof(size_t)));
    }
    uint64_t counts[OP_RENEW] = {0};
    group_ops(batch, counts);

    put_text(codec, bucket->marker);
    end_word(codec);
    size_t prefix_size = strlen(bucket->lock_prefix);
    for (size_t i = 0; i < batch->count; i++) {
        put(codec, bucket->lock_prefix, prefix_size);
        put(codec, batch->ops[i].name, batch->ops[i].name_size);
        end_word(codec);
    }
    put_text(codec, keys->host_id);
    put_char(codec, ' ');
    PUT_NUMBERS(codec, ' ', batch->number, counts[OP_DROP], counts[OP_TAKE], counts[OP_SYNC],
                (uint64_t)(codec->lease / MSEC), (uint64_t)codec->first_wait, keys->bucket_count,
                batch->known.epoch, batch->known.mark, (uint64_t)batch->known.longest_lease,
                batch->highest_token, batch->tokens_wanted);
    put_text(codec, keys->channel_prefix);
    end_word(codec);
    for (size_t i = counts[OP_DROP]; i < counts[OP_DROP] + counts[OP_TAKE] + counts[OP_SYNC]; i++)
        put_spec(codec, &batch->ops[i], batch->sent);

    for (size_t i = 0, start = 0; i < codec->count; start += codec->sizes[i++]) {
        codec->words[i] = codec->text + start;
        codec->sizes[i] -= start;
    }
    return (struct command){(int)codec->count, codec->words, codec->sizes};
}

/* False unless the elements from `first` on are `count` integers from -1 to 2^53 - 1. */
static bool read_numbers(const redisReply *array, size_t first, size_t count, int64_t *numbers) {
    if (array->type != REDIS_REPLY_ARRAY || array->elements < first + count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const redisReply *element = array->element[first + i];
        if (element->type != REDIS_REPLY_INTEGER || element->integer < -1 ||
            element->integer > (int64_t)TOKEN_MAX)
            return false;
        numbers[i] = element->integer;
    }
    return true;
}

static bool read_breaks(struct op_result *result, const redisReply *reply) {
    size_t count = (reply->elements - RESULT_FIELDS) / 3;
    if (count == 0 || count > BREAKS_MAX)
        return count == 0;
    result->breaks = memory_new(count * sizeof *result->breaks);
    for (int64_t order[3]; result->break_count < count;) {
        if (!read_numbers(reply, RESULT_FIELDS + 3 * (size_t)result->break_count, 3, order))
            return false;
        result->breaks[result->break_count++] =
            (struct break_order){(uint64_t)order[0], (uint64_t)order[1], order[2] == 1};
    }
    return true;
}

static bool read_result(struct op *op, const redisReply *reply) {
    int64_t field[RESULT_FIELDS];
    free(op->result.breaks);
    op->result = (struct op_result){.verdict = VERDICT_REPEAT};
    if (read_numbers(reply, 0, 1, field) && field[0] == VERDICT_REPEAT)
        return true;
    if (!read_numbers(reply, 0, RESULT_FIELDS, field) || (uint64_t)field[0] > VERDICT_CONFLICT ||
        (uint64_t)field[1] > HOLD_BROKEN || (uint64_t)field[2] > op->want.count ||
        (field[2] && field[3] <= 0))
        return false;
    op->result = (struct op_result){
        .verdict = (enum verdict)field[0],
        .fate = op->token ? (enum hold_fate)field[1] : HOLD_KEPT,
        .granted = (uint32_t)field[2],
        .token = (uint64_t)field[3],
        .queued = field[4] == 1,
        .alone = field[5] == 1,
        .rival_age = field[6],
        .recheck = field[7],
    };
    return read_breaks(&op->result, reply);
}

bool codec_read(struct batch *batch, const redisReply *reply, enum publishing *publishing) {
    int64_t field[HEADER_FIELDS];
    if (!read_numbers(reply, 0, HEADER_FIELDS, field) || field[0] <= 0 || field[1] <= 0 || field[2] <= 0 ||
        field[3] <= 0 || field[4] < 0 || (uint64_t)field[5] >= GRACE_CAUSES || field[7] > 1 ||
        reply->elements % 2)
        return false;
    struct batch_result *result = &batch->result;
    result->marker = (struct marker_memory){(uint64_t)field[0], (uint64_t)field[1], field[2]};
    result->clock = (uint64_t)field[3];
    result->grace = field[4];
    result->grace_cause = (enum grace_cause)field[5];
    result->full = field[6] == 1;
    *publishing = (enum publishing)field[7];

    for (struct op *op = batch->ops; op < batch->ops + batch->count; op++)
        op->result = (struct op_result){
            .verdict = op->kind == OP_SYNC ? VERDICT_REPEAT : VERDICT_NONE,
            .granted = op->want.count,
            .token = result->marker.mark,
            .alone = op->kind != OP_DROP,
            .rival_age = -1,
        };
    for (size_t i = HEADER_FIELDS; i < reply->elements; i += 2) {
        int64_t index;
        if (!read_numbers(reply, i, 1, &index) || (uint64_t)index >= batch->count ||
            !read_result(&batch->ops[index], reply->element[i + 1]))
            return false;
    }
    return true;
}

/* The forms are those of hint() in queue.lua. */
bool codec_hint(struct core *core, const char *payload, usec now) {
    char kind = *payload;
    if (!kind || !strchr("wrth", kind))
        return false;
    int64_t field[4] = {0};
    const char *rest = payload + 1;
    for (int i = 0; i < (kind == 'h' ? 4 : kind != 'w'); i++) {
        char *end;
        field[i] = strtoll(rest, &end, 10);
        if (end == rest || field[i] < (i == 3 ? -1 : 0) || field[i] > (int64_t)TOKEN_MAX)
            return false;
        rest = end;
    }
    const char *name = rest + 1;
    if (*rest != ' ' || !*name || strlen(name) > NAME_SIZE_MAX || (kind == 'h' && !field[1]))
        return false;
    if (kind == 'w')
        core_wake(core, name, now);
    else if (kind == 'h')
        core_hand_over(
            core, name,
            &(struct handover){(uint64_t)field[0], (uint64_t)field[1], (uint64_t)field[2], field[3]}, now);
    else
        core_recall(core, name, field[0], kind == 't', now);
    return true;
}
