/* Writes a batch as the arguments of sync.lua, and reads the script's reply. */
#include "daemon/redis/codec.h"

#include "daemon/base/memory.h"
#include "daemon/redis/net/decoder.h"
#include "proto/duration.h"
#include "proto/line.h"
#include "proto/words.h"

#include <sys/param.h>

enum {
    ROW_SIZE = 4096,
    DESCRIPTION_SIZE_MAX = 16 * 1024,
    FIXED_WORDS = 9, /* the keys, and the arguments before the operations' */
};

/* The parts of the reply. */
enum { STATUS, ROSTER, MISSING, HINTS, ABANDONED, RESULTS };

static const struct visit_limits described[] = {
    [DESCRIBE_BRIEFLY] = {.places = BRIEF_PLACES, .waiters = BRIEF_WAITERS},
    [DESCRIBE_FULLY] = {.places = 256, .waiters = 64},
};

void codec_destroy(struct codec *codec) {
    buffer_free(&codec->text);
    free((void *)codec->words);
    free(codec->sizes);
}

static char *reserve(struct codec *codec, size_t size) {
    return must(buffer_reserve(&codec->text, size));
}

static void put(struct codec *codec, const char *text, size_t size) {
    memcpy(reserve(codec, size), text, size);
    codec->text.length += size;
}

static void put_char(struct codec *codec, char letter) {
    put(codec, &letter, 1);
}

static void put_text(struct codec *codec, const char *text) {
    put(codec, text, strlen(text));
}

static void put_number(struct codec *codec, int64_t number, char separator) {
    char digits[NUMBER_DIGITS_MAX + 1],
        *first = number_write(digits + NUMBER_DIGITS_MAX, (uint64_t)MAX(number, 0));
    digits[NUMBER_DIGITS_MAX] = separator;
    put(codec, first, (size_t)(digits + sizeof digits - first));
}

static void put_fields(struct codec *codec, const int64_t *fields, size_t count) {
    for (size_t i = 0; i < count; i++)
        put_number(codec, fields[i], ' ');
}
#define PUT_RECORD(codec, record) put_fields(codec, (record).fields, COUNT_OF((record).fields))

/* Until codec_write() ends, `sizes` holds where each word ends. */
static void end_word(struct codec *codec) {
    codec->sizes[codec->count++] = codec->text.length;
}

static void put_word(struct codec *codec, const char *text) {
    put_text(codec, text ? text : "");
    end_word(codec);
}

struct description_writer {
    struct codec *codec;
    const struct batch *batch;
    size_t limit; /* of the codec's length; 0 until the first row */
};

static void describe_head(struct description_writer *writer, const struct claim_view *claim) {
    struct codec *codec = writer->codec;
    writer->limit = codec->text.length + DESCRIPTION_SIZE_MAX;
    put_char(codec, '\n');
    struct line head = {.text = reserve(codec, ROW_SIZE), .size = ROW_SIZE};
    line_text(&head, "host", codec->keys->host_name);
    line_number(&head, "holders", claim->holders);
    line_number(&head, "kept", claim->keeps);
    line_number(&head, "waiters", claim->waiters);
    line_number(&head, "clock", (uint64_t)writer->batch->header.clock);
    codec->text.length += head.length;
}

static void describe(void *context, const struct claim_view *claim) {
    struct description_writer *writer = context;
    struct codec *codec = writer->codec;
    if (!writer->limit)
        describe_head(writer, claim);
    if (codec->text.length >= writer->limit)
        return;
    put_char(codec, '\t');
    struct line row = line_begin(reserve(codec, ROW_SIZE), ROW_SIZE, NULL,
                                 claim->waiting ? "state=waiting"
                                 : claim->kept  ? "state=kept"
                                                : "state=holding");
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
    if (claim->stop_left)
        line_ms(&row, "stop_ms", claim->stop_left + MSEC);
    if (claim->keep_left)
        line_ms(&row, "keep_ms", claim->keep_left);
    codec->text.length += row.length;
}

/* The form is in sync.lua. */
static void put_op(struct codec *codec, const struct batch *batch, const struct op *op) {
    union wire_hold hold = op->hold;
    if (op->kind == OP_TAKE) {
        hold.mode = op->want.mode;
        hold.limit = op->want.limit;
        hold.count = hold.mode == MODE_SHARED ? 1 : op->want.count;
    }
    PUT_RECORD(codec, hold);
    for (size_t i = 0; op->keeps && i < op->keeps->count; i++) {
        put_number(codec, op->keeps->ends[i].places, ':');
        put_number(codec, op->keeps->ends[i].at - batch->sent, ',');
    }
    if (op->want.count) {
        put_char(codec, '|');
        PUT_RECORD(codec, op->want);
        for (size_t i = 0; i < op->gap_count; i++)
            put_number(codec, op->gaps[i], ',');
    }
    if (op->kind == OP_RESTORE) {
        put_char(codec, '\n');
        put_text(codec, op->session);
    } else if (op->description != DESCRIBE_NOTHING) {
        core_visit(codec->core, op->name, described[op->description], describe,
                   &(struct description_writer){codec, batch, 0}, batch->sent);
    }
    end_word(codec);
}

static void put_host_name(struct codec *codec) {
    struct line line = {.text = reserve(codec, ROW_SIZE), .size = ROW_SIZE};
    line_name(&line, codec->keys->host_name);
    codec->text.length += line.length;
    end_word(codec);
}

struct command codec_write(struct codec *codec, const struct batch *batch, int *key_count) {
    const struct keys *keys = codec->keys;
    const struct bucket_keys *bucket = &keys->buckets[batch->header.bucket];
    const struct op *ops = batch->ops, *end = ops + batch->count;
    codec->text.length = codec->count = 0;
    if (codec->word_capacity < 2 * batch->count + FIXED_WORDS) {
        codec->word_capacity = 2 * batch->count + FIXED_WORDS;
        codec->words = must(reallocarray((void *)codec->words, codec->word_capacity, sizeof(char *)));
        codec->sizes = must(reallocarray(codec->sizes, codec->word_capacity, sizeof(size_t)));
    }

    put_word(codec, bucket->state);
    /* A Cluster refuses a call with two keys while their slot is half moved. */
    if (batch->header.buckets == 1)
        put_word(codec, bucket->old_marker);
    *key_count = (int)codec->count;
    PUT_RECORD(codec, batch->header);
    end_word(codec);
    put_word(codec, batch->session);
    put_word(codec, keys->channel_base);
    put_host_name(codec);
    put_word(codec, keys->predecessor);
    put_word(codec, batch->roster_copy);
    for (const struct op *op = ops; op < end; op++)
        put_char(codec, (char)('0' + op->kind));
    end_word(codec);
    for (const struct op *op = ops; op < end; op++) {
        put_text(codec, NAME_FIELD);
        put(codec, op->name, op->name_size);
        end_word(codec);
    }
    for (const struct op *op = ops; op < end; op++)
        put_op(codec, batch, op);

    for (size_t i = 0, start = 0; i < codec->count; start += codec->sizes[i++]) {
        codec->words[i] = buffer_data(&codec->text) + start;
        codec->sizes[i] -= start;
    }
    return (struct command){(int)codec->count, codec->words, codec->sizes};
}

static bool read_fields(const redisReply *list, int64_t *fields, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const redisReply *element = reply_element(list, i, REDIS_REPLY_INTEGER);
        if (!element || (uint64_t)element->integer > TOKEN_MAX)
            return false;
        fields[i] = element->integer;
    }
    return true;
}
#define READ_RECORD(list, record) read_fields(list, (record).fields, COUNT_OF((record).fields))

static bool read_result(struct batch *batch, const redisReply *reply, size_t at) {
    const redisReply *index = reply_element(reply, at, REDIS_REPLY_INTEGER);
    if (!index || (uint64_t)index->integer >= batch->count)
        return false;
    struct op *op = &batch->ops[index->integer];
    union wire_result *result = &op->result;
    return READ_RECORD(reply_element(reply, at + 1, REDIS_REPLY_ARRAY), *result) &&
           result->verdict <= VERDICT_REPEAT && result->granted <= op->want.count &&
           (!result->granted || result->lease_id);
}

static char *text_copy(const redisReply *text) {
    return text && text->len ? must(strdup(text->str)) : NULL;
}

const redisReply *codec_abandoned(const redisReply *reply) {
    return reply_element(reply, ABANDONED, REDIS_REPLY_ARRAY);
}

bool codec_read(struct batch *batch, const redisReply *reply) {
    union wire_status *status = &batch->status;
    const redisReply *hints = reply_element(reply, HINTS, REDIS_REPLY_ARRAY);
    if (!hints || !READ_RECORD(reply_element(reply, STATUS, REDIS_REPLY_ARRAY), *status) ||
        status->standing >= STANDING_COUNT || status->cause >= GRACE_CAUSE_COUNT ||
        status->longest > DURATION_MAX || !status->epoch)
        return false;
    batch->roster = text_copy(reply_element(reply, ROSTER, REDIS_REPLY_STRING));
    batch->missing = text_copy(reply_element(reply, MISSING, REDIS_REPLY_STRING));
    batch->hints = hints->elements ? memory_new(hints->elements * sizeof *batch->hints) : NULL;
    for (size_t i = 0; i < hints->elements; i++)
        if ((batch->hints[batch->hint_count] = text_copy(reply_element(hints, i, REDIS_REPLY_STRING))))
            batch->hint_count++;

    /* The reply leaves out an OP_TAKE that was simply granted. */
    for (struct op *op = batch->ops; op < batch->ops + batch->count; op++)
        if (op->kind == OP_TAKE)
            op->result = (union wire_result){{.granted = op->want.count, .lease_id = status->clock}};
    for (size_t at = RESULTS; at < reply->elements; at += 2)
        if (!read_result(batch, reply, at))
            return false;
    return true;
}
